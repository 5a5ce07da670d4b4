"""Target encoding: each level of a category or a cross as its rows' mean target and number."""

from collections.abc import Mapping

import numpy as np

from neurotab.data.formulas import formula_graph
from neurotab.data.problem import Problem
from neurotab.learners.features.derived import Derived, Fold, derived, once, outputs_of
from neurotab.model.model import ROWS, new_graph
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array, Concat, Lookup, Take

PRIOR_ROWS = 3.0  # a level's mean is pulled towards the overall mean as if by this many rows
BLOCKS = 10


def level_statistics(problem: Problem, fold: Fold, levels: Mapping[int, int]) -> Derived:
    """`levels` gives the number of levels in each code column to encode."""

    def make() -> Derived:
        graph = new_graph(problem.layout.width)
        graph.outputs = (graph.add("codes", Take((ROWS,), tuple(levels))),)
        return _encoded("levels", graph, [count + 1 for count in levels.values()], problem, fold)

    return fold.once(tuple(levels), make)


def found_columns(problem: Problem, fold: Fold) -> list[Derived]:
    """What `crosses=True` reads: the statistics of the crosses, and the formulas."""

    def statistics() -> Derived:
        sizes = [cross.size for cross in problem.crosses]
        return _encoded("crosses", _codes(problem), sizes, problem, fold)

    def formulas() -> Derived:
        return _fixed("formulas", formula_graph(problem.formulas, problem.layout), problem)

    found = [fold.once("crosses", statistics)] if problem.crosses else []
    return found + ([once(problem, "formulas", formulas)] if problem.formulas else [])


def cross_codes(problem: Problem) -> Derived:
    return once(problem, "codes", lambda: _fixed("cross_codes", _codes(problem), problem))


def _fixed(name: str, graph: Graph, problem: Problem) -> Derived:
    """Columns that owe nothing to the target, worked out once rather than in every epoch."""
    none = np.zeros(0, np.intp), np.zeros((0, graph.widths[graph.outputs[0]]))
    return derived(name, graph, problem, *none)


def _codes(problem: Problem) -> Graph:
    graph, crosses = new_graph(problem.layout.width), enumerate(problem.crosses, 1)
    codes = tuple(graph.include(cross.graph, f"cross{i}", {ROWS: ROWS}) for i, cross in crosses)
    graph.outputs = (graph.add("codes", Concat(codes)),)
    return graph


def _encoded(name: str, graph: Graph, sizes: list[int], problem: Problem, fold: Fold) -> Derived:
    """A training row's statistics come from the other blocks or, in time, from the earlier ones."""
    rows, policy = fold.sample, problem.policy
    weights = problem.weights[rows]
    terms = [*(problem.standard_targets(rows).T * weights), weights]  # what a level's rows sum
    blocks = fold.once("blocks", lambda: policy.blocks(rows, BLOCKS, len(rows)))
    tables, own = [], []
    for codes, size in zip(outputs_of(graph, problem, rows).T, sizes, strict=True):
        cells = blocks * size + codes.astype(np.intp)
        sums = np.stack([np.bincount(cells, term, BLOCKS * size) for term in terms], axis=1)
        sums = sums.reshape(BLOCKS, size, -1)
        sums[:, 0] = 0  # the unknown level stands for many, whose rows say nothing of each other
        others = (sums.sum(axis=0) if policy.times is None else sums.cumsum(axis=0)) - sums
        tables.append(_statistics(sums.sum(axis=0)))
        own.append(_statistics(others.reshape(BLOCKS * size, -1)).take(cells, axis=0))
    lookup = Lookup(graph.outputs, np.vstack(tables), tuple(sizes), pace=0)
    graph.outputs = (graph.add("statistics", lookup),)
    return derived(name, graph, problem, rows, np.hstack(own))


def _statistics(sums: Array) -> Array:
    counts = np.maximum(sums[:, -1:], 0)
    return np.hstack([sums[:, :-1] / (counts + PRIOR_ROWS), np.log1p(counts) / 3], dtype=np.float32)
