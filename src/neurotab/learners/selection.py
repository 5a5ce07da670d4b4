"""Judges models by their out-of-fold scores: their weights in a mix, and which are far behind."""

from collections.abc import Iterable
from functools import partial, reduce

import numpy as np
from scipy.special import entr

from neurotab.data.problem import Problem
from neurotab.learners.base import OutOfFold
from neurotab.network.nodes import Array

SELECTION_VALUES = 100_000  # scores that greedy selection looks at, for each model
EVEN_PRIOR = 5.0  # the pull towards equal weights, in nats of likelihood for each nat of entropy
LEAST_WEIGHT = 0.08  # that keeps a model in the race, however poor it is alone


def in_common(parts: Iterable[OutOfFold]) -> tuple[Array, list[Array]]:
    """The rows that all of them held out, and each one's scores for those."""
    parts = list(parts)
    if all(np.array_equal(part.rows, parts[0].rows) for part in parts):
        return parts[0].rows, [part.scores for part in parts]
    common = reduce(partial(np.intersect1d, assume_unique=True), [part.rows for part in parts])
    return common, [part.scores[np.searchsorted(part.rows, common)] for part in parts]


def far_behind(
    problem: Problem, rows: Array, scores: list[Array], weights: list[float]
) -> list[bool]:
    """For each model, whether it is surely worse than the best, and of little use beside it."""
    leader = scores[int(np.argmin([problem.loss(rows, part) for part in scores]))]
    return [
        weight < LEAST_WEIGHT and _surely_better(problem, rows, leader, part)
        for weight, part in zip(weights, scores, strict=True)
    ]


def select(
    problem: Problem, rows: Array, scores: list[Array], rounds: int, laws: list[bool]
) -> list[float]:
    """Each round adds the model that lowers the mean's error most. The best round's mix is kept.

    Few rows can favour a model by chance, so unequal weights pay a penalty: their entropy's lack.
    """
    stride = scores[0].size // SELECTION_VALUES + 1
    rows, scores = rows[::stride], [part[::stride] for part in scores]
    alone = [problem.error(rows, part) for part in scores]
    leader, regression = int(np.argmin(alone)), problem.objective.kind == "regression"
    # Over twice its mean, a regression's loss is about a log-likelihood, as cross-entropy is.
    # Another metric pays the same share of its error.
    nats = 0.5 if regression else problem.loss(rows, scores[leader])
    if problem.objective.robust:  # wild targets add to every model's loss alike
        own = problem.objective.row_losses(scores[leader], problem.targets[rows])
        nats *= own.mean() / (np.minimum(own, np.quantile(own, 0.8)).mean() + 1e-300)
    penalty = EVEN_PRIOR * alone[leader] / max(nats, 1e-300) / len(rows)
    counts, summed, each = np.zeros(len(scores)), np.zeros_like(scores[0]), np.eye(len(scores))
    best, lowest = each[leader], np.inf
    for size in range(1, rounds + 1):
        losses = np.array([problem.error(rows, (summed + part) / size) for part in scores])
        losses -= penalty * entr((counts + each) / size).sum(axis=1)
        pick = int(np.argmin(losses))
        counts[pick] += 1
        summed += scores[pick]
        if losses[pick] < lowest:
            best, lowest = counts / size, losses[pick]
    law = regression and laws[leader] and problem.metric is None
    if law and not _surely_better(
        problem, rows, np.einsum("m,mrk->rk", best, scores), scores[leader]
    ):
        best = each[leader]  # a law that fits best also holds outside the training range
    return [float(weight) for weight in best]


def _surely_better(problem: Problem, rows: Array, better: Array, worse: Array) -> bool:
    """Whether the first scores beat the second by more than two standard errors."""
    high, low = (
        problem.objective.row_losses(part, problem.targets[rows]) for part in (worse, better)
    )
    gains = (high - low) * problem.weights[rows]
    return bool(gains.sum() > 2 * np.sqrt((gains**2).sum()))
