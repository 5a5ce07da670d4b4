"""Units. Each formula takes the net input t and gives the output y and the slope dy/dt."""

from enum import IntEnum

from neurotab.network.primitives import (
    Value,
    cos_turns,
    exp,
    log,
    maximum,
    minimum,
    sin_turns,
    sqrt,
    where,
)

SMALLEST_PROBABILITY = 1e-12
TURN = 6.283185307179586


class Activation(IntEnum):
    identity = 0
    relu = 1
    silu = 2
    sigmoid = 3
    tanh = 4
    bipolar = 5
    exp = 6
    log = 7
    squash = 8
    sign = 9
    step = 10
    # These two read all the units of a node together, so `activate` does not cover them.
    softmax = 11
    hardmax = 12  # 1 for the first largest net input, 0 for the rest


# Flat wherever they have a slope, so no gradient passes through them.
THRESHOLDS = ("sign", "step", "hardmax")


def relu(t: Value) -> tuple[Value, Value]:
    return maximum(t, 0), where(t > 0, 1, 0)


def sigmoid(t: Value) -> tuple[Value, Value]:
    y = 1 / (1 + exp(minimum(-t, 80)))
    return y, y * (1 - y)


def silu(t: Value) -> tuple[Value, Value]:
    gate, gate_slope = sigmoid(t)
    return t * gate, gate + t * gate_slope


def bipolar(t: Value) -> tuple[Value, Value]:
    """(1 − e^−t)/(1 + e^−t) = 2σ(t) − 1 = tanh(t/2)."""
    y, slope = sigmoid(t)
    return 2 * y - 1, 2 * slope


def tanh(t: Value) -> tuple[Value, Value]:
    y, slope = bipolar(2 * t)
    return y, 2 * slope


def exponential(t: Value) -> tuple[Value, Value]:
    y = exp(minimum(t, 80))
    return y, y


def logarithm(t: Value) -> tuple[Value, Value]:
    """Turns a probability into a score, so it stops short of log 0."""
    safe = maximum(t, SMALLEST_PROBABILITY)
    return log(safe), where(t > SMALLEST_PROBABILITY, 1 / safe, 0)


def squash(t: Value) -> tuple[Value, Value]:
    """t/√(1 + (t/3)²): near t for ordinary inputs and never beyond ±3."""
    shrink = 1 / sqrt(1 + t * t * (1 / 9))
    return t * shrink, shrink * shrink * shrink


def sign(t: Value) -> tuple[Value, Value]:
    return where(t > 0, 1, -1), 0 * t


def step(t: Value) -> tuple[Value, Value]:
    return where(t > 0, 1, 0), 0 * t


def activate(code: int, t: Value) -> tuple[Value, Value]:
    if code == Activation.relu:
        return relu(t)
    if code == Activation.silu:
        return silu(t)
    if code == Activation.sigmoid:
        return sigmoid(t)
    if code == Activation.tanh:
        return tanh(t)
    if code == Activation.bipolar:
        return bipolar(t)
    if code == Activation.exp:
        return exponential(t)
    if code == Activation.log:
        return logarithm(t)
    if code == Activation.squash:
        return squash(t)
    if code == Activation.sign:
        return sign(t)
    if code == Activation.step:
        return step(t)
    return t, 0 * t + 1


def wave(x: Value, frequency: Value, phase: Value) -> tuple[Value, Value]:
    """cos 2π(frequency·x + phase), and its slope with respect to the bracket."""
    turns = frequency * x + phase
    return cos_turns(turns), -TURN * sin_turns(turns)


def ramp(x: Value, steepness: Value, start: Value) -> tuple[Value, Value]:
    """steepness·(x − start) held within [0, 1], and its slope with respect to that product."""
    rise = steepness * (x - start)
    y = minimum(maximum(rise, 0), 1)
    return y, where(y == rise, 1, 0)
