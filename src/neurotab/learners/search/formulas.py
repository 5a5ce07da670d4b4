"""Finds pairs of numbers whose difference, sum or ratio explains a residual, such as debt / income.

Trees cut one column at a time, so they can follow such a line only in many small steps.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from neurotab.data.formulas import Formula, formula_graph
from neurotab.data.problem import Problem
from neurotab.learners.features.derived import Fold, outputs_of
from neurotab.learners.features.screening import ranked_columns
from neurotab.network.nodes import Array

MOST_NUMBERS = 16
FEWEST_VALUES = 12  # of a number: the cells of fewer are crosses
LIKE_SPREADS = 8.0  # within this factor, two numbers may be in one unit
SCAN_ROWS = 2_000, 16_000  # a quarter of the rows, within these, make a short list
SHORT_LIST = 24
BINS = 16
MOST_FORMULAS = 8
LEAST_Z = 3.0
PRIOR_ROWS = 8.0


def found_formulas(
    problem: Problem, rows: Array, fold: Fold, residual: Array, blocks: Array
) -> tuple[Formula, ...]:
    """As for a cross, a row is judged only by its bin's mean residual in the blocks before."""
    some = slice(0, None, max(1, round(len(rows) / np.clip(len(rows) / 4, *SCAN_ROWS))))
    if not (formulas := _candidates(problem, rows[some], fold)):
        return ()
    weights = problem.weights[rows]
    pulls = ((residual - np.average(residual, weights=weights)) * weights).astype(np.float32)
    values = _values(formulas, problem, rows[some])
    ends = np.arange(BINS) * values.shape[1] // BINS
    sums = np.add.reduceat(pulls[some].take(np.argsort(values)), ends, axis=1)
    chosen = np.argsort(-(sums**2).sum(axis=1), kind="stable")[:SHORT_LIST]
    edges = np.quantile(values[chosen], np.arange(1, BINS) / BINS, axis=1).T
    formulas = [formulas[index] for index in chosen]
    cells = {
        replace(formula, centre=float(own[BINS // 2 - 1]), spread=float(np.ptp(own)) / 2): blocks
        * BINS
        + np.searchsorted(own, column)
        for formula, own, column in zip(
            formulas, edges, _values(formulas, problem, rows), strict=True
        )
        if np.ptp(own) > 1e-4
    }
    found = []
    for _ in range(MOST_FORMULAS):
        judged = {formula: _judged(own, pulls, weights) for formula, own in cells.items()}
        cells = {formula: own for formula, own in cells.items() if judged[formula][0] > LEAST_Z}
        if not cells:
            break
        found.append(best := max(cells, key=lambda formula: judged[formula][0]))
        pulls = pulls - judged[best][1][cells.pop(best) % BINS] * weights
    return tuple(found)


def _candidates(problem: Problem, rows: Array, fold: Fold) -> list[Formula]:
    layout = problem.layout
    ranked = ranked_columns(problem, fold)[0] if layout.numbers > MOST_NUMBERS else layout.plain
    places = [
        p for p in ranked.tolist() if layout.parts[p] == "value" and p not in layout.directions
    ]
    ordered = np.sort(problem.store.matrix[np.ix_(rows, places)].T)
    varied = np.count_nonzero(np.diff(ordered), axis=1) >= FEWEST_VALUES
    positive = dict(
        zip(
            places,
            ordered[:, 0] + layout.centre[places] / layout.spread[places] > -1e-4,
            strict=True,
        )
    )
    formulas = []
    for a, b in combinations(sorted(np.compress(varied, places)[:MOST_NUMBERS].tolist()), 2):
        alike = abs(np.log(layout.spread[a]) - np.log(layout.spread[b])) < np.log(LIKE_SPREADS)
        operators = "−+" * int(alike) + "/" * int(positive[a] and positive[b])
        formulas += [Formula(a, operator, b) for operator in operators]
    return formulas


def _values(formulas: list[Formula], problem: Problem, rows: Array) -> Array:
    """(formulas, rows)."""
    graph = formula_graph(formulas, problem.layout, "identity")
    return np.ascontiguousarray(outputs_of(graph, problem, rows).T)


def _judged(cells: Array, pulls: Array, weights: Array) -> tuple[float, Array]:
    """The z score of the bins' means as guesses, and those means. `cells` is block·BINS + bin."""
    size = (int(cells.max()) // BINS + 1) * BINS
    sums, counts, squares = (
        np.bincount(cells, own, size).reshape(-1, BINS) for own in (pulls, weights, pulls**2)
    )
    means = sums.cumsum(axis=0) / (counts.cumsum(axis=0) + PRIOR_ROWS)
    agreement, square = (means[:-1] * sums[1:]).sum(), (means[:-1] ** 2 * squares[1:]).sum()
    return float(agreement / np.sqrt(square + 1e-30)), means[-1]
