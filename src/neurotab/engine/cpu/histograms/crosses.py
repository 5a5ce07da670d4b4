"""How well the cells of two columns of codes predict a residual."""

from collections.abc import Callable

import numpy as np
from numba import types

from neurotab.engine.cpu.compiler import array, compiled
from neurotab.engine.cpu.memory import pointer_to
from neurotab.network.nodes import Array

CELL_BITS = 18  # more cells than this many are hashed
PRIOR_ROWS = 8.0  # a cell's mean is pulled towards 0 as if by this many rows


def judge() -> Callable[..., None]:
    given = array(np.int32, 2), array(np.int64), array(np.int64, 2), array(np.int64)
    real = array(np.float32, 2, False), array(np.float32, 1, False), array(np.int32, 1, False)
    signature = types.void(*given, array(np.float32, 2), array(np.float64, 2, False), *real)
    return compiled(predict_by_cells, signature, "cross")


def predict_by_cells(
    codes: Array,  # (columns, rows)
    sizes: Array,
    pairs: Array,  # (pairs, 2) of columns
    ends: Array,  # of the blocks of rows
    residuals: Array,  # (2, rows): each times its row's weight, and the weights
    moments: Array,  # (pairs, 3): Σ mean·residual, Σ of its square, and Σ mean²
    table: Array,  # (2^CELL_BITS, 2) zeros, which it leaves as zeros
    means: Array,  # (rows,): those of the last pair
    cells: Array,  # (rows,) of working space
) -> None:
    """A row is predicted by the mean residual of its cell in the blocks before its own."""
    rows, sums, cell, mean = len(means), pointer_to(table), pointer_to(cells), pointer_to(means)
    residual, weight = pointer_to(residuals), pointer_to(residuals) + rows
    for pair in range(len(pairs)):
        a, b = pointer_to(codes) + pairs[pair, 0] * rows, pointer_to(codes) + pairs[pair, 1] * rows
        size = sizes[pairs[pair, 1]]
        hashed = sizes[pairs[pair, 0]] * size > 1 << CELL_BITS
        for row in range(rows):
            key = a[row] * size + b[row]
            cell[row] = 2 * ((key * 0x9E3779B1 & 0xFFFFFFFF) >> (32 - CELL_BITS) if hashed else key)
        agreement = square = spread = 0.0
        for block in range(len(ends)):
            start = ends[block - 1] if block else 0
            for row in range(start, ends[block]):
                guess = mean[row] = sums[cell[row]] / (sums[cell[row] + 1] + np.float32(PRIOR_ROWS))
                product = guess * residual[row]
                agreement, square = agreement + product, square + product * product
                spread += guess * guess * weight[row]
            for row in range(start, ends[block]):
                sums[cell[row]] += residual[row]
                sums[cell[row] + 1] += weight[row]
        moments[pair, 0], moments[pair, 1], moments[pair, 2] = agreement, square, spread
        for row in range(rows):
            sums[cell[row]] = sums[cell[row] + 1] = 0
