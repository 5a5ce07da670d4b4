"""The order of the rows in a file: dealt like cards, so that any long run is a fair sample.

Row i goes to hand i mod `HANDS`, and the hands lie one after another. This takes a single pass, and
makes a table that was sorted as good to read in blocks as one that was shuffled.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from neurotab.engine.matrices import Matrix
from neurotab.network.nodes import Array
from neurotab.storage.disk import on_disk

HANDS = 1021  # a prime, so that it is in step with no cycle in the table
FEWEST_HANDS = 8  # in a sample
DEALT_BYTES = 1 << 26  # gathered before writing, so that the writes are long


def dealt_order(count: int) -> Array:
    """For each place in the file, the row's number in the table."""
    dtype = np.min_scalar_type(count)
    hands = range(min(HANDS, count))
    return np.concatenate([np.arange(hand, count, HANDS).astype(dtype) for hand in hands])


def deal(parts: Iterable[Array], count: int) -> Iterator[tuple[int, Array]]:
    """Runs of rows, each with its place in the file. The parts have `count` rows in all."""
    sizes = (count - np.arange(HANDS) + HANDS - 1) // HANDS
    places, seen = (np.cumsum(sizes) - sizes).tolist(), 0
    for rows in _gathered(parts):
        for first in range(min(HANDS, len(rows))):
            hand, run = (seen + first) % HANDS, rows[first::HANDS]
            yield places[hand], run
            places[hand] += len(run)
        seen += len(rows)


def _gathered(parts: Iterable[Array]) -> Iterator[Array]:
    waiting: list[Array] = []
    for part in parts:
        waiting.append(part)
        if sum(rows.nbytes for rows in waiting) >= DEALT_BYTES:
            rows, waiting = np.concatenate(waiting), []
            yield rows
    if waiting:
        yield np.concatenate(waiting)


def nearby(matrix: Matrix, rows: Array, least: int) -> Array:
    """What to take a sample of `least` from: all the `rows`, or on disk those of a few hands."""
    if not on_disk(matrix) or not len(rows) or rows[0] > len(matrix) // HANDS:
        return rows  # the last case is a validation table, which is not dealt
    hands = max(FEWEST_HANDS, -(-least * HANDS // len(rows)))
    return rows[: len(rows) * hands // HANDS]


def thinned(matrix: Matrix, rows: Array, most: int) -> Array:
    """Up to `most` of `rows`, evenly spaced."""
    rows = nearby(matrix, rows, most - most // 10)
    return rows[:: len(rows) // most + 1]
