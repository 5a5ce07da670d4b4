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


# Likelihood losses read the net input of an output unit of one of these kinds: the unit's slope
# then cancels, and nothing overflows. The other losses read the output of any unit.
LINKS = {"cross_entropy": ("sigmoid", "softmax"), "poisson": ("exp",)}


LARGEST_STEP = 4.0  # a Newton step on a logit, where the curvature is nearly zero


def require_targets(loss: str, targets: Value, what: str) -> None:
    """Refuse those for which the loss has no value. `what` starts the sentence."""
    if Loss[loss] == Loss.poisson and targets.min() < 0:
        raise NeurotabError(f"{what} must never be negative under the poisson loss.")


@dataclass(frozen=True)
class Term:
    """The loss on one node, summed over its units. A network's loss is a sum of terms."""

    node: str
    loss: str = "squared"
    quantile: float = 0.5
    indexed: bool = False  # the target is one column of class indices, read as one-of-K


def squared(f: Value, y: Value) -> tuple[Value, Value]:
    """½(f − y)²."""
    error = f - y
    return 0.5 * error * error, error


def pinball(f: Value, y: Value, quantile: Value) -> tuple[Value, Value]:
    slope = where(f > y, 1 - quantile, -quantile)
    return slope * (f - y), slope


def binary_cross_entropy(t: Value, y: Value) -> tuple[Value, Value]:
    """−y log σ(t) − (1 − y) log(1 − σ(t)) = log(1 + e^t) − yt."""
    softplus = maximum(t, 0) + log(1 + exp(minimum(t, -t)))
    return softplus - y * t, sigmoid(t)[0] - y


def softmax_cross_entropy(t: Value, y: Value, log_total: Value) -> tuple[Value, Value]:
    """One class's share of −Σ y log softmax(t), given log Σ e^t and targets that sum to 1."""
    return y * (log_total - t), exp(t - log_total) - y


def poisson(t: Value, y: Value) -> tuple[Value, Value]:
    """Half the deviance of a count y whose mean is e^t."""
    mean = exponential(t)[0]
    return mean - y + y * (log(maximum(y, 1e-30)) - t), mean - y


def curvature(code: int, slope: Value, y: Value, flat: Value) -> Value:
    """For a Newton step, given the loss's slope. A loss without a link has the constant `flat`."""
    if code != Loss.cross_entropy and code != Loss.poisson:
        return 0 * slope + flat
    mean = slope + y
    second = mean if code == Loss.poisson else mean * (1 - mean)
    return maximum(second, maximum(slope, -slope) / LARGEST_STEP) + 1e-12


def measure(code: int, f: Value, y: Value, quantile: Value) -> tuple[Value, Value]:
    if code == Loss.squared:
        return squared(f, y)
    if code == Loss.quantile:
        return pinball(f, y, quantile)
    if code == Loss.cross_entropy:
        return binary_cross_entropy(f, y)
    if code == Loss.poisson:
        return poisson(f, y)
    return f * y, y  # linear: the backward pass then gives derivatives of the outputs themselves
