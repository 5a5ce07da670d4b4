"""Each kind of node as ONNX operators."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from neurotab.errors import NeurotabError
from neurotab.formats.onnx.tracer import Tensor
from neurotab.formats.onnx.writing import ML_DOMAIN
from neurotab.network import nodes
from neurotab.network.activations import Activation, activate, ramp, wave
from neurotab.network.graph import Graph
from neurotab.network.primitives import Value


def _dense(node: nodes.Dense, x: Value) -> Value:
    return x @ node.weight if node.bias is None else x @ node.weight + node.bias


def _scale(node: nodes.Scale, x: Value) -> Value:
    return x * node.weight if node.bias is None else x * node.weight + node.bias


def _sum(node: nodes.Sum, *sources: Value) -> Value:
    factors = node.factors or (1,) * len(sources)
    return reduce(np.add, (x if f == 1 else x * f for x, f in zip(sources, factors, strict=True)))


def _one_hot(node: nodes.OneHot, codes: Value) -> Value:
    columns = np.repeat(np.arange(len(node.sizes)), node.sizes)
    marked = np.concatenate([node.first + np.arange(size) for size in node.sizes])
    return (codes[:, columns] == marked).astype(codes.numeric)


def _lookup(node: nodes.Lookup, codes: Value) -> Value:
    sizes = np.array(node.sizes)
    known: Value = np.where((codes >= 0) & (codes < sizes), codes, 0)
    rows = known.astype(np.int64) + (np.cumsum(sizes) - sizes)
    return rows.pick_from(node.table.astype(codes.numeric)).apply("Flatten", axis=1)


def _cuts(node: nodes.Cuts, x: Value) -> Value:
    """As (codes, units, rows), since a runtime gathers whole rows far sooner than columns."""
    used = np.arange(node.counts.max()) < node.counts[:, None]
    padded = np.zeros((3, *used.shape), x.numeric)
    padded[:, used] = node.units.T
    columns, thresholds, steps = padded
    values = x.apply("Transpose", perm=[1, 0]).apply("Gather", columns.astype(np.int64), axis=0)
    codes = steps[:, None] @ (values > thresholds[:, :, None]).astype(x.numeric)
    return codes.apply("Squeeze", np.array([1])).apply("Transpose", perm=[1, 0])


def _levels(node: nodes.Levels, x: Value) -> Value:
    keys, firsts = np.unique(node.keys.astype(np.float32), return_index=True)
    table = {
        "keys_floats": keys.tolist(),
        "values_int64s": (firsts + 1).tolist(),
        "default_int64": 0,
    }
    return Tensor(
        "LabelEncoder", [x.astype(np.float32)], np.int64, domain=ML_DOMAIN, **table
    ).astype(x.numeric)


def _pooled(node: nodes.Pooled, codes: Value) -> Value:
    known: Value = np.where((codes >= 0) & (codes < (node.size or len(node.table))), codes, 0)
    starts = np.arange(0, len(node.table), node.size) if node.size else 0
    summed = (
        (known.astype(np.int64) + starts).pick_from(node.table.astype(codes.numeric)).sum(1, False)
    )
    if node.size:
        return summed
    return summed / np.sqrt(np.maximum(np.where(known >= 1, 1, 0).sum(1, True), 1))  # type: ignore[call-overload]


def _curves(formula: Callable[..., tuple[Value, Value]], node: nodes.Curves, x: Value) -> Value:
    # With the numbers first, each one's (rows, functions) @ (functions, 4) is one of a batch.
    numbers = x.apply("Transpose", perm=[1, 0])[:, :, None]
    basis = formula(numbers, node.basis[:, None, :, 0], node.basis[:, None, :, 1])[0]
    return (basis @ node.mix).apply("Transpose", perm=[1, 0, 2]).apply("Flatten", axis=1)


# Each takes the node and its sources' outputs (an input's is the data), and gives the net input.
NET_INPUTS: dict[type[nodes.Node], Callable[..., Value]] = {
    nodes.Input: lambda node, x: x,
    nodes.Dense: _dense,
    nodes.Scale: _scale,
    nodes.Sum: _sum,
    nodes.Product: lambda node, left, right: left * right,
    nodes.Concat: lambda node, *sources: np.concatenate(sources, axis=1),
    nodes.Take: lambda node, x: x[:, node.columns],
    nodes.Dropout: lambda node, x: x,
    nodes.OneHot: _one_hot,
    nodes.Lookup: _lookup,
    nodes.Cuts: _cuts,
    nodes.Levels: _levels,
    nodes.Pooled: _pooled,
    nodes.Waves: partial(_curves, wave),
    nodes.Ramps: partial(_curves, ramp),
}


def trace_graph(graph: Graph, rows: Tensor) -> Value:
    """The graph's first output, for `rows` that hold its inputs side by side."""
    if not graph.outputs:
        raise NeurotabError("The graph has no output to export.")
    values: dict[str, Any] = {}
    column, several = 0, len(graph.inputs) > 1
    for name, node in graph.nodes.items():
        width, sources = graph.widths[name], [values[source] for source in node.sources]
        rule = nodes.rule_for(NET_INPUTS, name, node, "export")
        if isinstance(node, nodes.Input):
            sources = [rows[:, range(column, column + width)] if several else rows]
            column += width
        values[name] = _activated(node.activation, rule(node, *sources), width)
    return values[graph.outputs[0]]


def _activated(activation: str, net: Value, width: int) -> Value:
    if activation == "softmax":
        return net.apply("Softmax", axis=1)
    if activation == "hardmax":  # ONNX Runtime's Hardmax takes no doubles
        return (net.argmax(axis=1)[:, None] == np.arange(width)).astype(net.numeric)
    return activate(Activation[activation], net)[0]
