"""All that depends on the loss: its link, valid targets, constant guess, derivatives and metrics.

A graph gives `width` *scores* for a row: logits, or a regression's standardised values. The loss
reads *net* inputs, link(score), which differ from the scores only under a log link.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from neurotab.errors import NeurotabError
from neurotab.model.outputs import Outputs, log_total
from neurotab.network import losses
from neurotab.network.nodes import Array

SMALLEST_MEAN = 1e-6  # whose logarithm is taken


@dataclass(frozen=True)
class Objective:
    kind: str = "regression"  # the target's
    width: int = 1
    quantile: float = 0.5

    name: ClassVar[str]
    link: ClassVar[str] = "identity"  # the activation from scores to nets,
    inverse_link: ClassVar[str] = "identity"  # and back

    def __str__(self) -> str:
        """As `objective_for` reads it."""
        return self.name

    @property
    def output_unit(self) -> str:
        """The activation of a network's output layer."""
        return self.inverse_link

    def nets(self, scores: Array) -> Array:
        return np.log(np.maximum(scores, SMALLEST_MEAN)) if self.link == "log" else scores

    def scores(self, nets: Array) -> Array:
        return np.exp(nets) if self.link == "log" else nets

    def require_valid(self, values: Array) -> None:
        losses.require_targets(self.name, values, "The target")

    def target_scale(self, values: Array, weights: Array) -> tuple[Array, Array]:
        """The centre and spread, (width,) each, for which value = centre + spread·score."""
        self.require_valid(values)
        centre = np.average(values, axis=0, weights=weights)
        if self.link == "log":
            return np.zeros_like(centre), centre
        largest = np.abs(values - centre).max(axis=0) + 1e-300  # keeps the squares in range
        variance = np.average(((values - centre) / largest) ** 2, axis=0, weights=weights)
        return centre, largest * np.sqrt(variance)

    def dense(self, targets: Array) -> Array:
        """(n, width): class indices become one-of-K."""
        if self.kind != "multiclass":
            return targets
        return (targets == np.arange(self.width)).astype(np.float64)  # type: ignore[no-any-return]

    def mean_scores(self, mean: Array) -> Array:
        """(width,): the scores of a model that knows only the targets' mean."""
        return mean

    def constant_nets(self, mean: Array, targets: Callable[[], Array]) -> Array:
        """(width,): the constant guess with the lowest loss."""
        return self.nets(self.mean_scores(mean))

    def typical(self, values: Array, weights: Array) -> Array:
        """(width,): the constant nearest to a regression's `values`, as its loss measures."""
        return np.average(values, axis=0, weights=weights)

    def _formula(self, nets: Array, targets: Array) -> tuple[Array, Array]:
        return losses.measure(losses.Loss[self.name], nets, targets, self.quantile)

    def row_losses(self, scores: Array, targets: Array) -> Array:
        return self._formula(self.nets(scores), targets)[0].sum(axis=1)  # type: ignore[no-any-return]

    def derivatives(self, nets: Array, targets: Array, rows: Array | slice) -> tuple[Array, Array]:
        """The loss's slope and curvature in each net, (n, width). `rows` are those trained on."""
        targets = self.dense(targets)
        slopes, flat = self._slopes(nets, targets), self.flat_curvature(nets[rows], targets[rows])
        code = losses.Loss[self.name]
        return slopes, losses.curvature(code, nets, targets, slopes, self.quantile, flat)

    def _slopes(self, nets: Array, targets: Array) -> Array:
        return self._formula(nets, targets)[1]

    def flat_curvature(self, nets: Array, targets: Array) -> float:
        return 1.0

    def metrics(
        self, outputs: Outputs, scores: Array, y: Array, weights: Array
    ) -> dict[str, float]:
        """Of one target column `y`, in the user's units. `outputs` reads its scores."""
        guess = outputs.values(scores)[:, 0]
        unit = float(max(np.abs(y).max(), np.abs(guess).max())) or 1  # keeps squares in range
        error = _mean(((guess - y) / unit) ** 2, weights)
        variance = _mean(((y - _mean(y, weights)) / unit) ** 2, weights)
        r2 = 1 - error / variance if variance else float(error == 0)
        return {"rmse": unit * error**0.5, "mae": _mean(np.abs(guess - y), weights), "r2": r2}


class Squared(Objective):
    name = "squared"


class Quantile(Objective):
    name = "quantile"

    def __str__(self) -> str:
        return f"quantile:{np.format_float_positional(self.quantile)}"

    def constant_nets(self, mean: Array, targets: Callable[[], Array]) -> Array:
        return np.quantile(targets(), self.quantile, axis=0)

    def typical(self, values: Array, weights: Array) -> Array:
        return np.quantile(values, self.quantile, axis=0, weights=weights, method="inverted_cdf")

    def flat_curvature(self, nets: Array, targets: Array) -> float:
        """It has none, so steps go by the size of the residuals."""
        size = np.abs(nets - targets).mean() + 1e-12
        return float(np.sqrt(self.quantile * (1 - self.quantile)) / size)


class Poisson(Objective):
    name, link, inverse_link = "poisson", "log", "exp"


class CrossEntropy(Objective):
    name = "cross_entropy"

    @property
    def output_unit(self) -> str:
        return "softmax" if self.kind == "multiclass" else "sigmoid"

    def mean_scores(self, mean: Array) -> Array:
        return np.log(mean if self.kind == "multiclass" else mean / (1 - mean))

    def row_losses(self, scores: Array, targets: Array) -> Array:
        if self.kind != "multiclass":
            return super().row_losses(scores, targets)
        chosen = np.take_along_axis(scores, targets.astype(np.intp), axis=1)
        return (log_total(scores) - chosen)[:, 0]  # type: ignore[no-any-return]

    def _slopes(self, nets: Array, targets: Array) -> Array:
        if self.kind != "multiclass":
            return super()._slopes(nets, targets)
        return Outputs(self.kind).probabilities(nets) - targets

    def metrics(
        self, outputs: Outputs, scores: Array, y: Array, weights: Array
    ) -> dict[str, float]:
        return {
            "log_loss": _mean(self.row_losses(scores, y[:, None]), weights),
            "accuracy": _mean(outputs.decisions(scores)[:, 0] == y, weights),
        }


OBJECTIVES = {each.name: each for each in (Squared, Poisson, Quantile, CrossEntropy)}


def objective_for(loss: str | None, kind: str, width: int) -> Objective:
    """`loss` is as the estimators take it, such as "quantile:0.9". None is the usual one."""
    if kind != "regression":
        if loss not in (None, CrossEntropy.name):
            raise NeurotabError(
                f"loss={loss!r} does not apply to classes: the presets use cross_entropy, "
                "and Net(loss=...) offers others."
            )
        return CrossEntropy(kind, width)
    name, _, level = str(loss or Squared.name).partition(":")
    if name in OBJECTIVES.keys() - {CrossEntropy.name} and not level:
        return OBJECTIVES[name](kind, width)
    if name == Quantile.name and level.replace(".", "", 1).isdecimal() and 0 < float(level) < 1:
        return Quantile(kind, width, float(level))
    raise NeurotabError(f"loss={loss!r} is not squared, poisson, quantile or such as quantile:0.9.")


def _mean(values: Array, weights: Array) -> float:
    return float(np.average(values, weights=weights))
