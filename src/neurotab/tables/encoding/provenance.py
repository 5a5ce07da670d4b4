"""Finding the file that a frame came from, so that a model can keep how that file was read.

A frame has no place for a Reading that would survive dropping the target, splitting the rows or
conversion to pandas. Its values do survive, so `read_table` leaves a sketch of them here.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neurotab.tables.frames.cells import Cells, Moments, Text
from neurotab.tables.frames.table import Table
from neurotab.tables.parsing.spelling import Reading

_SKETCHED_COLUMNS = 8
_BITS_PER_VALUE = 16  # a value that the file did not have then passes about one time in 16
_SPREADER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class _Source:
    reading: Reading
    sketches: dict[str, NDArray[np.uint8]]  # by column: a Bloom filter of its values

    def agreement(self, table: Table, names: list[str]) -> float:
        """The share of the sketched columns that hold nothing but the file's values."""
        agree = [
            bool(np.unpackbits(sketch)[_bits(_keys(table.column(i)), 8 * len(sketch))].all())
            for i, name in enumerate(names)
            if (sketch := self.sketches.get(name)) is not None
        ]
        return sum(agree) / max(len(agree), 1)


_recent: deque[_Source] = deque(maxlen=16)


def remember(reading: Reading, table: Table) -> None:
    """Sketches the columns of the most varied values, which tell tables apart best."""
    names, sketches = table.names(), {}
    candidates = range(0, table.width, table.width // (8 * _SKETCHED_COLUMNS) + 1)
    variety = {i: len(np.unique(_keys(table.column(i))[:1000])) for i in candidates}
    for position in sorted(candidates, key=lambda i: -variety[i])[:_SKETCHED_COLUMNS]:
        keys = _keys(table.column(position))
        marks = np.zeros(_BITS_PER_VALUE * (len(keys) + 1024), bool)
        marks[_bits(keys, len(marks))] = True
        sketches[names[position]] = np.packbits(marks)
    _recent.appendleft(_Source(reading, sketches))


def recall(table: Table) -> Reading | None:
    """The reading of the file that had the table's values in most columns; the latest on a tie."""
    names = table.names()
    sources = [source for source in list(_recent) if set(names) <= set(source.reading.names)]
    shares = [source.agreement(table, names) for source in sources]
    return sources[int(np.argmax(shares))].reading if max(shares, default=0) > 0.5 else None


def _keys(cells: Cells) -> NDArray[np.uint64]:
    """64 bits for each value, the same whichever library holds it."""
    if isinstance(cells, Text):
        hashes = np.array([hash(label) for label in cells.labels], np.int64)
        return hashes[cells.counts() > 0].view(np.uint64)
    values = (cells.seconds if isinstance(cells, Moments) else cells).astype(np.float64)
    return values[~np.isnan(values)].view(np.uint64)


def _bits(keys: NDArray[np.uint64], size: int) -> NDArray[np.intp]:
    mixed = (keys ^ (keys >> np.uint64(32))) * _SPREADER
    return ((mixed >> np.uint64(24)) % np.uint64(size)).astype(np.intp)
