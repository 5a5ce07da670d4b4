"""The scores of `measure`, for rows that come in chunks, in constant memory."""

from dataclasses import replace
from typing import Any

import numpy as np

from neurotab.model.metrics import measure, over_outputs
from neurotab.model.model import Model
from neurotab.model.outputs import Outputs
from neurotab.network.nodes import Array

RANK_BITS = 20  # of a float32 score: those that agree in these count as tied in the AUC


class Comparison:
    """A model's scores beside those of a constant guess, if there is one."""

    def __init__(self, outputs: Outputs, names: tuple[str, ...], constant: Any) -> None:
        self.model, self._constant = RunningMetrics(outputs, names), constant
        self._guess = RunningMetrics(replace(outputs, threshold=None), names)

    def add(self, scores: Array, truth: Array, weights: Array) -> None:
        self.model.add(scores, truth, weights)
        if self._constant is not None:
            self._guess.add(np.broadcast_to(self._constant, scores.shape), truth, weights)

    def results(self) -> tuple[dict[str, Any], dict[str, Any] | None]:
        return self.model.result(), None if self._constant is None else self._guess.result()


def compare(
    model: Model, scores: Array, truth: Array
) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """`Comparison` for a fitted model, on one chunk of unweighted rows."""
    tally = Comparison(model.outputs, model.target.names, model.summary.get("constant_scores"))
    tally.add(scores, truth, np.ones(len(truth)))
    return tally.results()


class RunningMetrics:
    """Weights must be on one scale in all the chunks. A lone chunk is measured exactly."""

    def __init__(self, outputs: Outputs, names: tuple[str, ...]) -> None:
        self._outputs, self._names = outputs, names
        self._first: tuple[Array, Array, Array] | None = None
        self._sums = [_Sums() for _ in names]
        self.chunks = 0

    def add(self, scores: Array, truth: Array, weights: Array) -> None:
        if not weights.any():
            return
        self.chunks += 1
        if self.chunks == 1:
            self._first = scores, truth, weights
            return
        if self._first:
            self._sum(*self._first)
            self._first = None
        self._sum(scores, truth, weights)

    def _sum(self, scores: Array, truth: Array, weights: Array) -> None:
        result = measure(self._outputs, self._names, scores, truth, weights, with_auc=False)
        each = result["outputs"].values() if "outputs" in result else [result]
        for column, (sums, means) in enumerate(zip(self._sums, each, strict=True)):
            sums.add(means, truth[:, column], weights)
            if self._outputs.kind in ("binary", "multilabel"):
                sums.rank(scores[:, column], truth[:, column], weights)

    def result(self) -> dict[str, Any]:
        if self._first:
            return measure(self._outputs, self._names, *self._first)
        return over_outputs(self._names, [sums.result() for sums in self._sums])


class _Sums:
    """For one output. Roots of mean squares are joined by `hypot`, which cannot overflow."""

    def __init__(self) -> None:
        self._means: dict[str, float] = {}
        self._weight = self._centre = self._deviation = 0.0
        self._ranks: Array | None = None  # (bins, 2): the weight of each class, by rising score

    def add(self, means: dict[str, float], y: Array, weights: Array) -> None:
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

    def rank(self, scores: Array, y: Array, weights: Array) -> None:
        bits = (scores.astype(np.float32) + np.float32(0)).view(np.uint32)  # −0 becomes 0
        bins = np.where(bits >> 31, ~bits, bits | 1 << 31) >> (32 - RANK_BITS)
        if self._ranks is None:
            self._ranks = np.zeros((1 << RANK_BITS, 2))
        np.add.at(self._ranks.ravel(), 2 * bins.astype(np.intp) + y.astype(np.intp), weights)

    def result(self) -> dict[str, float]:
        result = dict(self._means)
        if "r2" in result:
            error, deviation = result["rmse"], self._deviation
            result["r2"] = 1 - (error / deviation) ** 2 if deviation else float(error == 0)
        if self._ranks is not None and self._ranks.any(axis=0).all():
            no, yes = (self._ranks / self._ranks.sum(axis=0)).T
            result["auc"] = float((yes * (np.cumsum(no) - no / 2)).sum())
        return result
