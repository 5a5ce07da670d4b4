"""The scores that a model is reported by, for rows that may come in chunks, in constant memory."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from neurotab.model.objective import Objective
from neurotab.model.outputs import Outputs
from neurotab.network.nodes import Array

RANK_BITS = 20  # of a float32 score: over several chunks, those that agree in these count as tied

Metrics: TypeAlias = dict[str, Any]  # by name; several targets each have theirs under "outputs"


class Evaluation:
    """A model's metrics beside those of a guess with `constant` scores, if there is one.

    Weights must be on one scale in all the chunks.
    """

    def __init__(
        self, objective: Objective, outputs: Outputs, names: tuple[str, ...], constant: Any = ()
    ) -> None:
        self._names, self._constant, self.chunks = names, constant, 0
        readers = [outputs, replace(outputs, threshold=None)][: 1 + bool(len(constant))]
        self._targets = [
            [_Running(objective, reader.of_target(k)) for k in range(len(names))]
            for reader in readers
        ]

    def add(self, scores: Array, truth: Array, weights: Array | None = None) -> "Evaluation":
        """`truth` is from `Target.encode`."""
        weights = np.ones(len(truth)) if weights is None else weights
        for index, targets in enumerate(self._targets if weights.any() else ()):
            own = np.broadcast_to(self._constant, scores.shape) if index else scores
            for k, columns in enumerate(np.hsplit(own, len(targets))):
                targets[k].add(columns.astype(np.float64), truth[:, k], weights)
        self.chunks += bool(weights.any())
        return self

    def results(self) -> tuple[Metrics, Metrics | None]:
        """The model's and the guess's. Of several targets, the means and then each one's own."""
        found = [self._joined([one.result() for one in targets]) for targets in self._targets]
        return found[0], found[1] if len(found) > 1 else None

    def _joined(self, each: list[dict[str, float]]) -> Metrics:
        if len(each) == 1:
            return each[0]
        shared = [key for key in each[0] if all(key in result for result in each)]
        means = {key: float(np.mean([result[key] for result in each])) for key in shared}
        return means | {"outputs": dict(zip(self._names, each, strict=True))}


class _Running:
    """For one target. Roots of mean squares are joined by `hypot`, which cannot overflow."""

    def __init__(self, objective: Objective, outputs: Outputs) -> None:
        self._objective, self._outputs = objective, outputs
        self._means: dict[str, float] = {}
        self._weight = self._centre = self._deviation = 0.0
        self._first: tuple[Array, Array, Array] | None = None  # a lone chunk is ranked exactly
        self._ranks: Array | None = None  # (bins, 2): the weight of each class, by rising score

    def add(self, scores: Array, y: Array, weights: Array) -> None:
        means, first = self._objective.metrics(self._outputs, scores, y, weights), not self._means
        self._weight += float(weights.sum())
        share = float(weights.sum()) / self._weight

        def root(old: float, new: float) -> float:
            return float(np.hypot(old * (1 - share) ** 0.5, new * share**0.5))

        for name, new in means.items():
            old = self._means.get(name, 0.0)
            self._means[name] = root(old, new) if name == "rmse" else old + share * (new - old)
        if "r2" in means:
            centre, unit = float(np.average(y, weights=weights)), float(np.abs(y).max()) or 1
            deviation = unit * np.average(((y - centre) / unit) ** 2, weights=weights) ** 0.5
            between = (centre - self._centre) * (share * (1 - share)) ** 0.5
            self._deviation = float(np.hypot(root(self._deviation, deviation), between))
            self._centre += share * (centre - self._centre)
            if not first and self._deviation:
                self._means["r2"] = 1 - (self._means["rmse"] / self._deviation) ** 2
        elif self._outputs.kind != "multiclass" and first:
            self._first = scores[:, 0], y, weights
        elif self._outputs.kind != "multiclass":
            self._bin(scores[:, 0], y, weights)

    def _bin(self, scores: Array, y: Array, weights: Array) -> None:
        if self._ranks is None and self._first:
            self._ranks, first, self._first = np.zeros((1 << RANK_BITS, 2)), self._first, None
            self._bin(*first)
        assert self._ranks is not None
        bits = (scores.astype(np.float32) + np.float32(0)).view(np.uint32)  # −0 becomes 0
        bins = np.where(bits >> 31, ~bits, bits | 1 << 31) >> (32 - RANK_BITS)
        np.add.at(self._ranks.ravel(), 2 * bins.astype(np.intp) + y.astype(np.intp), weights)

    def result(self) -> dict[str, float]:
        ranks = self._ranks if self._first is None else class_weights_by_score(*self._first)
        if ranks is None or not ranks.any(axis=0).all():
            return dict(self._means)
        no, yes = (ranks / ranks.sum(axis=0)).T
        return self._means | {"auc": min(1.0, float((yes * (np.cumsum(no) - no / 2)).sum()))}


def class_weights_by_score(scores: Array, y: Array, weights: Array) -> Array:
    """(distinct scores, 2): the weight of each class, by rising score."""
    distinct, ranks = np.unique(scores, return_inverse=True)
    return np.bincount(2 * ranks + y.astype(np.intp), weights, 2 * len(distinct)).reshape(-1, 2)
