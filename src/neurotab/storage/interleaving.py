"""The order of the rows in a file, such that any long run is a fair sample.

Row i goes to lane i mod `STRIDE`, and the lanes lie one after another. This takes a single pass,
and makes a table that was sorted as good to read in blocks as one that was shuffled.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from neurotab.network.nodes import Array

STRIDE = 1021  # a prime, so that it is in step with no cycle in the table
BUFFER_BYTES = 1 << 26  # gathered before writing, so that the writes are long


def interleaved_order(count: int) -> Array:
    """For each place in the file, the row's number in the table."""
    dtype, lanes = np.min_scalar_type(count), range(min(STRIDE, count))
    return np.concatenate([np.arange(lane, count, STRIDE).astype(dtype) for lane in lanes])


def interleave(chunks: Iterable[Array], count: int) -> Iterator[tuple[int, Array]]:
    """Runs of rows, each with its place in the file. The chunks have `count` rows in all."""
    sizes = (count - np.arange(STRIDE) + STRIDE - 1) // STRIDE
    places, seen = (np.cumsum(sizes) - sizes).tolist(), 0
    for rows in _buffered(chunks):
        for first in range(min(STRIDE, len(rows))):
            lane, run = (seen + first) % STRIDE, rows[first::STRIDE]
            yield places[lane], run
            places[lane] += len(run)
        seen += len(rows)


def _buffered(chunks: Iterable[Array]) -> Iterator[Array]:
    waiting: list[Array] = []
    for chunk in chunks:
        waiting.append(chunk)
        if sum(rows.nbytes for rows in waiting) >= BUFFER_BYTES:
            rows, waiting = np.concatenate(waiting), []
            yield rows
    if waiting:
        yield np.concatenate(waiting)
