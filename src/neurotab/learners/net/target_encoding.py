"""Each level of a category as the mean target of its rows and their number."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from neurotab.data.problem import Problem
from neurotab.network.nodes import Array
from neurotab.storage.store import RowStore

PRIOR_ROWS = 3.0  # a level's mean is pulled towards the overall mean as if by this many rows
FOLDS = 10


@dataclass(frozen=True)
class TargetEncoding:
    table: Array  # (Σ sizes, statistics), from all the training rows
    sizes: tuple[int, ...]
    # (n, columns·statistics): a training row's come from other folds, lest it see its own target.
    values: Array

    @classmethod
    def fit(
        cls, problem: Problem, rows: Array, levels: dict[int, int], seed: int
    ) -> "TargetEncoding":
        """`levels` gives the number of levels in each code column to encode."""
        if problem.store.statistics_rows:
            return cls._from_sample(problem, rows, levels, seed)
        targets = problem.main_targets(rows, slice(None))
        targets = (targets - targets[rows].mean(axis=0)) / (targets[rows].std(axis=0) + 1e-3)
        # (statistics, n): what is summed over a level's rows.
        terms = np.vstack([targets.T * problem.weights, problem.weights])
        folds = problem.policy.partition(rows, FOLDS, seed)
        parts = [(chunk, terms[:, chunk]) for chunk in (rows, *(training for training, _ in folds))]
        tables, values = [], []
        for column, count in levels.items():
            codes = problem.store.matrix[:, column].astype(np.intp)
            whole, *others = (_statistics(codes[chunk], own, count + 1) for chunk, own in parts)
            encoded = whole[codes]
            encoded[rows] = 0
            for table, (_, validation) in zip(others, folds, strict=True):
                encoded[validation] = table[codes[validation]]
            tables.append(whole)
            values.append(encoded)
        return cls(np.vstack(tables), tuple(map(len, tables)), np.hstack(values))

    @classmethod
    def _from_sample(
        cls, problem: Problem, rows: Array, levels: dict[int, int], seed: int
    ) -> "TargetEncoding":
        """A row outside the sample is in no statistic, so it can read the whole table."""
        columns, store = list(levels), problem.store
        chosen = np.random.default_rng(seed).random(len(rows), np.float32)
        sample = np.unique(rows[chosen * len(rows) < (store.statistics_rows or len(rows))])
        policy = problem.policy.reordered(sample, problem.policy.strata[sample])
        inner = replace(
            problem,
            store=RowStore(np.concatenate([chunk[:, columns] for chunk in store.take(sample)])),
            targets=problem.targets[sample],
            weights=problem.weights[sample],
            policy=replace(policy, chunk_rows=None),
        )
        fitted = cls.fit(inner, np.arange(len(sample)), dict(enumerate(levels.values())), seed)
        starts = np.cumsum([0, *fitted.sizes[:-1]])

        def values() -> Iterator[Array]:
            for chunk in store.scan():
                chunk = fitted.table[store.matrix[chunk, columns].astype(np.intp) + starts]
                chunk = chunk.reshape(len(chunk), -1)
                own = slice(
                    *np.searchsorted(sample, np.array([chunk.start, chunk.stop], rows.dtype))
                )
                chunk[sample[own] - chunk.start] = fitted.values[own]
                yield chunk

        return replace(fitted, values=store.beside(values()))


def _statistics(codes: Array, terms: Array, size: int) -> Array:
    sums = np.stack([np.bincount(codes, term, size) for term in terms], axis=1)
    sums[0] = 0  # the unknown level stands for many, so its rows say nothing about each other
    counts = sums[:, -1:]
    return np.hstack([sums[:, :-1] / (counts + PRIOR_ROWS), np.log1p(counts) / 3], dtype=np.float32)
