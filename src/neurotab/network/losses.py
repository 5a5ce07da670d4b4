"""Losses. Each formula gives one output's loss and its derivative, for a target y."""

from dataclasses import dataclass
from enum import IntEnum

from neurotab.errors import NeurotabError
from neurotab.network.activations import exponential, sigmoid
from neurotab.network.primitives import Value, exp, log, maximum, minimum, where


class Loss(IntEnum):
    squared = 0
    quantile = 1
    cross_entropy = 2
    poisson = 3
    linear = 4
    tweedie = 5
    gamma = 6
    huber = 7


# Likelihood losses read the net input of an output unit of one of these kinds: the unit's slope
# then cancels, and nothing overflows. The other losses read the output of any unit.
LINKS = {
    "cross_entropy": ("sigmoid", "softmax"),
    **dict.fromkeys(("poisson", "tweedie", "gamma"), ("exp",)),
}
# The quantile, Tweedie's power, and the error from which Huber's loss grows linearly.
USUAL_PARAMETERS = {"quantile": 0.5, "tweedie": 1.5, "huber": 1.0}

LARGEST_STEP = 4.0  # a Newton step on a logit, where the curvature is nearly zero


def require_targets(loss: str, targets: Value, what: str) -> None:
    """Refuse those for which the loss has no value. `what` starts the sentence."""
    if loss in ("poisson", "tweedie") and targets.min() < 0:
        raise NeurotabError(f"{what} must never be negative under the {loss} loss.")
    if loss == "gamma" and targets.min() <= 0:
        raise NeurotabError(f"{what} must be above 0 under the gamma loss: tweedie allows zeros.")


@dataclass(frozen=True)
class Term:
    """The loss on one node, summed over its units. A network's loss is a sum of terms."""

    node: str
    loss: str = "squared"
    parameter: float = 0.5  # as in USUAL_PARAMETERS
    indexed: bool = False  # the target is one column of class indices, read as one-of-K


def squared(f: Value, y: Value) -> tuple[Value, Value]:
    """½(f − y)²."""
    error = f - y
    return 0.5 * error * error, error


def pinball(f: Value, y: Value, quantile: Value) -> tuple[Value, Value]:
    slope = where(f > y, 1 - quantile, -quantile)
    return slope * (f - y), slope


def huber(f: Value, y: Value, delta: Value) -> tuple[Value, Value]:
    """½(f − y)² up to an error of delta, and a straight line from there."""
    slope = minimum(maximum(f - y, -delta), delta)
    return slope * (f - y - 0.5 * slope), slope


def softplus(t: Value) -> Value:
    return maximum(t, 0) + log(1 + exp(minimum(t, -t)))


def binary_cross_entropy(t: Value, y: Value) -> tuple[Value, Value]:
    """−y log σ(t) − (1 − y) log(1 − σ(t)) = log(1 + e^t) − yt."""
    return softplus(t) - y * t, sigmoid(t)[0] - y


def softmax_cross_entropy(t: Value, y: Value, log_total: Value) -> tuple[Value, Value]:
    """One class's share of −Σ y log softmax(t), given log Σ e^t and targets that sum to 1."""
    return y * (log_total - t), exp(t - log_total) - y


def poisson(t: Value, y: Value) -> tuple[Value, Value]:
    """Half the deviance of a count y whose mean is e^t."""
    mean = exponential(t)[0]
    return mean - y + y * (log(maximum(y, 1e-30)) - t), mean - y


def gamma(t: Value, y: Value) -> tuple[Value, Value]:
    """Half the deviance, y/μ − 1 − log(y/μ), of a positive y whose mean μ is e^t."""
    log_ratio = log(maximum(y, 1e-30)) - t
    ratio = exponential(log_ratio)[0]
    return ratio - 1 - log_ratio, 1 - ratio


def tweedie(t: Value, y: Value, power: Value) -> tuple[Value, Value]:
    """Half the deviance of a y whose mean μ is e^t and whose variance goes with μ^power."""
    low, high = 1 - power, 2 - power  # below and above 0
    own, pull = exponential(high * t)[0], y * exponential(low * t)[0]
    saturated = where(y > 0, exp(high * log(maximum(y, 1e-30))), 0) / (low * high)
    return saturated - pull / low + own / high, own - pull


def curvature(code: int, t: Value, y: Value, slope: Value, parameter: Value, flat: Value) -> Value:
    """For a Newton step, given the loss's slope. A loss that has none gets the constant `flat`."""
    if code == Loss.huber:  # of the parabola that touches the loss from above
        return parameter / maximum(maximum(t - y, y - t), parameter)
    if code == Loss.poisson:
        second = slope + y
    elif code == Loss.cross_entropy:
        second = (slope + y) * (1 - (slope + y))
    elif code == Loss.gamma:
        second = 1 - slope
    elif code == Loss.tweedie:
        second = exponential((2 - parameter) * t)[0] - (parameter - 1) * slope
    else:
        return 0 * slope + flat
    return maximum(second, maximum(slope, -slope) / LARGEST_STEP) + 1e-12


def measure(code: int, f: Value, y: Value, parameter: Value) -> tuple[Value, Value]:
    if code == Loss.squared:
        return squared(f, y)
    if code == Loss.quantile:
        return pinball(f, y, parameter)
    if code == Loss.huber:
        return huber(f, y, parameter)
    if code == Loss.tweedie:
        return tweedie(f, y, parameter)
    if code == Loss.gamma:
        return gamma(f, y)
    if code == Loss.cross_entropy:
        return binary_cross_entropy(f, y)
    if code == Loss.poisson:
        return poisson(f, y)
    return f * y, y  # linear: the backward pass then gives derivatives of the outputs themselves
