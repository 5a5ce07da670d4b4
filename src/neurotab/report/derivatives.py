"""Derivatives of a graph's first output with respect to its inputs, from the backward pass."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from neurotab.engine.lowering.plan import Probe, make_plan
from neurotab.engine.predictor import Predictor
from neurotab.engine.runner import Runner, new_state
from neurotab.errors import NeurotabError
from neurotab.messages import quoted
from neurotab.model.model import Model
from neurotab.network.activations import THRESHOLDS
from neurotab.network.graph import Graph
from neurotab.network.losses import Term
from neurotab.network.nodes import Array
from neurotab.report.columns import column_names, dense, encoded_scores, owners
from neurotab.report.embedding import cut_graph
from neurotab.report.jumps import Jumps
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
    return np.where(outputs.centre + outputs.spread * scores >= outputs.floor, outputs.spread, 0.0)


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


class _Slopes:
    """Along the encoded numbers. Trees and crosses add their mean slope around the row."""

    def __init__(self, model: Model) -> None:
        graph = require_slopes(score_graph(model))
        cut = cut_graph(graph, owners(model))
        self._direct, self._jumps = Gradient(graph, model.dtype), Jumps(model, cut)
        self._embed, self._rest = Predictor(cut.embed, model.dtype), Gradient(cut.rest, model.dtype)

    def __call__(self, rows: Array, seeds: list[Array], places: Array, threads: int) -> Array:
        """(n, len(seeds), len(places))."""
        slopes = np.stack([self._direct(rows, own, threads)[:, places] for own in seeds], axis=1)
        if len(units := self._jumps.units):
            embedded = self._embed(rows, threads)
            through = np.stack([self._rest(embedded, own, threads)[:, units] for own in seeds], 1)
            for index, place in enumerate(places):
                slopes[..., index] += np.einsum(
                    "rou,ru->ro", through, self._jumps.secant(rows, place)
                )
        return slopes


# An optimiser asks for one row at a time, and planning would take longer than answering.
_slopes: WeakKeyDictionary[Model, _Slopes] = WeakKeyDictionary()


def jacobian(
    model: Model, X: Any, columns: Sequence[str | int] | None = None, threads: int = 1
) -> Array:
    """(rows, outputs, columns): the slope of each value or probability, in the user's units."""
    if model not in _slopes:
        _slopes[model] = _Slopes(model)
    positions, layout = _number_columns(model, columns), model.encoding.layout
    rows = model.encode(X)
    scores = encoded_scores(model, rows, threads)
    sources = owners(model)[: layout.parts.count("value")]
    places = np.flatnonzero(np.isin(sources, positions))
    outputs = range(model.outputs.answers(scores[:0]).shape[1])
    seeds = np.array([_answer_slopes(model, scores, output) for output in outputs])
    # The engine gets seeds of size 1, since the user's units may overflow its precision.
    sizes = np.abs(seeds).max(axis=2, keepdims=True, initial=1e-300)
    slopes = _slopes[model](dense(rows), list(seeds / sizes), places, threads)
    by_column = np.zeros((len(scores), len(outputs), len(model.encoding.columns)))
    by_column[..., sources[places]] = slopes * sizes.transpose(1, 0, 2) / layout.spread[places]
    return by_column[..., positions]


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
