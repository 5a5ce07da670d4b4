"""Matrix products on register tiles, and transposes."""

from collections.abc import Callable

from neurotab.engine.cpu.memory import (
    indices,
    load,
    load_some,
    registers,
    store,
    store_some,
    transpose_registers,
)
from neurotab.engine.cpu.prefetch import prefetch, take
from neurotab.engine.cpu.vectors import REGISTERS, Pointer, inlined, kernel, lanes, spread

WIDEST = 4 if REGISTERS == 32 else 3  # vectors in a row of a tile
DEPTH = 128  # of a block of B that stays in the first-level cache

# What C starts from.
ZERO, ITSELF, BIAS = 0, 1, 2

Left = tuple[Pointer, int, int]  # A[i, k] lies at pointer + i·row stride + k·depth stride
Strided = tuple[Pointer, int]  # B[k, j] or C[i, j] lies at pointer + row·stride + j
Sizes = tuple[int, int, int]  # rows, columns, depth


def _tiles(height: int, vectors: int) -> Callable[..., None]:
    """A column of tiles of C. Both sizes are constants, so a tile's sums stay in registers."""

    def column(
        a: Left, b: Strided, c: Strided, sizes: Sizes, start: int, bias: Pointer, queue: Pointer
    ) -> None:
        rows, columns, depth = sizes
        size, last = lanes(bias), vectors - 1
        sums = registers(bias)
        for top in range(0, rows, height):
            lines, count = take(queue, depth)
            # A tile at the edge repeats its last row, so it stores the same values twice.
            for i in range(height):
                row = min(top + i, rows - 1)
                for j in range(vectors):
                    store(sums, (i * vectors + j) * size, bias[row] if start == BIAS else 0)
            if start == ITSELF:
                for i in range(height):
                    at = min(top + i, rows - 1) * c[1]
                    for j in range(last):
                        store(sums, (i * vectors + j) * size, load(c[0], at + j * size))
                    edge = load_some(c[0], at + last * size, columns - last * size)
                    store(sums, (i * vectors + last) * size, edge)
            for k in range(depth):
                if k < count:
                    prefetch(lines[k])
                for i in range(height):
                    factor = spread(bias, a[0][min(top + i, rows - 1) * a[1] + k * a[2]])
                    for j in range(vectors):
                        at = (i * vectors + j) * size
                        store(sums, at, load(sums, at) + factor * load(b[0], k * b[1] + j * size))
            for i in range(height):
                at = min(top + i, rows - 1) * c[1]
                for j in range(last):
                    store(c[0], at + j * size, load(sums, (i * vectors + j) * size))
                edge = load(sums, (i * vectors + last) * size)
                store_some(c[0], at + last * size, edge, columns - last * size)

    return kernel(column)


_8x1, _8x2, _4x2, _4x3, _4x4 = _tiles(8, 1), _tiles(8, 2), _tiles(4, 2), _tiles(4, 3), _tiles(4, 4)
_1x1, _1x2, _1x3, _1x4 = (_tiles(1, vectors) for vectors in (1, 2, 3, 4))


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


@kernel
def product(
    a: Left, b: Strided, c: Strided, sizes: Sizes, start: int, bias: Pointer, queue: Pointer
) -> None:
    """C (rows, columns) = start + A (rows, depth) @ B (depth, columns).

    B is read in whole vectors, so up to one vector past its last column must be readable.
    Meanwhile the data rows in `queue` are fetched.
    """
    (rows, columns, depth), size = sizes, lanes(bias)
    for k in range(0, depth, DEPTH):
        left, deep = (a[0] + k * a[2], a[1], a[2]), min(DEPTH, depth - k)
        for index in range(panels(columns, size)):
            j, wide, _ = panel(columns, size, index)
            right, out = (b[0] + (k * b[1] + j), b[1]), (c[0] + j, c[1])
            arguments = (left, right, out, (rows, wide, deep), start, bias, queue)
            if WIDEST == 4 and wide > 3 * size:
                _4x4(*arguments) if rows > 1 else _1x4(*arguments)
            elif wide > 2 * size:
                _4x3(*arguments) if rows > 1 else _1x3(*arguments)
            elif REGISTERS == 32 and wide > size and (rows % 8 == 0 or rows > 32):
                _8x2(*arguments)
            elif wide > size:
                _4x2(*arguments) if rows > 1 else _1x2(*arguments)
            else:
                _8x1(*arguments) if rows > 1 else _1x1(*arguments)
        start = ITSELF


@kernel
def transpose_band(source: Pointer, starts: Pointer, columns: int, target: Strided) -> None:
    """Lane i of target row j = source[starts[i] + j], for one vector's worth of source rows."""
    size = lanes(source)
    square = registers(source)
    whole = columns - columns % size if columns % size <= size // 4 else columns
    for left in range(0, whole, size):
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
