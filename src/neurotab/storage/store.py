"""The encoded rows of a fit. This store holds them in memory, and `DiskStore` in a file."""

from collections.abc import Iterable, Iterator

import numpy as np

from neurotab.engine.matrices import Matrix
from neurotab.network.nodes import Array

TAKEN_VALUES = 1 << 21  # copied out of the matrix at a time


class Shuffler:
    """Endless epochs of `rows`, each in a new order."""

    def __init__(self, rows: Array, random: np.random.Generator) -> None:
        self._rows, self._random = rows, random

    def next(self) -> Array:
        """The next rows to train on: an epoch, or part of one."""
        return self._random.permutation(self._rows)

    def release_earlier(self) -> None:
        """Call when all but the latest rows have been trained on."""


class RowStore:
    """The engine reads `matrix` itself. All else asks the store which rows are cheap to read."""

    chunk_rows: int | None = None  # of the arrays with a value for each row, worked on at a time
    statistics_rows: int | None = None  # the most that statistics of the columns may be taken from

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.dtype = matrix, matrix.dtype

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def nearby(self, rows: Array, least: int) -> Array:
        """What to take a sample of `least` from: a fair share of `rows`, or all."""
        return rows

    def sample(self, rows: Array, most: int) -> Array:
        """Up to `most` of `rows`, evenly spaced."""
        rows = self.nearby(rows, most - most // 10)
        return rows[:: len(rows) // most + 1]

    def scan(self) -> Iterator[slice]:
        """Consecutive slices for one pass over the matrix."""
        return chunk_slices(len(self), None)

    def take(self, rows: Array) -> Iterator[Matrix]:
        """`matrix[rows]` in chunks, of which there is at least one. `rows` must not fall."""
        size = max(4096, TAKEN_VALUES // self.matrix.shape[1])
        return (self.matrix[rows[chunk]] for chunk in chunk_slices(len(rows), size))

    def beside(self, chunks: Iterable[Array]) -> Array:
        """More values for each row, one chunk below the other, kept where the rows are."""
        first, *others = chunks
        return np.concatenate([first, *others]) if others else first

    def shuffler(self, rows: Array, random: np.random.Generator) -> Shuffler:
        return Shuffler(rows, random)

    def release(self, first: int = 0, last: int | None = None) -> None:
        """These rows will not be read again soon."""


def chunk_slices(count: int, size: int | None) -> Iterator[slice]:
    """At least one. Without a `size`, exactly one."""
    size = size or max(count, 1)
    return (slice(start, start + size) for start in range(0, max(count, 1), size))
