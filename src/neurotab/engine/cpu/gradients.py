"""A dense layer's gradient: ∂L/∂W[k, u] = Σ over rows of x[k]·δ[u].

The sum runs along the lanes, which a tile cannot do, so the deltas are first transposed into
panels as wide as a tile. A few units beyond the last whole vector would make a tile of mostly
padding: they stay as they are, and get dot products. Strips lie `stride` apart. In bfloat16 two
rows share a lane, so all is half as long.
"""

from neurotab.engine.cpu.memory import load, load_some, store, store_some
from neurotab.engine.cpu.strips import Strip
from neurotab.engine.cpu.tiles.bfloat16 import can_pair, multiply_add
from neurotab.engine.cpu.tiles.products import ITSELF, ZERO, just, panel, panels, product, transpose
from neurotab.engine.cpu.units import Step, operands
from neurotab.engine.cpu.vectors import Pointer, inlined, kernel, lanes, spread, total
from neurotab.engine.steps import STRIP


@inlined
def _tiled(step: Step, size: int) -> int:
    """How many units are transposed. With `code`, all."""
    width: int = step.width
    return width if step.code or 8 * (width % size) > 3 * size else width - width % size


@kernel
def transpose_deltas(step: Step, slots: Pointer, rows: int) -> None:
    source, _, target, _ = operands(step, slots)
    size, pitch, length = lanes(slots), STRIP >> step.paired, (rows + step.paired) >> step.paired
    tiled = _tiled(step, size)
    for index in range(panels(tiled, size)):
        first, count, padded = panel(tiled, size, index)
        transpose((source + first * pitch, pitch), (target + first * pitch, padded), count, length)
    for at in range(tiled * pitch, step.width * pitch, size):
        store(target, at, load(source, at))


@kernel
def dense_gradient(
    task: Step, slots: Pointer, stride: int, rows: int, gradient: Pointer, fresh: bool
) -> None:
    inputs, deltas, _, _ = operands(task, slots)
    size, width, paired = lanes(slots), task.width, can_pair(slots) and task.paired != 0
    tiled, pitch = _tiled(task, size), STRIP >> task.paired
    for index in range(panels(tiled, size)):
        first, count, padded = panel(tiled, size, index)
        for row in range(0, rows, STRIP):
            at, start = row // STRIP * stride, ZERO if fresh and not row else ITSELF
            left, right = (inputs + at, pitch, 1), (deltas + (at + first * pitch), padded)
            sizes = (task.inputs, count, min(STRIP, rows - row))
            product(left, right, (gradient + first, width), sizes, just(start, slots), paired)
    last = task.inputs - 1
    for top in range(0, task.inputs if tiled < width else 0, 4):
        chosen = (top, min(top + 1, last), min(top + 2, last), min(top + 3, last))
        for unit in range(tiled, width):
            a = b = c = d = spread(slots, 0)
            for row in range(0, rows, size << task.paired):
                at = row // STRIP * stride + (row % STRIP >> task.paired)
                x, delta = inputs + at, load(deltas, unit * pitch + at)
                a = multiply_add(paired, a, delta, load(x, chosen[0] * pitch))
                b = multiply_add(paired, b, delta, load(x, chosen[1] * pitch))
                c = multiply_add(paired, c, delta, load(x, chosen[2] * pitch))
                d = multiply_add(paired, d, delta, load(x, chosen[3] * pitch))
            sums = (total(a), total(b), total(c), total(d))
            for i in range(4):
                at = (top + i) * width + unit
                if top + i <= last:
                    gradient[at] = sums[i] if fresh else gradient[at] + sums[i]


@kernel
def unit_gradient(task: Step, slots: Pointer, stride: int, rows: int, gradient: Pointer) -> None:
    """Unit u's delta times input u, or with `code` times 1."""
    inputs, deltas, _, _ = operands(task, slots)
    for unit in range(task.width):
        summed = spread(slots, 0)
        for row in range(0, rows, lanes(slots)):
            at = unit * STRIP + row // STRIP * stride + row % STRIP
            summed += load(deltas, at) if task.code else load(deltas, at) * load(inputs, at)
        gradient[unit] += total(summed)


@kernel
def sparse_gradient(task: Step, slots: Pointer, strip: Strip, gradient: Pointer) -> None:
    _, deltas, _, _ = operands(task, slots)
    data, width, size = strip.data, task.width, lanes(slots)
    for index in range(panels(width, size)):
        first, count, padded = panel(width, size, index)
        for row in range(strip.rows):
            number, delta = strip.order[row], deltas + (first * STRIP + row * padded)
            for entry in range(data.row_starts[number], data.row_starts[number + 1]):
                x = spread(slots, data.rows[0][entry])
                out = gradient + (data.entry_columns[entry] * width + first)
                for unit in range(0, count, size):
                    summed = load_some(out, unit, count - unit) + x * load(delta, unit)
                    store_some(out, unit, summed, count - unit)
