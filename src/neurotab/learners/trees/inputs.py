"""The columns that trees cut, as nodes, and their bins."""

import numpy as np

from neurotab.data.problem import Problem
from neurotab.engine.predictor import Predictor
from neurotab.learners.features.categories import add_categories
from neurotab.learners.features.derived import Derived, Fold
from neurotab.learners.features.screening import screened_columns
from neurotab.model.model import ROWS, new_graph
from neurotab.network import nodes
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array
from neurotab.tables.encoding.layout import CLIP

EDGE_ROWS = 8_000
CHUNK_VALUES = 1 << 20


def tree_inputs(
    problem: Problem, fold: Fold, screen: bool, crosses: bool
) -> tuple[Graph, list[Derived], Array]:
    """A graph whose output is the columns, and which reads the rows and then the derived ones.

    Also returns those, and each column's direction, which is 0 where it is free.
    """
    layout, graph = problem.layout, new_graph(problem.layout.width)
    plain = layout.plain
    plain, parts = screened_columns(problem, fold) if screen else plain, []
    flags = layout.gap_flags
    if whole := tuple(int(column) for column in plain if column not in flags):
        parts.append(graph.add("numbers", nodes.Take((ROWS,), whole)))
    if gappy := tuple(int(column) for column in plain if column in flags):
        # A gap lies below every value, so that one cut can set it apart.
        values = graph.add("with_gaps", nodes.Take((ROWS,), gappy))
        gaps = graph.add("gaps", nodes.Take((ROWS,), tuple(flags[column] for column in gappy)))
        parts.append(graph.add("gaps_lowest", nodes.Sum((values, gaps), (1, -2 * CLIP))))
    categories, inputs = add_categories(graph, problem, fold, crosses=crosses, one_of_two=True)
    graph.outputs = (graph.add("columns", nodes.Concat((*parts, *categories))),)
    directions = np.zeros(graph.widths["columns"], np.int64)
    directions[: len(plain)] = [layout.directions.get(column, 0) for column in whole + gappy]
    return graph, inputs, directions


def _run(predictor: Predictor, problem: Problem, inputs: list[Derived], rows: Array) -> Array:
    parts = [problem.store.matrix, *(each.values for each in inputs)]
    return predictor(np.hstack([part.take(rows, axis=0) for part in parts]))


def bin_edges(
    graph: Graph, problem: Problem, inputs: list[Derived], rows: Array, bins: int, offset: float
) -> list[Array]:
    """For each column, halfway between neighbouring values, at quantiles moved by `offset` bins.

    A value counts by the root of its frequency, so that a spike does not take all the edges.
    """
    rows = problem.store.sample(
        rows, max(1000, min(EDGE_ROWS, 2 * CHUNK_VALUES // graph.widths["columns"]))
    )
    sample = np.sort(_run(Predictor(graph, problem.store.dtype), problem, inputs, rows).T)
    rises, edges = sample[:, 1:] > sample[:, :-1], []
    shares = (np.arange(1, bins) + offset) / bins
    for values, rise in zip(sample, rises, strict=True):
        last = np.flatnonzero(rise)  # the last position of each value but the highest
        if len(last) >= bins:
            reached = np.cumsum(np.sqrt(np.diff(last, prepend=-1)))
            last = np.unique(last[np.searchsorted(reached, shares * reached[-1])])
        low, high = values[last], values[last + 1]
        middle = low / 2 + high / 2
        edges.append(np.where(middle < high, middle, low))
    return edges


def binned(
    graph: Graph, problem: Problem, inputs: list[Derived], edges: dict[int, Array], rows: Array
) -> Array:
    """(len(edges), rows): how many of its column's edges each value exceeds."""
    counts = np.array([len(own) for own in edges.values()], float)
    columns, cuts = np.repeat(list(edges), counts.astype(int)), np.concatenate(list(edges.values()))
    graph = graph.copy()
    units = np.column_stack([columns, cuts, np.ones(len(cuts))])
    graph.outputs = (graph.add("bins", nodes.Cuts(("columns",), units, counts)),)
    predictor = Predictor(graph, problem.store.dtype)
    bins = np.empty((len(edges), len(rows)), np.uint8)
    size = max(64, CHUNK_VALUES // problem.layout.width // 4)
    for first in range(0, len(rows), size):
        bins[:, first : first + size] = _run(
            predictor, problem, inputs, rows[first : first + size]
        ).T
    return bins
