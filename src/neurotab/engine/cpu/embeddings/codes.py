"""Codes from thresholds and from keys."""

from neurotab.engine.cpu.embeddings.picking import pick
from neurotab.engine.cpu.memory import indices, load, store
from neurotab.engine.cpu.units import Step, operands
from neurotab.engine.cpu.vectors import Pointer, inlined, kernel, lanes, spread, wide
from neurotab.engine.steps import STRIP
from neurotab.network.primitives import Value, where


@inlined
def _code(source: Pointer, units: Pointer, count: int) -> Value:
    summed = spread(source, 0)
    for at in range(0, 3 * count, 3):
        above = load(source, int(units[at]) * STRIP) > units[at + 1]
        summed = where(above, summed + units[at + 2], summed)
    return summed


@kernel
def cuts(step: Step, slots: Pointer, rows: int, weights: Pointer) -> None:
    source, _, target, _ = operands(step, wide(slots))
    units, counts = weights + step.weight, weights + step.bias
    for code in range(step.width):
        count = int(counts[code])
        for lane in range(0, rows, lanes(source)):
            store(target, code * STRIP + lane, _code(source + lane, units, count))
        units = units + 3 * count


@kernel
def trees(step: Step, slots: Pointer, rows: int, weights: Pointer) -> None:
    """Hundreds of codes would not stay in the first-level cache, so each is used at once."""
    source, _, target, _ = operands(step, wide(slots))
    counts, size = weights + step.bias, step.size
    for lane in range(0, rows, lanes(source)):
        units, summed = weights + step.weight, spread(source, 0)
        for tree in range(step.width):
            count, leaves = int(counts[tree]), weights + (step.first + tree * size)
            summed += pick(leaves, _code(source + lane, units, count), size)
            units = units + 3 * count
        store(target, lane, summed)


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
