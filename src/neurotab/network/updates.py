"""Update rules. Each takes a gradient and its own memory, and gives the change of the weight."""

from enum import IntEnum

from neurotab.network.primitives import Value, maximum, sqrt, where

# Muon orthogonalises X by rounds of X ← X(aI + bA + cA²), where A = XᵀX.
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
NEWTON_SCHULZ_ROUNDS = 3


class Rule(IntEnum):
    none = 0  # the gradient is kept and the weights stay
    sgd = 1
    adam = 2
    muon = 3


def flush(x: Value) -> Value:
    """Zero what is about to become denormal, which many processors handle very slowly."""
    return where(maximum(x, -x) < 1e-30, 0, x)


def penalised(gradient: Value, weight: Value, scale: Value, l2: Value) -> Value:
    """The gradient of scale·(summed loss) + ½·l2·weight²."""
    return scale * gradient + l2 * weight


def momentum_step(
    gradient: Value, velocity: Value, rate: Value, momentum: Value, nesterov: bool
) -> tuple[Value, Value]:
    """Δw(n) = −η·gradient + α·Δw(n−1). Nesterov's form looks one such step further ahead."""
    velocity = flush(momentum * velocity - rate * gradient)
    return (momentum * velocity - rate * gradient if nesterov else velocity), velocity


def adam_step(
    gradient: Value,
    mean: Value,
    square: Value,
    rate: Value,
    beta1: Value,
    beta2: Value,
    epsilon: Value,
) -> tuple[Value, Value, Value]:
    """`rate` includes `adam_correction`."""
    mean = flush(mean + (1 - beta1) * (gradient - mean))
    square = square + (1 - beta2) * (gradient * gradient - square)
    square = where(square < 1e-36, 0, square)
    return -rate * mean / (sqrt(square) + epsilon), mean, square


def adam_correction(step: Value, beta1: float, beta2: float) -> Value:
    """Undoes the pull towards zero of both moments at a step counted from 1."""
    return sqrt(1 - beta2**step) / (1 - beta1**step)


def moved(weight: Value, change: Value, shrink: Value) -> Value:
    """Decoupled weight decay: `shrink` is the step size times the decay."""
    return weight + (change - shrink * weight)
