"""The scores that a model is reported by, for rows that may come in chunks, in constant memory."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from neurotab.checks import require_choice
from neurotab.model.objective import Objective
from neurotab.model.outputs import Outputs
from neurotab.network.nodes import Array

RANK_BITS = 20  # of a float32 score: over several chunks, those that agree in these count as tied
RANK_METRICS = ("auc", "average_precision")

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
        """Without a metric that these rows leave undefined."""
        ranks = self._ranks if self._first is None else class_weights_by_score(*self._first)
        means = {name: value for name, value in self._means.items() if not np.isnan(value)}
        return means | ({} if ranks is None else rank_metrics(ranks, self._outputs.positive))


def rank_metrics(ranks: Array, positive: int) -> dict[str, float]:
    """From `class_weights_by_score`. Nothing if a class is absent."""
    if not ranks.any(axis=0).all():
        return {}
    no, yes = (ranks / ranks.sum(axis=0)).T
    others, wanted = likeliest_first(ranks[ranks.any(axis=1)], positive).T
    precisions = np.cumsum(wanted) / np.cumsum(others + wanted)
    return {
        "auc": min(1.0, float((yes * (np.cumsum(no) - no / 2)).sum())),
        "average_precision": min(1.0, float((wanted * precisions).sum() / wanted.sum())),
    }


def likeliest_first(ranks: Array, positive: int) -> Array:
    """Class weights by rising score, as (others, positives) by falling chance of being positive."""
    return ranks[::-1] if positive else ranks[:, ::-1]


def class_weights_by_score(scores: Array, y: Array, weights: Array) -> Array:
    """(distinct scores, 2): the weight of each class, by rising score."""
    distinct, ranks = np.unique(scores, return_inverse=True)
    return np.bincount(2 * ranks + y.astype(np.intp), weights, 2 * len(distinct)).reshape(-1, 2)


@dataclass(frozen=True)
class Metric:
    """One that the user chose, as an error: lower is better, and 0 is perfect."""

    name: str
    objective: Objective
    outputs: Outputs

    def __post_init__(self) -> None:
        if self.objective.kind == "regression":
            names = [self.objective.own_metric, "rmse", "mae", "r2"]
        else:
            names = ["log_loss", "accuracy"]
            names += ["brier", *RANK_METRICS] * (self.objective.kind != "multiclass")
        require_choice("metric", self.name, dict.fromkeys(names))

    def error(self, scores: Array, targets: Array, weights: Array) -> float:
        """Summed over the target columns. A regression's `targets` are standardised."""
        total, outputs = 0.0, self.outputs
        if outputs.kind == "regression":  # in spreads, so that each target counts alike
            assert outputs.centre is not None and outputs.floor is not None
            centre, floor = outputs.centre / outputs.unit, np.where(outputs.floor, -np.inf, 0)
            outputs = replace(outputs, centre=centre, spread=np.ones(len(centre)), floor=floor)
            targets = outputs.values(targets)
        for k, own in enumerate(np.hsplit(scores, targets.shape[1])):
            if self.name in RANK_METRICS:
                ranks = class_weights_by_score(own[:, 0], targets[:, k], weights)
                found = rank_metrics(ranks, outputs.positive)
            else:
                found = self.objective.metrics(outputs.of_target(k), own, targets[:, k], weights)
            value = found.get(self.name, 0.0)
            total += 1 - value if self.name in (*RANK_METRICS, "accuracy", "r2") else value
        return total
