"""The order in which training visits its rows."""

import numpy as np

from neurotab.engine.matrices import Matrix
from neurotab.network.nodes import Array
from neurotab.storage.blocks import Windows
from neurotab.storage.disk import on_disk


class Batches:
    """An endless stream of batches of `rows`.

    Shuffled epochs run into each other, so every batch is full. Unshuffled ones each end with
    the remainder. If `inputs`, the matrix that is read, is on disk, shuffling goes by blocks.
    """

    def __init__(
        self,
        rows: Array,
        size: int | None,
        random: np.random.Generator | None,
        inputs: Matrix = None,
    ) -> None:
        self.rows, self.size = rows, min(size or len(rows), len(rows))
        self.random = random if self.size < len(rows) else None
        per_epoch = len(rows) / self.size
        self.per_epoch = per_epoch if self.random else float(np.ceil(per_epoch))
        self._taken = 0
        self._waiting = rows[:0]
        self._windows = None
        if self.random and on_disk(inputs):
            self._windows = Windows(inputs, rows, self.random)

    def take(self, count: int) -> tuple[Array, Array]:
        """The rows of the next `count` batches, and the `count` + 1 bounds between them."""
        steps = self._taken + np.arange(count + 1)
        self._taken += count
        bounds = steps * self.size
        if self.random is None:
            epochs, within = np.divmod(steps, int(self.per_epoch))
            bounds = epochs * len(self.rows) + within * self.size
        bounds -= bounds[0]
        if self._windows:
            self._windows.release_earlier()
        parts, short = [self._waiting], int(bounds[-1]) - len(self._waiting)
        while short > 0:
            parts.append(self._windows.next() if self._windows else self._epoch())
            short -= len(parts[-1])
        if len(parts) > 1:
            self._waiting = np.concatenate(parts)
        order, self._waiting = self._waiting[: bounds[-1]], self._waiting[bounds[-1] :]
        return order, bounds

    def _epoch(self) -> Array:
        return self.rows if self.random is None else self.random.permutation(self.rows)
