"""Dense layers on dense or sparse rows: the forward and backward passes."""

from neurotab.engine.cpu.memory import load, registers, store
from neurotab.engine.cpu.strips import Strip
from neurotab.engine.cpu.tiles.bfloat16 import can_pair, pair_along, pair_down
from neurotab.engine.cpu.tiles.products import BIAS, ITSELF, ZERO, Extras, just, product, transpose
from neurotab.engine.cpu.units import Step, operands
from neurotab.engine.cpu.vectors import Pointer, inlined, kernel, lane_numbers, lanes, spread
from neurotab.engine.steps import NONE, STRIP, Finish, Op, copy_stride
from neurotab.network.activations import relu
from neurotab.network.primitives import where

inlined(copy_stride)


@kernel
def dense(step: Step, slots: Pointer, strip: Strip, weights: Pointer, paired: bool) -> None:
    """Forward and backward differ only in which way the weights are read."""
    source, slopes, target, _ = operands(step, slots)
    size, rows = lanes(slots), strip.rows
    if step.op == Op.DENSE_BACK:
        units, depth, start = step.inputs, step.width, ITSELF if step.add else ZERO
        left = (weights + step.weight, step.width, 1)
        if paired:
            left = (strip.pairs + step.backward_copy, copy_stride((step.width + 1) >> 1), 1)
    else:
        units, depth, start = step.width, step.inputs, ZERO if step.bias == NONE else BIAS
        left = (weights + step.weight, 1, step.width)
        if paired:
            left = (strip.pairs + step.forward_copy, 1, copy_stride(step.width))
        elif 0 < rows % size <= size // 4 and units >= size:
            _few_rows(step, slots + (rows - rows % size), rows % size, weights)
            rows -= rows % size
    extras = Extras(start, weights + step.bias, step.code, slopes, strip.queue)
    padded = (rows + size - 1) // size * size
    product(left, (source, STRIP), (target, STRIP), (units, padded, depth), extras, paired)


@kernel
def pair_slots(step: Step, slots: Pointer, rows: int) -> None:
    padded = (rows + lanes(slots) - 1) // lanes(slots) * lanes(slots)
    if can_pair(slots) and padded == STRIP:  # as a constant, so that the inner loops unroll
        _pair_slots(step, slots, STRIP)
    elif can_pair(slots):
        _pair_slots(step, slots, padded)


@inlined
def _pair_slots(step: Step, slots: Pointer, rows: int) -> None:
    source, _, target, _ = operands(step, slots)
    if step.op == Op.PAIR_UNITS:
        pair_down((source, STRIP), (target, STRIP), step.width, rows)
    else:
        pair_along((source, STRIP), (target, STRIP // 2), step.width, rows)


@kernel
def pair_weights(step: Step, weights: Pointer, pairs: Pointer) -> None:
    """Bring the copies that a step or a task names up to date."""
    inputs, width, matrix = step.inputs, step.width, (weights + step.weight, step.width)
    if can_pair(weights) and step.forward_copy != NONE:
        pair_down(matrix, (pairs + step.forward_copy, copy_stride(width)), inputs, width)
    if can_pair(weights) and step.backward_copy != NONE:
        stride = copy_stride((width + 1) >> 1)
        pair_along(matrix, (pairs + step.backward_copy, stride), inputs, width)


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
        product((source, 1, STRIP), right, (sums, most), sizes, just(start, slots), False)
        for unit in range(count):
            net = spread(slots, sums[unit])
            for row in range(1, rows):
                net = where(lane_numbers(slots) < row, net, sums[row * most + unit])
            store(target, (first + unit) * STRIP, relu(net)[0] if step.code == Finish.relu else net)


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
