"""Codes from thresholds, lookups for codes, and learned curves for numbers."""

import math

from neurotab.engine.cpu.memory import indices, load, load_some, put, registers, store
from neurotab.engine.cpu.units import Step, operands
from neurotab.engine.cpu.vectors import Pointer, inlined, kernel, lanes, spread, total
from neurotab.engine.steps import STRIP
from neurotab.network.activations import ramp, wave
from neurotab.network.primitives import Value, where


@inlined
def _table_row(code: float, levels: int) -> int:
    return int(code) if 0 <= code < levels else 0


@kernel
def lookup(step: Step, slots: Pointer, rows: int, weights: Pointer) -> None:
    codes, _, target, _ = operands(step, slots)
    width, levels, table, size = step.width, step.inputs, weights + step.weight, lanes(slots)
    for row in range((rows + size - 1) // size * size):
        entry = table + _table_row(codes[row], levels) * width
        for unit in range(width):
            target[unit * STRIP + row] = entry[unit]


@kernel
def lookup_gradient(task: Step, slots: Pointer, rows: int, gradient: Pointer) -> None:
    codes, deltas, _, _ = operands(task, slots)
    width, levels = task.width, task.inputs
    for row in range(rows):
        entry = gradient + _table_row(codes[row], levels) * width
        for unit in range(width):
            entry[unit] += deltas[unit * STRIP + row]


@kernel
def mark_rows(task: Step, slots: Pointer, rows: int, flags: Pointer, listed: Pointer) -> None:
    """Add the table's rows that these codes read to a list, whose length follows the flags."""
    codes, levels = operands(task, slots)[0], task.inputs
    for row in range(rows):
        level = _table_row(codes[row], levels)
        if not flags[level]:
            flags[level], listed[int(flags[levels])] = 1, level
            flags[levels] += 1


@kernel
def cuts(step: Step, slots: Pointer, rows: int, weights: Pointer) -> None:
    source, _, target, _ = operands(step, slots)
    units, counts = weights + step.weight, weights + step.bias
    for code in range(step.width):
        count = int(counts[code])
        for lane in range(0, rows, lanes(slots)):
            summed = spread(slots, 0)
            for at in range(0, 3 * count, 3):
                above = load(source, int(units[at]) * STRIP + lane) > units[at + 1]
                summed += where(above, units[at + 2], 0)
            store(target, code * STRIP + lane, summed)
        units = units + 3 * count


@kernel
def levels(step: Step, slots: Pointer, rows: int, weights: Pointer) -> None:
    """Bisection, with all the rows in step so that their loads overlap."""
    source, _, target, end = operands(step, slots)
    keys, padded = weights + step.weight, (rows + lanes(slots) - 1) // lanes(slots) * lanes(slots)
    places = indices()
    for unit in range(0, end, STRIP):
        values, left = source + unit, step.inputs
        for row in range(padded):
            places[row] = 0
        while left > 1:
            half = left // 2
            for row in range(padded):
                places[row] += half * (keys[places[row] + half] <= values[row])
            left -= half
        for row in range(padded):
            target[unit + row] = (places[row] + 1) * (keys[places[row]] == values[row])


@kernel
def pooled(step: Step, slots: Pointer, rows: int, weights: Pointer) -> None:
    codes, _, target, _ = operands(step, slots)
    width, size, table = step.width, step.size, weights + step.weight
    padded, stride = (
        (rows + lanes(slots) - 1) // lanes(slots) * lanes(slots),
        0 if step.code else size,
    )
    if width == 1 and stride:
        for row in range(padded):
            target[row] = 0
        for code in range(step.inputs):
            own, leaves = codes + code * STRIP, table + code * size
            for row in range(padded):
                target[row] += leaves[_table_row(own[row], size)]
        return
    sums = registers(slots)
    for row in range(padded):
        for first in range(0, width, lanes(slots)):
            summed, known = spread(slots, 0), 0
            for code in range(step.inputs):
                level = _table_row(codes[code * STRIP + row], size)
                summed += load_some(table, (code * stride + level) * width + first, width - first)
                known += level > 0
            store(sums, 0, summed if stride else summed * (1 / math.sqrt(max(known, 1))))
            for unit in range(first, min(width, first + lanes(slots))):
                target[unit * STRIP + row] = sums[unit - first]


@inlined
def _basis(waves: int, x: Value, basis: Pointer) -> tuple[Value, Value]:
    first, second = spread(basis, basis[0]), spread(basis, basis[1])
    return wave(x, first, second) if waves else ramp(x, first, second)


@inlined
def _four(slots: Pointer, at: int) -> tuple[Value, Value, Value, Value]:
    first = slots + at
    return load(first, 0), load(first, STRIP), load(first, 2 * STRIP), load(first, 3 * STRIP)


@inlined
def _mixed(deltas: tuple[Value, Value, Value, Value], mix: Pointer) -> Value:
    return deltas[0] * mix[0] + deltas[1] * mix[1] + deltas[2] * mix[2] + deltas[3] * mix[3]


@kernel
def curves(step: Step, slots: Pointer, rows: int, weights: Pointer) -> None:
    source, _, target, _ = operands(step, slots)
    functions, waves = step.inputs, step.code
    for number in range(step.width):
        basis = weights + (step.bias + number * functions * 2)
        mixes = weights + (step.weight + number * functions * 4)
        for lane in range(0, rows, lanes(slots)):
            x = load(source, number * STRIP + lane)
            a = b = c = d = spread(slots, 0)
            for function in range(functions):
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
            x, delta = (
                load(numbers, number * STRIP + lane),
                _four(deltas, 4 * number * STRIP + lane),
            )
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
        for function in range(number * functions, (number + 1) * functions):
            basis, mix = task.bias + 2 * function, task.weight + 4 * function
            a = b = c = d = frequency = phase = spread(slots, 0)
            for row in range(0, rows, lanes(slots)):
                at = row // STRIP * stride + row % STRIP
                x, delta = (
                    load(numbers, number * STRIP + at),
                    _four(deltas, 4 * number * STRIP + at),
                )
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
