"""The order in which training visits its rows."""

import numpy as np

from neurotab.network.nodes import Array
from neurotab.storage.store import RowStore


class Batches:
    """An endless stream of batches of `rows`.

    Shuffled epochs run into each other, so every batch is full. Unshuffled ones each end with
    the remainder.
    """

    def __init__(
        self,
        rows: Array,
        size: int | None,
        random: np.random.Generator | None,
        store: RowStore,
    ) -> None:
        self.rows, self.size = rows, min(size or len(rows), len(rows))
        self.random = random if self.size < len(rows) else None
        per_epoch = len(rows) / self.size
        self.per_epoch = per_epoch if self.random else float(np.ceil(per_epoch))
        self._taken = 0
        self._waiting = rows[:0]
        self._shuffler = self.random and store.shuffler(rows, self.random)

    def take(self, count: int) -> tuple[Array, Array]:
        """The rows of the next `count` batches, and the `count` + 1 bounds between them."""
        steps = self._taken + np.arange(count + 1)
        self._taken += count
        bounds = steps * self.size
        if self.random is None:
            epochs, within = np.divmod(steps, int(self.per_epoch))
            bounds = epochs * len(self.rows) + within * self.size
        bounds -= bounds[0]
        if self._shuffler:
            self._shuffler.release_earlier()
        chunks, short = [self._waiting], int(bounds[-1]) - len(self._waiting)
        while short > 0:
            chunks.append(self._shuffler.next() if self._shuffler else self.rows)
            short -= len(chunks[-1])
        if len(chunks) > 1:
            self._waiting = np.concatenate(chunks)
        order, self._waiting = self._waiting[: bounds[-1]], self._waiting[bounds[-1] :]
        return order, bounds
