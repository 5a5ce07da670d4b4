"""Shuffling rows that are on disk, so that the file is read in long runs."""

from collections import deque

import numpy as np

from neurotab.engine.data import Matrix
from neurotab.network.nodes import Array
from neurotab.training.disk import fetch, release

BLOCK_BYTES = 1 << 17  # of neighbouring rows, which are read together
WINDOW_BLOCKS = 512  # whose rows are mixed with each other
FEWEST_WINDOWS = 8  # in an epoch, so that a short table has small blocks


class Windows:
    """Endless epochs of `rows`, a window at a time.

    The file is cut into `WINDOW_BLOCKS` stretches, and a window takes one random block from each.
    So even in a sorted file, every window is a fair sample of the whole.
    """

    def __init__(self, matrix: Matrix, rows: Array, random: np.random.Generator) -> None:
        self._matrix, self._rows, self._random = matrix, rows, random
        most = len(rows) // (WINDOW_BLOCKS * FEWEST_WINDOWS)
        block = max(1, min(BLOCK_BYTES // matrix.strides[0], most))
        self._per_epoch = -(-len(rows) // (block * WINDOW_BLOCKS))
        blocks = self._per_epoch * WINDOW_BLOCKS
        self._edges = np.arange(blocks + 1) * len(rows) // blocks  # positions in `rows`
        self._planned: deque[Array] = deque()
        self._in_use: list[list[Array]] = []
        self._coming = self._fetch_next()

    def _fetch_next(self) -> list[Array]:
        if not self._planned:
            blocks = np.arange(len(self._edges) - 1).reshape(WINDOW_BLOCKS, self._per_epoch)
            self._planned.extend(self._random.permuted(blocks, axis=1).T)
        chosen = self._planned.popleft()
        ends = zip(self._edges[chosen].tolist(), self._edges[chosen + 1].tolist(), strict=True)
        window = [self._rows[start:stop] for start, stop in ends if start < stop]
        self._wait = fetch(self._matrix, [(block[0], block[-1]) for block in window])
        return window

    def next(self) -> Array:
        """A window's rows, shuffled. The one after it is read in the meantime."""
        self._wait()
        self._in_use.append(self._coming)
        self._coming = self._fetch_next()
        return self._random.permutation(np.concatenate([self._rows[:0], *self._in_use[-1]]))

    def release_earlier(self) -> None:
        """Call when every window but the latest has been trained on."""
        while len(self._in_use) > 1:
            for block in self._in_use.pop(0):
                release(self._matrix, block[0], block[-1])
