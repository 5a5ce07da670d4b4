"""Matrix products on register tiles, and transposes."""

from collections.abc import Callable
from typing import NamedTuple

from neurotab.engine.cpu.memory import (
    Strided,
    indices,
    load,
    load_some,
    on_stack,
    registers,
    store,
    store_some,
    transpose_registers,
)
from neurotab.engine.cpu.prefetch import no_queue, prefetch, take
from neurotab.engine.cpu.tiles.bfloat16 import can_pair, multiply_add
from neurotab.engine.cpu.vectors import REGISTERS, Pointer, inlined, kernel, lanes, spread
from neurotab.engine.steps import Finish
from neurotab.network.activations import relu

WIDEST = 4 if REGISTERS == 32 else 3  # vectors in a row of a tile
TALLEST = 8  # rows of a tile, each with an address to keep
SUMS = 4 * WIDEST  # vectors in a tile
DEPTH = 128  # of a block of B that stays in the first-level cache

# What C starts from.
ZERO, ITSELF, BIAS = 0, 1, 2

Left = tuple[Pointer, int, int]  # A[i, k] lies at pointer + i·row stride + k·depth stride
Sizes = tuple[int, int, int]  # rows, columns, depth


class Extras(NamedTuple):
    """What a product does besides multiplying."""

    start: int
    bias: Pointer  # one for each row of C
    finish: int
    slopes: Pointer  # laid out as C is
    queue: Pointer  # data rows to fetch meanwhile


@inlined
def just(start: int, pointer: Pointer) -> Extras:
    """Any `pointer` will do, for its precision."""
    return Extras(start, pointer, Finish.none.value, pointer, no_queue())


@inlined
def _column(tile: tuple[int, int, bool], operands: Pointer) -> None:
    """A column of whole tiles of C. `tile` is constant, so a tile's sums stay in registers."""
    (height, vectors, paired), (a, b, c, (rows, columns, depth), extras) = tile, operands[0]
    start, bias, finish, slopes, queue = extras
    size, last, sums = lanes(bias), vectors - 1, registers(bias)
    for top in range(0, rows, height):
        left, out = a[0] + top * a[1], c[0] + top * c[1]
        lines, count = take(queue, depth)
        if start == ITSELF:
            for i in range(height):
                for j in range(vectors):
                    some = size if j < last else columns - j * size
                    store(sums, (i * vectors + j) * size, load_some(out, i * c[1] + j * size, some))
        else:
            for i in range(height):
                for j in range(vectors):
                    store(sums, (i * vectors + j) * size, bias[top + i] if start == BIAS else 0)
        for k in range(depth):
            if k < count:
                prefetch(lines[k])
            for i in range(height):
                factor = spread(bias, left[i * a[1] + k * a[2]])
                for j in range(vectors):
                    at, right = (i * vectors + j) * size, load(b[0], k * b[1] + j * size)
                    store(sums, at, multiply_add(paired, load(sums, at), factor, right))
        if finish == Finish.relu:
            for at in range(height * vectors):
                store(sums, at * size, relu(load(sums, at * size))[0])
        elif finish != Finish.none:
            for i in range(height):
                for j in range(vectors):
                    at, slope = (i * vectors + j) * size, load(slopes, (top + i) * c[1] + j * size)
                    slope = relu(slope)[1] if finish == Finish.relu_slope else slope
                    store(sums, at, slope * load(sums, at))
        for i in range(height):
            for j in range(vectors):
                some = size if j < last else columns - j * size
                store_some(out, i * c[1] + j * size, load(sums, (i * vectors + j) * size), some)


def _columns(vectors: int, paired: bool) -> Callable[..., None]:
    """Columns of this many vectors, with tiles of each height that fits in the registers."""
    tallest = min(TALLEST, SUMS // vectors)

    def column(height: int, operands: Pointer) -> None:
        if height == 1:
            _column((1, vectors, paired), operands)
        elif height == 2:
            _column((2, vectors, paired), operands)
        elif height == 3:
            _column((3, vectors, paired), operands)
        elif height == 4 or tallest == 4:
            _column((4, vectors, paired), operands)
        elif height == 5 or tallest == 5:
            _column((5, vectors, paired), operands)
        elif height == 6 or tallest == 6:
            _column((6, vectors, paired), operands)
        elif height == 7:
            _column((7, vectors, paired), operands)
        else:
            _column((8, vectors, paired), operands)

    return kernel(column)


@inlined
def panels(columns: int, size: int) -> int:
    """How many tiles cover `columns`, with `size` lanes in a vector."""
    return (columns + WIDEST * size - 1) // (WIDEST * size)


@inlined
def panel(columns: int, size: int, index: int) -> tuple[int, int, int]:
    """A tile's first column, its columns, and those in whole vectors. Narrow tiles are slow, so
    the vectors are shared out evenly.
    """
    vectors, count = (columns + size - 1) // size, panels(columns, size)
    if count == 1:
        return 0, columns, vectors * size
    first, end = vectors * index // count * size, vectors * (index + 1) // count * size
    return first, min(end, columns) - first, end - first


def _product(paired: bool) -> Callable[..., None]:
    columns_of = [_columns(vectors, paired) for vectors in range(1, WIDEST + 1)]
    one, two, three, four = *columns_of[:3], columns_of[-1]

    def product(a: Left, b: Strided, c: Strided, sizes: Sizes, extras: Extras) -> None:
        (rows, columns, depth), size = sizes, lanes(c[0])
        for k in range(0, depth, DEPTH):
            start = ITSELF if k else extras.start
            finish = extras.finish if k + DEPTH >= depth else Finish.none.value
            for index in range(panels(columns, size)):
                j, wide, padded = panel(columns, size, index)
                # Low tiles are slow, so the rows are shared out evenly: some tiles get one more.
                tiles = (rows - 1) // min(TALLEST, SUMS * size // padded) + 1
                height, top = (rows - 1) // tiles + 1, 0
                count = (rows - tiles * (height - 1)) * height
                while count:
                    left = (a[0] + (top * a[1] + k * a[2]), a[1], a[2])
                    right, at = (b[0] + (k * b[1] + j), b[1]), top * c[1] + j
                    own = Extras(start, extras.bias + top, finish, extras.slopes + at, extras.queue)
                    part = (count, wide, min(DEPTH, depth - k))
                    operands = on_stack((left, right, (c[0] + at, c[1]), part, own))
                    if wide > 3 * size:
                        four(height, operands)
                    elif wide > 2 * size:
                        three(height, operands)
                    elif wide > size:
                        two(height, operands)
                    else:
                        one(height, operands)
                    height, top, count = height - 1, top + count, rows - top - count

    return kernel(product)


_exact, _paired = _product(paired=False), _product(paired=True)


@inlined
def product(a: Left, b: Strided, c: Strided, sizes: Sizes, extras: Extras, paired: bool) -> None:
    """C (rows, columns) = start + A (rows, depth) @ B (depth, columns), and then the finish.

    If `paired`, A and B hold pairs of bfloat16 along the depth. B is read in whole vectors, so up
    to one vector past its last column must be readable.
    """
    if can_pair(c[0]) and paired:
        _paired(a, b, c, (sizes[0], sizes[1], (sizes[2] + 1) >> 1), extras)
    else:
        _exact(a, b, c, sizes, extras)


@kernel
def transpose_band(source: Pointer, starts: Pointer, columns: int, target: Strided) -> None:
    """Lane i of target row j = source[starts[i] + j], for one vector's worth of source rows."""
    size = lanes(source)
    square = registers(source)
    whole = columns - columns % size if columns % size <= size // 4 else columns
    for left in range(0, columns - size + 1, size):
        for i in range(size):
            store(square, i * size, load(source, starts[i] + left))
        transpose_registers(square)
        for j in range(size):
            store(target[0], (left + j) * target[1], load(square, j * size))
    left = columns - columns % size
    if left < whole:
        for i in range(size):
            store(square, i * size, load_some(source, starts[i] + left, columns - left))
        transpose_registers(square)
        for j in range(size):
            if left + j < columns:
                store(target[0], (left + j) * target[1], load(square, j * size))
    for j in range(whole, columns):  # a few columns are quicker one value at a time
        for i in range(size):
            target[0][j * target[1] + i] = source[starts[i] + j]


@kernel
def transpose(source: Strided, target: Strided, rows: int, columns: int) -> None:
    """Target rows are written in whole vectors, padded with copies of their last value."""
    size = lanes(source[0])
    starts = indices()
    for top in range(0, rows, size):
        for i in range(size):
            starts[i] = min(top + i, rows - 1) * source[1]
        transpose_band(source[0], starts, columns, (target[0] + top, target[1]))
