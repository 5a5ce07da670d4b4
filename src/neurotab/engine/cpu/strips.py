"""Moves rows from the data matrices into a strip's slots, and probes back out."""

from typing import NamedTuple

from neurotab.engine.cpu.memory import Strided, indices, pointer_to
from neurotab.engine.cpu.tiles.products import transpose_band
from neurotab.engine.cpu.units import Step, operands
from neurotab.engine.cpu.vectors import Pointer, inlined, kernel, lanes
from neurotab.engine.steps import STRIP
from neurotab.network.nodes import Array


class Matrices(NamedTuple):
    rows: Strided  # if sparse, the values of the entries
    side: Strided
    entry_columns: Pointer
    row_starts: Pointer


class Strip(NamedTuple):
    data: Matrices
    order: Pointer  # the numbers of this strip's rows
    rows: int
    result: Strided  # where the first of them goes
    queue: Pointer  # the next strip's rows, to prefetch
    pairs: Pointer  # the bfloat16 copies of weights


@inlined
def matrix(array: Array) -> Strided:
    return pointer_to(array), array.shape[1]


@kernel
def gather(step: Step, slots: Pointer, strip: Strip) -> None:
    """Lanes past the last row repeat it."""
    source, stride = strip.data.side if step.code else strip.data.rows
    target, starts = operands(step, slots)[2], indices()
    for top in range(0, strip.rows, lanes(slots)):
        for lane in range(lanes(slots)):
            starts[lane] = strip.order[min(top + lane, strip.rows - 1)] * stride
        transpose_band(source + step.offset, starts, step.width, (target + top, STRIP))


@kernel
def emit(step: Step, slots: Pointer, strip: Strip) -> None:
    source, (result, stride) = operands(step, slots)[0], strip.result
    for unit in range(step.width):
        for row in range(strip.rows):
            result[row * stride + step.offset + unit] = source[unit * STRIP + row]
