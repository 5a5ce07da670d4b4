"""The one policy by which rows are held out: for stopping, bagging, stacking and encoding."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from neurotab.network.nodes import Array
from neurotab.storage.store import chunk_slices

Split: TypeAlias = tuple[Array, Array]  # the numbers of the rows to train on, and of those held out


@dataclass(frozen=True, eq=False)
class SplitPolicy:
    strata: Array  # (n,): folds get equal shares of every range of these
    groups: Array | None = None  # (n,) codes: a group is never on both sides
    times: Array | None = None  # (n,): training rows come strictly before held-out ones
    given: tuple[Split, ...] = ()  # from the user's splitter
    validation: Array | None = None  # the rows of the user's validation table
    chunk_rows: int | None = None  # for a table on disk: the rows that are worked on at a time
    gap: float = 0.0  # of time, at least, between the training rows and the held-out ones
    dated: bool = False  # the times are seconds since 1970
    scored_share: float = 1.0  # of the held-out rows, if their scores would not fit in memory
    _last: dict[str, Any] = field(default_factory=dict, init=False)  # what `folds` last gave

    def chunks(self, count: int) -> Iterator[slice]:
        return chunk_slices(count, self.chunk_rows)

    def reordered(self, rows: Array, strata: Array) -> "SplitPolicy":
        """For `rows` alone, numbered again from 0, without the user's splits."""
        groups, times = (None if v is None else v[rows] for v in (self.groups, self.times))
        return SplitPolicy(
            strata, groups, times, chunk_rows=self.chunk_rows, gap=self.gap, dated=self.dated
        )

    def within(self, rows: Array, count: int) -> "SplitPolicy":
        """The policy of a problem made of `rows`, out of `count`, numbered again from 0."""
        numbers = np.full(count, -1)
        numbers[rows] = np.arange(len(rows))
        given = tuple((numbers[a], numbers[b]) for a, b in self._given_within(rows))
        return replace(self.reordered(rows, self.strata[rows]), given=given)

    def folds(self, rows: Array, count: int, seed: int) -> list[Split]:
        """Splits for judging models of `rows`. None at all if the rows cannot be split."""
        if self.validation is not None:
            return [(rows, self.validation)] * count
        last = self._last.get("folds")  # the bags of a stack ask alike, and share one copy
        if last is None or last[0] is not rows or last[1] != (count, seed):
            splits = self._given_within(rows) or self.partition(rows, count, seed)
            last = self._last["folds"] = rows, (count, seed), list(map(self._scored, splits))
        return list(last[2])

    def holdout(self, rows: Array, share: float, seed: int) -> Split | None:
        if self.validation is not None or self.given:
            splits = self.folds(rows, 5, seed)
        elif self.times is not None:
            splits = self._forward(rows, np.array([1 - share]))
        else:
            groups, count = self._ranked(rows, max(2, round(1 / share)), seed)
            # Every time that the running total of `share` passes a whole number, hold one out.
            held_out = np.empty(len(rows), bool)
            for chunk in self.chunks(len(rows)):
                before, after = (np.floor((groups[chunk] + k) * share + 0.5) for k in (0, 1))
                held_out[chunk] = after > before
            held_out = held_out if 0 < held_out.sum() < len(rows) else groups == 0
            splits = [(rows[~held_out], rows[held_out])] if count > 1 else []
        return self._scored(splits[-1]) if splits else None

    def partition(self, rows: Array, count: int, seed: int) -> list[Split]:
        """Up to `count` splits of `rows` themselves, which hold no row out twice."""
        if self.times is not None:
            return self._forward(rows, 0.5 + 0.5 * np.arange(count) / count)
        groups, available = self._ranked(rows, count, seed)
        count = min(count, available)
        masks = [groups % count == fold for fold in range(count)]
        return [(rows[~held_out], rows[held_out]) for held_out in masks] if count > 1 else []

    def blocks(self, rows: Array, count: int, seed: int) -> Array:
        """A number below `count` for each row. A group is in one block, and in time they rise."""
        if self.times is None:
            return self._ranked(rows, count, seed)[0].astype(np.intp) % count
        times = self.times[rows]
        return np.searchsorted(np.quantile(times, np.arange(1, count) / count), times)

    def bootstrap(self, rows: Array, seed: int) -> Split:
        """Rows or whole groups drawn with replacement, and those never drawn."""
        if self.validation is None and (self.given or self.times is not None):
            splits = self.folds(rows, 5, seed) or [(rows, rows[:0])]
            training, held_out = splits[seed % len(splits)]
            return replace(self, given=(), times=None).bootstrap(training, seed)[0], held_out
        groups, count = self._group_numbers(rows)
        draws = np.bincount(
            np.random.default_rng(seed).integers(count, size=count), minlength=count
        )
        held_out = rows[draws[groups] == 0] if self.validation is None else self.validation
        return self._scored((np.repeat(rows, draws[groups]), held_out))

    def _scored(self, split: Split) -> Split:
        """Which rows are scored depends on their numbers alone, so all the splits agree."""
        if self.scored_share >= 1:
            return split
        return split[0], split[1][split[1] * 0.6180339887498949 % 1 < self.scored_share]

    def _given_within(self, rows: Array) -> list[Split]:
        splits = [(rows[np.isin(rows, a)], rows[np.isin(rows, b)]) for a, b in self.given]
        return [(a, b) for a, b in splits if len(a) and len(b)]

    def _forward(self, rows: Array, shares: Array) -> list[Split]:
        assert self.times is not None
        times = self.times[rows]
        later = times[times - self.gap > times.min()]
        if not len(later):
            return []
        cuts = np.unique(np.maximum(np.quantile(times, shares, method="higher"), later.min()))
        ends = [*cuts[1:], np.inf]
        return [
            (rows[times < cut - self.gap], rows[(cut <= times) & (times < end)])
            for cut, end in zip(cuts, ends, strict=True)
        ]

    def _are_ungrouped(self, rows: Array) -> bool:
        return self.groups is None and bool((rows[1:] > rows[:-1]).all())

    def _group_numbers(self, rows: Array) -> tuple[Array, int]:
        """A row that a bootstrap drew twice is one group with itself."""
        if self._are_ungrouped(rows):
            return np.arange(len(rows)), len(rows)
        names = rows if self.groups is None else self.groups[rows]
        distinct, numbers = np.unique(names, return_inverse=True)
        return numbers, len(distinct)

    def _ranked(self, rows: Array, folds: int, seed: int) -> tuple[Array, int]:
        """Each row's group, numbered so that `folds` neighbours are alike in size and stratum."""
        if self.chunk_rows and len(rows) > self.chunk_rows and self._are_ungrouped(rows):
            places = np.empty_like(rows)
            for chunk in self.chunks(len(rows)):
                places[chunk] = (
                    chunk.start + self._ranked(rows[chunk], folds, seed + chunk.start)[0]
                )
            return places, len(rows)
        groups, count = self._group_numbers(rows)
        random, sizes = np.random.default_rng(seed), np.bincount(groups)
        order = random.permutation(count)
        strata = np.bincount(groups, self.strata[rows]) / sizes
        order = order[np.lexsort((strata[order], sizes[order]))]
        whole = count // folds * folds
        order[:whole] = random.permuted(order[:whole].reshape(-1, folds), axis=1).ravel()
        places = np.empty(count, np.intp)
        places[order] = np.arange(count)
        return places[groups], count
