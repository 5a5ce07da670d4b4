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

SMALLEST_MEAN = 1e-12  # whose logarithm is taken
HUBER_STEPS = 20  # towards the best constant, from the median


@dataclass(frozen=True)
class Objective:
    kind: str = "regression"  # the target's
    width: int = 1
    parameter: float = 0.0  # as in `losses.USUAL_PARAMETERS`

    name: ClassVar[str]
    link: ClassVar[str] = "identity"  # the activation from scores to nets,
    inverse_link: ClassVar[str] = "identity"  # and back
    limits: ClassVar[tuple[float, float] | None] = None  # which the parameter lies between
    own_metric: ClassVar[str] = "rmse"  # the one that the loss minimises
    unfit_metrics: ClassVar[tuple[str, ...]] = ()  # which would judge a right model badly
    robust: ClassVar[bool] = False  # its slope is bounded, so a wild target is not to count more
    guess: ClassVar[str] = "the mean"  # the best constant, in words

    def __str__(self) -> str:
        """As `objective_for` reads it."""
        return self.name + f":{np.format_float_positional(self.parameter, trim='-')}" * bool(
            self.limits
        )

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
        centre = np.average(values, axis=0, weights=weights)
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
        return losses.measure(losses.Loss[self.name], nets, targets, self.parameter)

    def row_losses(self, scores: Array, targets: Array) -> Array:
        return self._formula(self.nets(scores), targets)[0].sum(axis=1)  # type: ignore[no-any-return]

    def derivatives(self, nets: Array, targets: Array, rows: Array | slice) -> tuple[Array, Array]:
        """The loss's slope and curvature in each net, (n, width). `rows` are those trained on."""
        targets = self.dense(targets)
        slopes, flat = self._slopes(nets, targets), self.flat_curvature(nets[rows], targets[rows])
        code = losses.Loss[self.name]
        return slopes, losses.curvature(code, nets, targets, slopes, self.parameter, flat)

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
        usual = {"rmse": unit * error**0.5, "mae": _mean(np.abs(guess - y), weights), "r2": r2}
        return self._own_metrics(guess, y, weights, float(outputs.unit[0])) | usual

    def _own_metrics(self, guess: Array, y: Array, weights: Array, unit: float) -> dict[str, float]:
        return {}

    def _mean_loss(self, guess: Array, y: Array, weights: Array, unit: float) -> float:
        return _mean(self.row_losses(guess[:, None] / unit, y[:, None] / unit), weights)


class Squared(Objective):
    name = "squared"


class Quantile(Objective):
    name, limits, own_metric = "quantile", (0, 1), "pinball"
    unfit_metrics, guess = ("rmse", "mae", "r2"), "the overall quantile"
    robust = True

    def constant_nets(self, mean: Array, targets: Callable[[], Array]) -> Array:
        return np.quantile(targets(), self.parameter, axis=0)

    def typical(self, values: Array, weights: Array) -> Array:
        return np.quantile(values, self.parameter, axis=0, weights=weights, method="inverted_cdf")

    def flat_curvature(self, nets: Array, targets: Array) -> float:
        """It has none, so steps go by the size of the residuals."""
        size = np.abs(nets - targets).mean() + 1e-12
        return float(np.sqrt(self.parameter * (1 - self.parameter)) / size)

    def _own_metrics(self, guess: Array, y: Array, weights: Array, unit: float) -> dict[str, float]:
        pinball = unit * self._mean_loss(guess, y, weights, unit)
        return {"pinball": pinball, "share_below": _mean(y <= guess, weights)}


class Huber(Objective):
    """The target's spread is its median absolute deviation, which outliers do not stretch."""

    name, limits, own_metric = "huber", (0, 10), "huber"
    guess, robust = "a constant", True

    def target_scale(self, values: Array, weights: Array) -> tuple[Array, Array]:
        centre = _median(values, weights)
        sizes = np.abs(values - centre)
        spread = _median(sizes, weights)
        return centre, np.where(spread > 0, spread, np.average(sizes, axis=0, weights=weights))

    def constant_nets(self, mean: Array, targets: Callable[[], Array]) -> Array:
        values = targets()
        return self.typical(values, np.ones(len(values)))

    def typical(self, values: Array, weights: Array) -> Array:
        centre = _median(values, weights)
        for _ in range(HUBER_STEPS):
            slopes = self._slopes(centre, values)
            centre = centre - np.average(slopes, axis=0, weights=weights)
        return centre

    def _own_metrics(self, guess: Array, y: Array, weights: Array, unit: float) -> dict[str, float]:
        return {"huber": unit * unit * self._mean_loss(guess, y, weights, unit)}


class LogLink(Objective):
    """For the mean of a target whose variance goes with the mean to some `power`."""

    link, inverse_link, own_metric = "log", "exp", "deviance"

    @property
    def power(self) -> float:
        return {"poisson": 1, "gamma": 2}.get(self.name, self.parameter)

    def target_scale(self, values: Array, weights: Array) -> tuple[Array, Array]:
        self.require_valid(values)
        mean = np.average(values, axis=0, weights=weights)
        return np.zeros_like(mean), mean

    def _own_metrics(self, guess: Array, y: Array, weights: Array, unit: float) -> dict[str, float]:
        try:
            self.require_valid(y)
        except NeurotabError:
            return {"deviance": np.nan}
        return {"deviance": 2 * unit ** (2 - self.power) * self._mean_loss(guess, y, weights, unit)}


class Poisson(LogLink):
    name = "poisson"


class Tweedie(LogLink):
    name, limits = "tweedie", (1, 2)


class Gamma(LogLink):
    name = "gamma"


class CrossEntropy(Objective):
    name, own_metric, guess = "cross_entropy", "log_loss", "the commonest class"

    @property
    def output_unit(self) -> str:
        return "softmax" if self.kind == "multiclass" else "sigmoid"

    def mean_scores(self, mean: Array) -> Array:
        return np.log(mean if self.kind == "multiclass" else mean / (1 - mean))

    def row_losses(self, scores: Array, targets: Array) -> Array:
        if self.kind != "multiclass":  # without the slope, which takes as long again
            return (losses.softplus(scores) - targets * scores).sum(axis=1)  # type: ignore[no-any-return]
        chosen = np.take_along_axis(scores, targets.astype(np.intp), axis=1)
        return (log_total(scores) - chosen)[:, 0]  # type: ignore[no-any-return]

    def _slopes(self, nets: Array, targets: Array) -> Array:
        if self.kind != "multiclass":
            return super()._slopes(nets, targets)
        return Outputs(self.kind).probabilities(nets) - targets

    def metrics(
        self, outputs: Outputs, scores: Array, y: Array, weights: Array
    ) -> dict[str, float]:
        found = {
            "log_loss": _mean(self.row_losses(scores, y[:, None]), weights),
            "accuracy": _mean(outputs.decisions(scores)[:, 0] == y, weights),
        }
        if self.kind != "multiclass":
            found["brier"] = _mean((outputs.probabilities(scores)[:, -1] - y) ** 2, weights)
        return found


OBJECTIVES: dict[str, type[Objective]] = {
    each.name: each for each in (Squared, Huber, Quantile, Poisson, Tweedie, Gamma, CrossEntropy)
}


def named_objective(loss: object, kind: str = "regression", width: int = 1) -> Objective:
    """`loss` is a name, with a parameter or without: "quantile:0.9". It need not suit the kind."""
    name, colon, text = str(loss).partition(":")
    if name not in OBJECTIVES or (colon and not OBJECTIVES[name].limits):
        raise NeurotabError(
            f"loss={loss!r} is not one of {', '.join(OBJECTIVES)}, or such as quantile:0.9 or "
            "tweedie:1.5."
        )
    chosen = OBJECTIVES[name]
    if not colon or not chosen.limits:
        return chosen(kind, width, losses.USUAL_PARAMETERS.get(name, 0))
    low, high = chosen.limits
    if not (text.replace(".", "", 1).isdecimal() and low < float(text) < high):
        hint = {
            Tweedie: ': a power of 1 is "poisson", and 2 is "gamma"',
            Huber: ", in median absolute deviations of the target",
        }.get(chosen, "")
        raise NeurotabError(f"loss={loss!r} needs a number above {low} and below {high}{hint}.")
    return chosen(kind, width, float(text))


def objective_for(loss: str | None, kind: str, width: int) -> Objective:
    """`loss` is as the estimators take it. None is the usual one."""
    if kind != "regression":
        if loss not in (None, CrossEntropy.name):
            raise NeurotabError(
                f"loss={loss!r} does not apply to classes: the presets use cross_entropy, "
                "and Net(loss=...) offers others."
            )
        return CrossEntropy(kind, width)
    if loss == CrossEntropy.name:
        raise NeurotabError(f"loss={loss!r} applies to classes, and this is a regression.")
    return named_objective(loss or Squared.name, kind, width)


def _mean(values: Array, weights: Array) -> float:
    return float(np.average(values, weights=weights))


def _median(values: Array, weights: Array) -> Array:
    return np.quantile(values, 0.5, axis=0, weights=weights, method="inverted_cdf")
