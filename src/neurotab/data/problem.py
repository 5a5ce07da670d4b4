"""What a learner is asked to fit."""

from dataclasses import dataclass, replace

import numpy as np

from neurotab.data.crosses import Cross
from neurotab.data.formulas import Formula
from neurotab.data.splits import SplitPolicy
from neurotab.engine.matrices import Matrix, is_sparse
from neurotab.model.metrics import Metric
from neurotab.model.objective import Objective, objective_for
from neurotab.network.nodes import Array
from neurotab.storage.store import RowStore
from neurotab.tables.encoding.layout import CLIP, Layout

MAIN_TARGETS = 8


@dataclass(frozen=True, eq=False)
class Problem:
    """One shared copy of the rows. Learners refer to rows by their numbers."""

    store: RowStore
    layout: Layout
    objective: Objective
    targets: Array  # (n, 1) class indices, or (n, width) scores
    weights: Array  # (n,), with a mean near 1
    policy: SplitPolicy
    absurd_rows: Array  # those with a number so far out that the encoding clipped it
    # A regression's value is centre + spread·score.
    centre: Array | float = 0.0
    spread: Array | float = 1.0
    residual: bool = False  # a round of boosting, to which a net's own loss and output do not apply
    crosses: tuple[Cross, ...] = ()
    formulas: tuple[Formula, ...] = ()
    metric: Metric | None = None  # which weights a stack, in place of the loss

    def loss(self, rows: Array, scores: Array) -> float:
        total = weight = 0.0
        for chunk in self.policy.chunks(len(rows)):
            weights = self.weights[rows[chunk]]
            total += (
                self.objective.row_losses(scores[chunk], self.targets[rows[chunk]]) * weights
            ).sum()
            weight += weights.sum()
        return float(total / weight)

    def error(self, rows: Array, scores: Array) -> float:
        """By the user's metric, or else the loss."""
        if self.metric is None:
            return self.loss(rows, scores)
        return self.metric.error(scores, self.targets[rows], self.weights[rows])

    def mean_target(self, rows: Array) -> Array:
        """(width,): for classes, their shares, pulled a little away from 0 and 1."""
        width = self.objective.width
        sums, weight = np.zeros(width), 0.0
        for chunk in self.policy.chunks(len(rows)):
            targets, weights = self.targets[rows[chunk]], self.weights[rows[chunk]]
            if self.objective.kind == "multiclass":
                sums += np.bincount(targets[:, 0].astype(np.intp), weights, width)
            else:
                sums += (targets * weights[:, None]).sum(axis=0)
            weight += weights.sum()
        if self.objective.kind == "regression":
            return sums / weight
        return (sums + 0.5 / max(width, 2)) / (weight + 0.5)

    def standard_targets(self, rows: Array) -> Array:
        """A few target columns with mean 0 and spread 1: of many classes, the commonest."""
        outputs = np.argsort(-self.mean_target(rows), kind="stable")[:MAIN_TARGETS]
        chosen = self.targets[rows]
        chosen = chosen == outputs if self.objective.kind == "multiclass" else chosen[:, outputs]
        if self.objective.robust:
            low, centre, high = np.quantile(chosen, [0.1, 0.5, 0.9], axis=0)
            reach = np.where(high > low, 2 * (high - low), np.inf)
            chosen = chosen.clip(centre - reach, centre + reach)
        return (chosen - chosen.mean(axis=0)) / (chosen.std(axis=0) + 1e-3)  # type: ignore[no-any-return]

    def under(self, loss: str | None, rows: Array) -> tuple["Problem", tuple[Array, Array] | None]:
        """The problem with another loss, and the factor and shift from its scores to these."""
        if self.residual or loss in (None, str(self.objective)):
            return self, None
        objective = objective_for(loss, self.objective.kind, self.objective.width)
        values = self.centre + self.spread * self.targets
        values[np.abs(values) < 1e-9 * self.spread] = 0  # as it was before it was scaled
        centre, spread = objective.target_scale(values[rows], self.weights[rows])
        spread = np.where(spread > 0, spread, 1)
        own = replace(self, objective=objective, targets=(values - centre) / spread)
        return own, (spread / self.spread, (centre - self.centre) / self.spread)

    def constant_scores(self, rows: Array) -> Array:
        """(width,): the scores of a model that knows only the targets' mean."""
        return self.objective.mean_scores(self.mean_target(rows))

    def constant_nets(self, rows: Array) -> Array:
        """(width,): where boosting starts."""
        return self.objective.constant_nets(self.mean_target(rows), lambda: self.targets[rows])

    def on_scores(self, rows: Array, scores: Array, with_columns: bool) -> "Problem":
        """On `rows` alone and without words, with `scores` as its first or its only columns.

        Alone, they are combined, and must keep any direction that the columns had to have.
        """
        count, layout = scores.shape[1], self.layout
        matrix = np.asarray(scores, self.store.dtype)
        kept = layout.first_word if with_columns else 0
        if with_columns:
            matrix = np.hstack([matrix, self.store.matrix[rows, :kept]])
        else:
            layout = replace(layout, numbers=0, flags=0, levels=())
        layout = replace(
            layout,
            numbers=count + layout.numbers,
            names=("score",) * count + layout.names[:kept],
            sources=("",) * count + layout.sources[:kept],
            parts=("value",) * count + layout.parts[:kept],
            words=(),
            directions=dict.fromkeys(range(count) if layout.directions and not kept else (), 1),
            exposure=None,
            centre=np.r_[np.zeros(count), layout.centre[: layout.numbers]],
            spread=np.r_[np.ones(count), layout.spread[: layout.numbers]],
        )
        policy = self.policy.within(rows, len(self.targets))
        own = {
            "targets": self.targets[rows],
            "weights": self.weights[rows],
            "policy": policy,
            "crosses": (),
            "formulas": (),
        }
        absurd = absurd_among(matrix, layout)
        return replace(self, store=RowStore(matrix), layout=layout, absurd_rows=absurd, **own)  # type: ignore[arg-type]


def absurd_among(rows: Matrix, layout: Layout) -> Array:
    """The positions of the rows that have a clipped number."""
    if is_sparse(rows) or not layout.numbers:
        return np.zeros(0, np.intp)
    numbers = rows[:, : layout.numbers]
    if max(numbers.max(), -numbers.min()) < CLIP:
        return np.zeros(0, np.intp)
    return np.flatnonzero(np.maximum(numbers.max(axis=1), -numbers.min(axis=1)) >= CLIP)
