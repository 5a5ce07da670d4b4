"""Shuffling rows that are on disk, so that the file is read in long runs."""

from collections import deque
from itertools import pairwise

import numpy as np

from neurotab.engine.matrices import Matrix
from neurotab.network.nodes import Array
from neurotab.storage.disk import fetch, release

BLOCK_BYTES = 1 << 24  # of neighbouring rows, which are read together
WINDOW_BLOCKS = 8  # whose rows are mixed with each other
FEWEST_BLOCKS = 64  # in an epoch, so that a short table has small ones


class Windows:
    """Endless epochs of `rows`, which must not fall, a few random blocks at a time."""

    def __init__(self, matrix: Matrix, rows: Array, random: np.random.Generator) -> None:
        self._matrix, self._rows, self._random = matrix, rows, random
        size = max(1, min(BLOCK_BYTES, matrix.nbytes // FEWEST_BLOCKS))
        starts = -(-np.arange(0, matrix.nbytes, size) // matrix.strides[0])
        edges = np.unique(np.r_[np.searchsorted(rows, starts.astype(rows.dtype)), len(rows)])
        self._blocks = [rows[start:stop] for start, stop in pairwise(edges)]
        self._planned: deque[Array] = deque()
        self._in_use: list[list[Array]] = []
        self._coming = self._fetch_next()

    def _fetch_next(self) -> list[Array]:
        if not self._planned:
            order = self._random.permutation(len(self._blocks))
            self._planned.extend(np.array_split(order, -(-len(order) // WINDOW_BLOCKS)))
        window = [self._blocks[number] for number in sorted(self._planned.popleft())]
        self._wait = fetch(self._matrix, [(block[0], block[-1]) for block in window])
        return window

    def next(self) -> Array:
        """A window's rows, shuffled. The one after it is read in the meantime."""
        self._wait()
        self._in_use.append(self._coming)
        self._coming = self._fetch_next()
        return self._random.permutation(np.concatenate(self._in_use[-1]))

    def release_earlier(self) -> None:
        """Call when every window but the latest has been trained on."""
        while len(self._in_use) > 1:
            for block in self._in_use.pop(0):
                release(self._matrix, block[0], block[-1])
