"""Steps that treat each row in its own lane: copies, activations, dropout and losses.

Each takes a step, the strip's slots and the number of rows in the strip.
"""

from typing import Any, TypeAlias

from neurotab.engine.cpu.elementary import uniform
from neurotab.engine.cpu.memory import load, put, store
from neurotab.engine.cpu.vectors import Pointer, inlined, kernel, lane_numbers, lanes, spread, wide
from neurotab.engine.steps import NONE, STRIP, Finish
from neurotab.network.activations import Activation, activate, relu
from neurotab.network.losses import measure, softmax_cross_entropy
from neurotab.network.primitives import Value, exp, log, maximum, where

Step: TypeAlias = Any  # a record of dtype STEP


@inlined
def operands(step: Step, slots: Pointer) -> tuple[Pointer, Pointer, Pointer, int]:
    """Source, other and target, and the number of values in `width` slots."""
    source, other = slots + step.source * STRIP, slots + step.other * STRIP
    return source, other, slots + step.target * STRIP, step.width * STRIP


@inlined
def _runs(slots: Pointer, rows: int, end: int) -> tuple[int, int]:
    """The distance between runs of values in use, and their length. A full strip is one run."""
    return (end, end) if rows > STRIP - lanes(slots) else (STRIP, rows)


@inlined
def times_zero(step: Step, slots: Pointer, rows: int) -> Value:
    """Zeros, unless the step's target holds a NaN or an infinity."""
    _, _, target, end = operands(step, slots)
    summed = spread(slots, 0)
    for unit in range(0, end, STRIP):
        own = spread(slots, 0)
        for at in range(unit, unit + rows, lanes(slots)):
            own += 0 * load(target, at)
        summed += own
    return summed


@kernel
def fill(step: Step, slots: Pointer, rows: int) -> None:
    _, _, target, end = operands(step, slots)
    value = spread(slots, step.value)
    for at in range(0, end, lanes(slots)):
        store(target, at, value)


@kernel
def copy(step: Step, slots: Pointer, rows: int) -> None:
    source, _, target, end = operands(step, slots)
    factor, add = spread(slots, step.value), step.add
    pitch, length = _runs(slots, rows, end)
    for first in range(0, end, pitch):
        for at in range(first, first + length, lanes(slots)):
            put(target, at, factor * load(source, at), add)


@kernel
def multiply(step: Step, slots: Pointer, rows: int) -> None:
    source, other, target, end = operands(step, slots)
    add, gated = step.add, step.code == Finish.relu_slope
    pitch, length = _runs(slots, rows, end)
    for first in range(0, end, pitch):
        for at in range(first, first + length, lanes(slots)):
            slope = relu(load(other, at))[1] if gated else load(other, at)
            put(target, at, load(source, at) * slope, add)


@kernel
def scale(step: Step, slots: Pointer, rows: int, weights: Pointer) -> None:
    source, _, target, _ = operands(step, slots)
    for unit in range(step.width):
        factor = spread(slots, weights[step.weight + unit])
        shift = spread(slots, 0 if step.bias == NONE else weights[step.bias + unit])
        for at in range(unit * STRIP, unit * STRIP + rows, lanes(slots)):
            put(target, at, factor * load(source, at) + shift, step.add)


@kernel
def one_hot(step: Step, slots: Pointer, rows: int) -> None:
    source, _, target, _ = operands(step, slots)
    for lane in range(0, rows, lanes(slots)):
        code = load(source, lane) - step.offset
        for unit in range(step.width):
            store(target, unit * STRIP + lane, where(code == unit, 1, 0))


@inlined
def _activate_as(code: int, step: Step, slots: Pointer, rows: int) -> None:
    source, slopes, target, end = operands(step, slots)
    keep_slope = step.other != NONE
    pitch, length = _runs(slots, rows, end)
    for first in range(0, end, pitch):
        for at in range(first, first + length, lanes(slots)):
            output, slope = activate(code, load(source, at))
            store(target, at, output)
            if keep_slope:
                store(slopes, at, slope)


@kernel
def activation(step: Step, slots: Pointer, rows: int) -> None:
    # The usual hidden unit gets a loop of its own, with no choice left inside.
    if step.code == Activation.silu and rows > lanes(slots):
        _activate_as(Activation.silu.value, step, wide(slots), rows)
    else:
        _activate_as(step.code, step, slots, rows)


@inlined
def _largest(source: Pointer, lane: int, end: int) -> Value:
    top = load(source, lane)
    for at in range(lane + STRIP, end, STRIP):
        top = maximum(top, load(source, at))
    return top


@inlined
def _log_total(source: Pointer, lane: int, end: int) -> tuple[Value, Value]:
    """log Σ e^t over the units, in two parts so that large net inputs lose no precision."""
    top, summed = _largest(source, lane, end), spread(source, 0)
    for at in range(lane, end, STRIP):
        summed += exp(load(source, at) - top)
    return top, log(summed)


@kernel
def softmax(step: Step, slots: Pointer, rows: int) -> None:
    source, _, target, end = operands(step, slots)
    for lane in range(0, rows, lanes(slots)):
        top, rest = _log_total(source, lane, end)
        for at in range(lane, end, STRIP):
            store(target, at, exp(load(source, at) - top - rest))


@kernel
def softmax_back(step: Step, slots: Pointer, rows: int) -> None:
    """δ = y ⊙ (g − g·y)."""
    gradient, output, target, end = operands(step, slots)
    for lane in range(0, rows, lanes(slots)):
        mean = spread(slots, 0)
        for at in range(lane, end, STRIP):
            mean += load(gradient, at) * load(output, at)
        for at in range(lane, end, STRIP):
            store(target, at, load(output, at) * (load(gradient, at) - mean))


@kernel
def hardmax(step: Step, slots: Pointer, rows: int) -> None:
    source, _, target, end = operands(step, slots)
    for lane in range(0, rows, lanes(slots)):
        top, unclaimed = _largest(source, lane, end), spread(slots, 1)
        for at in range(lane, end, STRIP):
            winner = where(load(source, at) == top, unclaimed, 0)
            unclaimed -= winner
            store(target, at, winner)


@kernel
def dropout(step: Step, slots: Pointer, rows: int, strength: float, key: int) -> None:
    """`key` differs for each strip of each batch, and `step.offset` for each node."""
    slots = wide(slots)
    source, masks, target, end = operands(step, slots)
    rate = spread(slots, step.value * strength)
    kept = 1 / (1 - rate) if step.code else spread(slots, 1)
    counter, slopes = key + step.offset * 0x3C6EF372, step.add
    pitch, length = _runs(slots, rows, end)
    for first in range(0, end, pitch):
        for at in range(first, first + length, lanes(slots)):
            mask = where(uniform(slots, counter + at) < rate, 0, kept)
            store(masks, at, mask * load(masks, at) if slopes else mask)
            store(target, at, mask * load(source, at))


@kernel
def loss(step: Step, slots: Pointer, rows: int, softmax: bool) -> None:
    source, wanted, deltas, end = operands(step, slots)
    row_weights, losses = slots + step.inputs * STRIP, slots + step.offset * STRIP
    parameter = spread(slots, step.value)
    for lane in range(0, rows, lanes(slots)):
        # Lanes past the last row repeat it, and must count for nothing.
        weight = where(lane_numbers(slots) < rows - lane, load(row_weights, lane), 0)
        top = rest = summed = spread(slots, 0)
        if softmax:
            top, rest = _log_total(source, lane, end)
        for at in range(lane, end, STRIP):
            if softmax:
                value, delta = softmax_cross_entropy(load(source, at) - top, load(wanted, at), rest)
            else:
                value, delta = measure(step.code, load(source, at), load(wanted, at), parameter)
            summed += value
            store(deltas, at, weight * delta)
        store(losses, lane, load(losses, lane) + weight * summed)
