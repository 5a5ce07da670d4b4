"""Dense layers on dense or sparse rows: forward, backward and the weights' gradient."""

from neurotab.engine.cpu.data import Strip
from neurotab.engine.cpu.memory import load, load_some, store, store_some
from neurotab.engine.cpu.products import BIAS, ITSELF, ZERO, product, transpose
from neurotab.engine.cpu.units import Step, operands
from neurotab.engine.cpu.vectors import Pointer, inlined, kernel, lanes, spread, total
from neurotab.engine.steps import NONE, STRIP


@inlined
def _padded(rows: int, slots: Pointer) -> int:
    size: int = lanes(slots)
    return (rows + size - 1) // size * size


@kernel
def dense(step: Step, slots: Pointer, rows: int, weights: Pointer, backward: bool) -> None:
    """Forward and backward differ only in which way the weights are read."""
    source, _, target, _ = operands(step, slots)
    if backward:
        units, depth, strides = step.inputs, step.width, (step.width, 1)
        start = ITSELF if step.add else ZERO
    else:
        units, depth, strides = step.width, step.inputs, (1, step.width)
        start = ZERO if step.bias == NONE else BIAS
    left, bias = (weights + step.weight, strides[0], strides[1]), weights + step.bias
    product(left, (source, STRIP), (target, STRIP), units, _padded(rows, slots), depth, start, bias)


@kernel
def transpose_deltas(step: Step, slots: Pointer, rows: int) -> None:
    source, _, target, _ = operands(step, slots)
    for unit in range(0, step.width, STRIP):
        block, count = unit * STRIP, min(STRIP, step.width - unit)
        transpose((source + block, STRIP), (target + block, STRIP), count, rows)


@kernel
def dense_gradient(
    task: Step, slots: Pointer, stride: int, rows: int, gradient: Pointer, start: int
) -> None:
    """∂L/∂W[k, u] = Σ over rows of x[k]·δ[u], over all strips, `stride` apart."""
    inputs, deltas, _, _ = operands(task, slots)
    for unit in range(0, task.width, STRIP):
        out, count = (gradient + unit, task.width), min(STRIP, task.width - unit)
        for row in range(0, rows, STRIP):
            at, depth = row // STRIP * stride, min(STRIP, rows - row)
            left, right = (inputs + at, STRIP, 1), (deltas + (at + unit * STRIP), STRIP)
            product(left, right, out, task.inputs, count, depth, ITSELF if row else start, slots)


@kernel
def dot_gradient(task: Step, slots: Pointer, stride: int, rows: int, gradient: Pointer) -> None:
    inputs, deltas, _, _ = operands(task, slots)
    for index in range(task.inputs):
        for unit in range(task.width):
            x, delta = inputs + (index + unit * task.code) * STRIP, deltas + unit * STRIP
            summed = spread(slots, 0)
            for row in range(0, rows, lanes(slots)):
                at = row // STRIP * stride + row % STRIP
                summed += load(x, at) * load(delta, at)
            gradient[index * task.width + unit] += total(summed)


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


@kernel
def sparse_gradient(task: Step, slots: Pointer, strip: Strip, gradient: Pointer) -> None:
    _, deltas, _, _ = operands(task, slots)
    data, width = strip.data, task.width
    for row in range(strip.rows):
        for entry in range(
            data.row_starts[strip.order[row]], data.row_starts[strip.order[row] + 1]
        ):
            x = spread(slots, data.rows[0][entry])
            out = gradient + data.entry_columns[entry] * width
            for unit in range(0, width, lanes(slots)):
                delta = load(deltas, (unit // STRIP * STRIP + row) * STRIP + unit % STRIP)
                store_some(out, unit, load_some(out, unit, width - unit) + x * delta, width - unit)
