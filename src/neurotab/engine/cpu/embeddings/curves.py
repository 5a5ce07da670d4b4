"""Learned curves of numbers: mixtures of ramps or of waves."""

from neurotab.engine.cpu.memory import load, put, store
from neurotab.engine.cpu.units import Step, operands
from neurotab.engine.cpu.vectors import Pointer, inlined, kernel, lanes, spread, total, wide
from neurotab.engine.steps import STRIP
from neurotab.network.activations import ramp, wave
from neurotab.network.primitives import Value


@inlined
def _basis(waves: int, x: Value, basis: Pointer) -> tuple[Value, Value]:
    first, second = basis[0], basis[1]
    return wave(x, first, second) if waves else ramp(x, first, second)


@inlined
def _in_use(waves: int, basis: Pointer, functions: int) -> int:
    """A number with few values fills its last places with flat ramps, which are always 0."""
    while functions and not waves and basis[2 * functions - 2] == 0:
        functions -= 1
    return functions


@inlined
def _four(slots: Pointer, at: int) -> tuple[Value, Value, Value, Value]:
    first = slots + at
    return load(first, 0), load(first, STRIP), load(first, 2 * STRIP), load(first, 3 * STRIP)


@inlined
def _mixed(deltas: tuple[Value, Value, Value, Value], mix: Pointer) -> Value:
    return deltas[0] * mix[0] + deltas[1] * mix[1] + deltas[2] * mix[2] + deltas[3] * mix[3]


@kernel
def curves(step: Step, slots: Pointer, rows: int, weights: Pointer) -> None:
    if rows > lanes(slots):
        _curves(step, wide(slots), rows, weights)
    else:
        _curves(step, slots, rows, weights)


@inlined
def _curves(step: Step, slots: Pointer, rows: int, weights: Pointer) -> None:
    source, _, target, _ = operands(step, slots)
    functions, waves = step.inputs, step.code
    for number in range(step.width):
        basis = weights + (step.bias + number * functions * 2)
        mixes = weights + (step.weight + number * functions * 4)
        count = _in_use(waves, basis, functions)
        for lane in range(0, rows, lanes(slots)):
            x = load(source, number * STRIP + lane)
            a = b = c = d = spread(slots, 0)
            for function in range(count):
                y, mix = _basis(waves, x, basis + 2 * function)[0], mixes + 4 * function
                a, b, c, d = a + y * mix[0], b + y * mix[1], c + y * mix[2], d + y * mix[3]
            out = target + (4 * number * STRIP + lane)
            store(out, 0, a)
            store(out, STRIP, b)
            store(out, 2 * STRIP, c)
            store(out, 3 * STRIP, d)


@kernel
def curves_back(step: Step, slots: Pointer, rows: int, weights: Pointer) -> None:
    deltas, numbers, target, _ = operands(step, slots)
    functions, waves = step.inputs, step.code
    for number in range(step.width):
        for lane in range(0, rows, lanes(slots)):
            x = load(numbers, number * STRIP + lane)
            delta = _four(deltas, 4 * number * STRIP + lane)
            summed = spread(slots, 0)
            for function in range(number * functions, (number + 1) * functions):
                basis = weights + (step.bias + 2 * function)
                slope = _basis(waves, x, basis)[1] * basis[0]
                summed += slope * _mixed(delta, weights + (step.weight + 4 * function))
            put(target, number * STRIP + lane, summed, step.add)


@kernel
def curves_gradient(
    task: Step, slots: Pointer, stride: int, rows: int, weights: Pointer, gradients: Pointer
) -> None:
    """Over all strips, `stride` apart. The basis is evaluated again, which beats storing it."""
    numbers, deltas, _, _ = operands(task, slots)
    functions, waves = task.inputs, task.code
    for number in range(task.width):
        first = number * functions
        count = _in_use(waves, weights + (task.bias + 2 * first), functions)
        for function in range(first, first + count):
            basis, mix = task.bias + 2 * function, task.weight + 4 * function
            a = b = c = d = frequency = phase = spread(slots, 0)
            for row in range(0, rows, lanes(slots)):
                at = row // STRIP * stride + row % STRIP
                x = load(numbers, number * STRIP + at)
                delta = _four(deltas, 4 * number * STRIP + at)
                y, slope = _basis(waves, x, weights + basis)
                a, b = a + y * delta[0], b + y * delta[1]
                c, d = c + y * delta[2], d + y * delta[3]
                if waves:
                    through = slope * _mixed(delta, weights + mix)
                    frequency, phase = frequency + through * x, phase + through
            gradients[mix] += total(a)
            gradients[mix + 1] += total(b)
            gradients[mix + 2] += total(c)
            gradients[mix + 3] += total(d)
            if waves:
                gradients[basis] += total(frequency)
                gradients[basis + 1] += total(phase)
