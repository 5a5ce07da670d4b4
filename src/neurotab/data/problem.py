"""What a learner is asked to fit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neurotab.data.splits import SplitPolicy
from neurotab.engine.matrices import Matrix, is_sparse
from neurotab.model.outputs import log_total
from neurotab.network import losses
from neurotab.network.losses import Loss
from neurotab.network.nodes import Array
from neurotab.tables.encoding.layout import CLIP, Layout

REGRESSION_LOSSES = ("squared", "quantile", "poisson")
MAIN_TARGETS = 8


@dataclass(frozen=True, eq=False)
class Task:
    """Every learner fits a graph that gives `width` scores: logits, or standardised values."""

    kind: str  # binary, multiclass, multilabel or regression
    width: int
    loss: str
    quantile: float = 0.5
    # A regression's value is centre + spread·score. Under the Poisson loss the centre is 0.
    centre: Array | float = 0.0
    spread: Array | float = 1.0
    residual: bool = False  # a round of boosting, to which a net's own loss and output do not apply

    def row_losses(self, scores: Array, targets: Array) -> Array:
        if self.kind == "multiclass":
            chosen = np.take_along_axis(scores, targets.astype(np.intp), axis=1)
            return (log_total(scores) - chosen)[:, 0]  # type: ignore[no-any-return]
        if self.loss == "poisson":
            scores = np.log(np.maximum(scores, 1e-6))
        values = losses.measure(Loss[self.loss], scores, targets, self.quantile)[0]
        return values.sum(axis=1)  # type: ignore[no-any-return]

    def dense(self, targets: Array) -> Array:
        """(n, width): class indices become one-of-K."""
        if self.kind != "multiclass":
            return targets
        return (targets == np.arange(self.width)).astype(np.float64)  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Problem:
    """One shared copy of the rows. Learners refer to rows by their numbers."""

    rows: Matrix
    layout: Layout
    task: Task
    targets: Array  # (n, 1) class indices, or (n, width)
    weights: Array  # (n,), with a mean near 1
    policy: SplitPolicy
    known_absurd: Array | None = None  # `absurd_rows`, noted as the rows went to disk

    def loss(self, rows: Array, scores: Array) -> float:
        total = weight = 0.0
        for part in self.policy.stretches(len(rows)):
            weights = self.weights[rows[part]]
            total += (self.task.row_losses(scores[part], self.targets[rows[part]]) * weights).sum()
            weight += weights.sum()
        return float(total / weight)

    def mean_target(self, rows: Array) -> Array:
        """(width,): for classes, their shares, pulled a little away from 0 and 1."""
        width = self.task.width
        sums, weight = np.zeros(width), 0.0
        for part in self.policy.stretches(len(rows)):
            targets, weights = self.targets[rows[part]], self.weights[rows[part]]
            if self.task.kind == "multiclass":
                sums += np.bincount(targets[:, 0].astype(np.intp), weights, width)
            else:
                sums += (targets * weights[:, None]).sum(axis=0)
            weight += weights.sum()
        if self.task.kind == "regression":
            return sums / weight
        return (sums + 0.5 / max(width, 2)) / (weight + 0.5)

    def main_targets(self, rows: Array, wanted: Array | slice) -> Array:
        """A few target columns of the rows `wanted`: of many classes, the commonest in `rows`."""
        outputs = np.argsort(-self.mean_target(rows), kind="stable")[:MAIN_TARGETS]
        targets = self.targets[wanted]
        return targets == outputs if self.task.kind == "multiclass" else targets[:, outputs]

    def constant_scores(self, rows: Array) -> Array:
        """(width,): the scores of a model that knows only the targets' mean."""
        mean = self.mean_target(rows)
        if self.task.kind == "regression":
            return mean
        return np.log(mean if self.task.kind == "multiclass" else mean / (1 - mean))

    @cached_property
    def absurd_rows(self) -> Array:
        """Those with a number so far out that the encoding clipped it."""
        if self.known_absurd is not None:
            return self.known_absurd
        return absurd_among(self.rows, self.layout)

    def on_scores(self, rows: Array, scores: Array, with_columns: bool) -> "Problem":
        """The same problem on `rows` alone, with `scores` as its first or its only columns."""
        count, layout = scores.shape[1], self.layout
        matrix = np.asarray(scores, self.rows.dtype)
        if with_columns:
            matrix = np.hstack([matrix, self.rows[rows]])
        else:
            layout = replace(layout, numbers=0, flags=0, levels=())
        layout = replace(
            layout,
            numbers=count + layout.numbers,
            centre=np.r_[np.zeros(count), layout.centre[: layout.numbers]],
            spread=np.r_[np.ones(count), layout.spread[: layout.numbers]],
        )
        policy = self.policy.within(rows, len(self.targets))
        return Problem(matrix, layout, self.task, self.targets[rows], self.weights[rows], policy)


def absurd_among(rows: Matrix, layout: Layout) -> Array:
    """The positions of the rows that have a clipped number."""
    if is_sparse(rows) or not layout.numbers:
        return np.zeros(0, np.intp)
    numbers = rows[:, : layout.numbers]
    if max(numbers.max(), -numbers.min()) < CLIP:
        return np.zeros(0, np.intp)
    return np.flatnonzero(np.maximum(numbers.max(axis=1), -numbers.min(axis=1)) >= CLIP)
