"""A whole model, or a bare network, as an ONNX file."""

import json
from typing import Any

import numpy as np

from neurotab.errors import NeurotabError
from neurotab.files import FilePath
from neurotab.formats.onnx.columns import MATRIX, trace_encoding
from neurotab.formats.onnx.network import trace_graph
from neurotab.formats.onnx.tracer import placeholder
from neurotab.formats.onnx.writing import Result, write
from neurotab.model.model import Model
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array
from neurotab.network.primitives import Value
from neurotab.tables.labels import label_of

LABEL, PROBABILITIES, PREDICTION = "label", "probabilities", "prediction"


def export_model(model: Model, path: FilePath) -> None:
    """Write the encoding, the graph and the reading of its scores. See docs/onnx.md."""
    target, outputs = model.target, model.outputs
    regression, width = target.kind == "regression", len(target.names)
    reserved = [PREDICTION] if regression else [LABEL, PROBABILITIES]
    inputs, rows = trace_encoding(model.encoding, reserved)
    scores = trace_graph(model.graph, rows.astype(model.dtype)).astype(np.float64)
    decisions: Value = outputs.decisions(scores)
    metadata = {"targets": json.dumps(target.names)}
    if regression:
        results = {PREDICTION: _prediction(decisions, width, target.flat)}
    else:
        results = _classification(decisions, outputs.probabilities(scores), target.classes)
        metadata["classes"] = _listed(target.classes)
    write(path, inputs, results, metadata)


def export_network(
    graph: Graph, path: FilePath, classes: Any = None, multilabel: bool = False
) -> None:
    """Write a graph that reads one matrix, "X", in the precision of its weights.

    Its first output is the prediction or, given `classes` or `multilabel`, the probabilities: one
    for each class or label, or only the second's of two classes.
    """
    single = all(array.dtype == np.float32 for array in graph.arrays().values())
    columns = sum(graph.widths[name] for name in graph.inputs)
    rows = placeholder(MATRIX, np.float32 if single else np.float64, columns)
    output = trace_graph(graph, rows).apply("Identity")
    width = graph.widths[graph.outputs[0]]
    if multilabel:
        results = _classification(output > 0.5, output, np.tile([0, 1], (width, 1)))
    elif classes is None:
        results = {PREDICTION: _prediction(output, width, flat=width == 1)}
    elif width == 1 and len(classes) <= 2:
        both = np.concatenate([1 - output, output], axis=1)
        results = _classification(output > 0.5, both, np.asarray(classes)[[0, -1]])
    elif width == len(classes):
        results = _classification(output.argmax(axis=1)[:, None], output, np.asarray(classes))
    else:
        raise NeurotabError(f"The graph has {width} outputs, but there are {len(classes)} classes.")
    write(path, [rows], results, {} if classes is None else {"classes": _listed(classes)})


def _prediction(values: Value, width: int, flat: bool) -> Result:
    return Result(values[:, 0]) if flat else Result(values, (width,))


def _classification(indices: Value, probabilities: Value, classes: Array) -> dict[str, Result]:
    """`classes` is (classes,) with `indices` (n, 1), or (labels, 2) with `indices` (n, labels)."""
    labels, width = _storable(classes), len(classes)
    if classes.ndim == 1:
        label = Result(indices.astype(np.int64)[:, 0].pick_from(labels))
    else:
        label = Result(
            (indices.astype(np.int64) + 2 * np.arange(width)).pick_from(labels), (width,)
        )
    return {LABEL: label, PROBABILITIES: Result(probabilities, (width,))}


def _storable(classes: Array) -> Array:
    """Flat, as booleans, 64-bit numbers or text."""
    values = classes.ravel().tolist()
    labels = np.array(values)
    if labels.dtype.kind in "biuf":
        return labels
    return np.array([label_of(value) for value in values], dtype=object)


def _listed(classes: Any) -> str:
    return json.dumps(np.asarray(classes).tolist(), default=label_of)
