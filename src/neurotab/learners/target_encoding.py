"""Each level of a category as the mean target of its rows and their number."""

from dataclasses import dataclass

import numpy as np

from neurotab.learners.problem import Problem
from neurotab.network.nodes import Array

PRIOR_ROWS = 3.0  # a level's mean is pulled towards the overall mean as if by this many rows
MOST_OUTPUTS = 8  # of many classes, the commonest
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
        outputs = np.argsort(-problem.mean_target(rows), kind="stable")[:MOST_OUTPUTS]
        targets = problem.targets
        targets = targets == outputs if problem.task.kind == "multiclass" else targets[:, outputs]
        targets = (targets - targets[rows].mean(axis=0)) / (targets[rows].std(axis=0) + 1e-3)
        # (statistics, n): what is summed over a level's rows.
        terms = np.vstack([targets.T * problem.weights, problem.weights])
        folds = problem.policy.partition(rows, FOLDS, seed)
        parts = [(part, terms[:, part]) for part in (rows, *(training for training, _ in folds))]
        tables, values = [], []
        for column, count in levels.items():
            codes = problem.rows[:, column].astype(np.intp)
            whole, *others = (_statistics(codes[part], own, count + 1) for part, own in parts)
            encoded = whole[codes]
            encoded[rows] = 0
            for table, (_, held) in zip(others, folds, strict=True):
                encoded[held] = table[codes[held]]
            tables.append(whole)
            values.append(encoded)
        return cls(np.vstack(tables), tuple(map(len, tables)), np.hstack(values))


def _statistics(codes: Array, terms: Array, size: int) -> Array:
    sums = np.stack([np.bincount(codes, term, size) for term in terms], axis=1)
    sums[0] = 0  # the unknown level stands for many, so its rows say nothing about each other
    counts = sums[:, -1:]
    return np.hstack([sums[:, :-1] / (counts + PRIOR_ROWS), np.log1p(counts) / 3], dtype=np.float32)
