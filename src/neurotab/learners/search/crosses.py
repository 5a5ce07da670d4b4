"""Finds columns whose cells explain what a quick model gets wrong, such as store × department."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np

from neurotab.data.crosses import (
    Cross,
    binned_factor,
    code_factor,
    crossed,
    exact_factor,
    season_factor,
)
from neurotab.data.problem import Problem
from neurotab.engine.cpu.histograms.crosses import CELL_BITS, judge
from neurotab.engine.threads import run_together
from neurotab.learners.combining import side_by_side
from neurotab.learners.features.derived import Fold, outputs_of
from neurotab.learners.features.screening import ranked_columns
from neurotab.network.nodes import EXACT_CODES, Array

MOST_COLUMNS = 32  # of numbers, and of categories
COARSE_BINS, FINE_BINS = 8, 48
SCAN_WORK = 60_000_000  # pairs·rows in the first scan, which only makes a short list
THREAD_WORK = 500_000  # pairs·rows that repay starting a thread
SHORT_LIST = 30
MOST_CROSSES = 8
LEAST_Z = 4.5  # above the largest by chance among thousands of pairs
LEAST_SHARE = 0.002  # of the residual's variance


def found_crosses(
    problem: Problem, rows: Array, fold: Fold, residual: Array, blocks: Array, threads: int
) -> tuple[Cross, ...]:
    factors = list(_factors(problem, rows, fold))
    return (
        tuple(_Search(problem, rows, factors, residual, blocks, threads).crosses())
        if factors
        else ()
    )


def _factors(problem: Problem, rows: Array, fold: Fold) -> Iterator[Cross]:
    layout, matrix, timed = problem.layout, problem.store.matrix, problem.policy.times is not None
    plain = layout.plain
    plain = ranked_columns(problem, fold)[0] if len(plain) > MOST_COLUMNS else plain
    levels = sorted(layout.code_levels.items(), key=lambda c: -c[1])
    yield from (code_factor(layout, column, count) for column, count in levels[:MOST_COLUMNS])
    # A table of cells would go up and down in a column that may go only one way.
    for column in [c for c in plain[:MOST_COLUMNS].tolist() if c not in layout.directions]:
        part = layout.parts[column]
        if part == "year_sin" and layout.parts[column + 1 : column + 2] == ("year_cos",):
            yield from (season_factor(layout, column, periods) for periods in (12, 52))
        if (
            part.endswith(("_sin", "_cos"))
            or part in ("weekend", "gap")
            or (timed and part == "trend")
        ):
            continue
        values = matrix[rows, column]
        distinct, counts = np.unique(values, return_counts=True)
        repeated = counts[counts > 2].sum() > 0.8 * len(rows)
        if repeated and len(distinct) > 1:
            yield exact_factor(layout, column, distinct[counts > 1])
        for bins in (COARSE_BINS, FINE_BINS):
            if len(distinct) > (4 * bins if repeated else bins):
                places = np.searchsorted(np.cumsum(counts), len(rows) * np.arange(1, bins) / bins)
                last = np.unique(places.clip(max=len(distinct) - 2))
                yield binned_factor(layout, column, distinct[last] / 2 + distinct[last + 1] / 2)


class _Search:
    """Candidates are pairs of rows of `_codes`. Row 0 is constant, so a pair with it is one column.

    A row is predicted only from the blocks before its own. Under `time=` those are earlier, and
    no group is in two blocks, so nothing is credited that could only be memorised.
    """

    def __init__(
        self,
        problem: Problem,
        rows: Array,
        factors: list[Cross],
        residual: Array,
        blocks: Array,
        threads: int,
    ) -> None:
        graph, codes = side_by_side({str(i): factor.graph for i, factor in enumerate(factors)})
        graph.outputs = tuple(codes)
        order, self._known = np.argsort(blocks, kind="stable"), [factors[0], *factors]
        self._codes = np.zeros((1 + len(factors) + MOST_CROSSES, len(rows)), np.int32)
        self._codes[1 : 1 + len(factors)] = outputs_of(graph, problem, rows)[order].T
        self._sizes = np.array([1, *(factor.size for factor in factors), *[1] * MOST_CROSSES])
        self._ends, weights = np.cumsum(np.bincount(blocks)), problem.weights[rows]
        self._residual = np.array([(residual * weights)[order], weights[order]], np.float32)
        self._tables = np.zeros((threads, 1 << CELL_BITS, 2), np.float32)
        self._factors = range(1, 1 + len(factors))
        # A category by itself has its statistics already.
        self._singles = [
            (0, i) for i in self._factors if factors[i - 1].exact and self._sizes[i] > FINE_BINS
        ]

    def _judged(self, pairs: list[tuple[int, int]], stride: int = 1) -> tuple[Array, Array, Array]:
        """Each pair's fall in squared residual and its z score, and what the last would remove."""
        codes, residual = (
            np.ascontiguousarray(a[:, ::stride]) for a in (self._codes, self._residual)
        )
        moments, count = np.empty((len(pairs), 3)), residual.shape[1]
        threads = int(
            np.clip(len(pairs) * count // THREAD_WORK, 1, min(len(self._tables), len(pairs)))
        )
        means, cells = np.empty((threads, count), np.float32), np.empty((threads, count), np.int32)
        ends, jobs = -(-self._ends // stride), []
        parts = (np.array_split(own, threads) for own in (np.array(pairs, np.int64), moments))
        for own, *space in zip(*parts, self._tables, means, cells, strict=False):
            jobs.append(partial(judge(), codes, self._sizes, own, ends, residual, *space))
        run_together(jobs)
        agreement, square, spread = moments.T + np.array([[0], [1e-30], [1e-30]])
        factors = np.clip(agreement / spread, 0, 2)
        gains = factors * (2 * agreement - factors * spread)
        return gains, agreement / np.sqrt(square), factors[-1] * means[-1] * residual[1]

    def _allowed(self, a: int, b: int) -> bool:
        apart = set(self._known[a].columns).isdisjoint(self._known[b].columns)
        return apart and self._sizes[a] * self._sizes[b] <= EXACT_CODES

    def _short_list(self, pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
        pairs = [(a, b) for a, b in pairs if self._allowed(a, b)]
        stride = len(pairs) * self._codes.shape[1] // SCAN_WORK + 1
        gains = self._judged(pairs, stride)[0] if pairs else np.zeros(0)
        return [pairs[i] for i in np.argsort(-gains, kind="stable")[:SHORT_LIST]]

    def crosses(self) -> Iterator[Cross]:
        """Greedily, each judged on what those before have left. A pair may then take a third."""
        candidates = self._singles + self._short_list(list(combinations(self._factors, 2)))
        least = LEAST_SHARE * self._codes.shape[1]
        for _ in range(MOST_CROSSES):
            gains, z, _ = self._judged(candidates) if candidates else np.zeros((3, 1))
            gains[z < LEAST_Z] = 0
            if gains.max() < least:
                return
            a, b = candidates[int(gains.argmax())]
            candidates = [
                pair
                for pair, gain in zip(candidates, gains, strict=True)
                if gain > least / 2 and pair != (a, b)
            ]
            self._residual[0] -= self._judged([(a, b)])[2]
            if not a:
                yield self._known[b]
                continue
            keys = self._codes[a] * self._sizes[b] + self._codes[b]
            keys, cells, counts = np.unique(keys, return_inverse=True, return_counts=True)
            cross = crossed(self._known[a], self._known[b], keys[counts > 1])
            place = len(self._known)
            self._known.append(cross)
            self._codes[place] = (np.cumsum(counts > 1) * (counts > 1))[cells]
            self._sizes[place] = cross.size
            yield cross
            if len(cross.columns) == 2:
                candidates += self._short_list([(place, third) for third in self._factors])
