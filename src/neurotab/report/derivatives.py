"""Derivatives of a graph's first output with respect to its inputs, from the backward pass."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from neurotab.engine.lowering.plan import Probe, make_plan
from neurotab.engine.runner import Runner, new_state
from neurotab.errors import NeurotabError
from neurotab.messages import quoted
from neurotab.model.model import Model
from neurotab.network.activations import THRESHOLDS
from neurotab.network.graph import Graph
from neurotab.network.losses import Term
from neurotab.network.nodes import Array
from neurotab.report.columns import column_names, dense, encoded_scores, owners
from neurotab.tables import find_column


def score_graph(model: Model) -> Graph:
    return model.graph.upto(model.graph.outputs[:1])


def require_slopes(graph: Graph) -> Graph:
    for name, node in graph.nodes.items():
        if node.activation in THRESHOLDS:
            raise NeurotabError(
                f"The model takes votes or has threshold units ({node.activation} at {name!r}), "
                "so its answer moves in jumps and has no gradient to follow: "
                "importance and effects still work."
            )
    return graph


class Gradient:
    """Any number of threads may call it at once."""

    def __init__(self, graph: Graph, dtype: str) -> None:
        probes: list[Probe] = [(name, "delta") for name in graph.inputs]
        self._plan = make_plan(graph, probes, [Term(graph.outputs[0], "linear")])
        self._state = new_state(graph, dtype)

    def __call__(self, rows: Array, seeds: Array, threads: int = 1) -> Array:
        """∂(Σ seed·output)/∂input, in the shape of `rows`. `seeds` is (n, outputs)."""
        side = np.column_stack([seeds, np.ones(len(seeds))])
        runner = Runner(self._plan, self._state, threads).bind(rows, side)
        return np.hstack(runner.read(np.arange(len(seeds))))


def value_slopes(model: Model, scores: Array) -> Array:
    """∂prediction/∂score of a regression, (n, outputs): zero where it is held at its floor."""
    outputs = model.outputs
    assert outputs.floor is not None and outputs.spread is not None
    return np.where(outputs.values(scores) > outputs.floor, outputs.spread, 0.0)


def _answer_slopes(model: Model, scores: Array, output: int) -> Array:
    """∂answer/∂scores for one column of `answers`, in the shape of `scores`."""
    kind, own = model.target.kind, np.arange(scores.shape[1]) == output
    if kind == "regression":
        return value_slopes(model, scores) * own  # type: ignore[no-any-return]
    every = model.outputs.answers(scores)
    p = every[:, [output]]
    if kind == "multiclass":
        return p * (own - every)  # type: ignore[no-any-return]
    return p * (1 - p) * (own if kind == "multilabel" else 1 if output else -1)  # type: ignore[no-any-return]


# An optimiser asks for one row at a time, and planning would take longer than answering.
_gradients: WeakKeyDictionary[Model, Gradient] = WeakKeyDictionary()


def jacobian(
    model: Model, X: Any, columns: Sequence[str | int] | None = None, threads: int = 1
) -> Array:
    """(rows, outputs, columns): the slope of each value or probability, in the user's units."""
    if model not in _gradients:
        _gradients[model] = Gradient(require_slopes(score_graph(model)), model.dtype)
    positions, layout = _number_columns(model, columns), model.encoding.layout
    rows = model.encode(X)
    scores = encoded_scores(model, rows, threads)
    rows, numbers = dense(rows), layout.parts.count("value")
    sources = owners(model)[:numbers]
    result = np.empty((len(rows), model.outputs.answers(scores[:0]).shape[1], len(positions)))
    for output in range(result.shape[1]):
        seeds = _answer_slopes(model, scores, output)
        # The engine gets seeds of size 1, since the user's units may overflow its precision.
        size = np.abs(seeds).max(axis=1, keepdims=True, initial=1e-300)
        slopes = _gradients[model](rows, seeds / size, threads)[:, :numbers]
        by_column = np.zeros((len(rows), len(model.encoding.columns)))
        by_column[:, sources] = slopes * size / layout.spread[:numbers]
        result[:, output] = by_column[:, positions]
    return result


def _number_columns(model: Model, wanted: Sequence[str | int] | None) -> list[int]:
    columns = model.encoding.columns
    if wanted is None:
        return [position for position, column in enumerate(columns) if column.kind == "number"]
    names = column_names(model)
    positions = [
        find_column(names, one) for one in ([wanted] if isinstance(wanted, str) else wanted)
    ]
    for column in (columns[position] for position in positions):
        if column.kind != "number":
            raise NeurotabError(f"Column {quoted(column.name)} is not numbers, so it has no slope.")
    return positions
