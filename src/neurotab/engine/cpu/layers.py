"""Dense layers on dense or sparse rows: the forward and backward passes."""

from neurotab.engine.cpu.memory import load, registers, store
from neurotab.engine.cpu.prefetch import no_queue
from neurotab.engine.cpu.products import BIAS, ITSELF, ZERO, product, transpose
from neurotab.engine.cpu.strips import Strip
from neurotab.engine.cpu.units import Step, operands
from neurotab.engine.cpu.vectors import Pointer, inlined, kernel, lane_numbers, lanes, spread
from neurotab.engine.steps import NONE, STRIP
from neurotab.network.primitives import where


@kernel
def dense(step: Step, slots: Pointer, strip: Strip, weights: Pointer, backward: bool) -> None:
    """Forward and backward differ only in which way the weights are read."""
    source, _, target, _ = operands(step, slots)
    size, rows = lanes(slots), strip.rows
    if backward:
        units, depth, strides = step.inputs, step.width, (step.width, 1)
        start = ITSELF if step.add else ZERO
    else:
        units, depth, strides = step.width, step.inputs, (1, step.width)
        start = ZERO if step.bias == NONE else BIAS
        if 0 < rows % size <= size // 4 and units >= size:
            _few_rows(step, slots + (rows - rows % size), rows % size, weights)
            rows -= rows % size
    left, bias = (weights + step.weight, strides[0], strides[1]), weights + step.bias
    padded = (rows + size - 1) // size * size
    product(
        left, (source, STRIP), (target, STRIP), (units, padded, depth), start, bias, strip.queue
    )


@inlined
def _few_rows(step: Step, slots: Pointer, rows: int, weights: Pointer) -> None:
    """Too few rows to fill a vector, such as a single one, so vectors run along the units.

    The sums are taken in the same order, so a row's result does not depend on its place.
    """
    source, _, target, _ = operands(step, slots)
    sums, most = registers(slots), 4 * lanes(slots)
    for first in range(0, step.width, most):
        count, right = min(most, step.width - first), (weights + (step.weight + first), step.width)
        start, sizes = ZERO if step.bias == NONE else ITSELF, (rows, count, step.inputs)
        for row in range(rows if start == ITSELF else 0):
            for unit in range(0, count, lanes(slots)):
                store(sums, row * most + unit, load(weights, step.bias + first + unit))
        product((source, 1, STRIP), right, (sums, most), sizes, start, slots, no_queue())
        for unit in range(count):
            net = spread(slots, sums[unit])
            for row in range(1, rows):
                net = where(lane_numbers(slots) < row, net, sums[row * most + unit])
            store(target, (first + unit) * STRIP, net)


@kernel
def sparse_dense(step: Step, slots: Pointer, strip: Strip, weights: Pointer) -> None:
    """Each row sums the rows of W that it has entries for, and the sums are then transposed."""
    _, space, target, _ = operands(step, slots)
    data, width = strip.data, step.width
    for unit in range(0, width, STRIP):
        count = min(STRIP, width - unit)
        for row in range(strip.rows):
            first, last = data.row_starts[strip.order[row]], data.row_starts[strip.order[row] + 1]
            for lane in range(0, count, lanes(slots)):
                column = weights + (step.weight + unit + lane)
                summed = spread(slots, 0)
                if step.bias != NONE:
                    summed = load(weights, step.bias + unit + lane)
                for entry in range(first, last):
                    summed += data.rows[0][entry] * load(column, data.entry_columns[entry] * width)
                store(space, row * STRIP + lane, summed)
        transpose((space, STRIP), (target + unit * STRIP, STRIP), strip.rows, count)
