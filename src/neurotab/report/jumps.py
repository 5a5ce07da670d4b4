"""Trees and crosses move in jumps, so what they owe to a column is found by changing it."""

import numpy as np

from neurotab.engine.predictor import Predictor
from neurotab.model.model import Model
from neurotab.network.nodes import Array
from neurotab.report.columns import background, owners
from neurotab.report.embedding import JUMP, Cut

SECANT = 0.25  # to either side, in interquartile ranges


class Jumps:
    """The units of an embedding that jump."""

    def __init__(self, model: Model, cut: Cut, threads: int = 1) -> None:
        self.units, self._model, self._threads = np.flatnonzero(cut.owners == JUMP), model, threads
        self._starts = background(model)[1]
        ends = np.cumsum([cut.embed.widths[name] for name in cut.embed.outputs])[:-1]
        parts = dict(zip(cut.embed.outputs, np.split(cut.owners == JUMP, ends), strict=True))
        parts = {name: jumps for name, jumps in parts.items() if jumps.any()}
        self._predictor = Predictor(cut.embed.upto(parts), model.dtype)
        self._wanted = np.flatnonzero(np.concatenate([np.zeros(0, bool), *parts.values()]))

    def _values(self, rows: Array) -> Array:
        return self._predictor(rows, self._threads)[:, self._wanted].astype(float)

    def average(self) -> Array:
        return self._values(self._starts).mean(axis=0)  # type: ignore[no-any-return]

    def shares(self, rows: Array, slopes: Array) -> Array:
        """(n, columns), which add up to Σ slope·(unit − its `average`).

        Each of a few background rows takes the row's values column by column, half of them forwards
        and half backwards, which shares out the joint effect of two columns equally.
        """
        owned, count = owners(self._model), len(rows)
        shares = np.zeros((count, len(self._model.encoding.columns)))
        halves = (
            self._starts[: (len(self._starts) + 1) // 2],
            self._starts[len(self._starts) // 2 :],
        )
        for step, starts in zip((1, -1), halves, strict=True) if len(self.units) else ():
            whose, current = np.tile(np.arange(count), len(starts)), starts.repeat(count, axis=0)
            before = self._values(starts).repeat(count, axis=0)
            for column in np.unique(owned)[::step]:
                places = np.flatnonzero(owned == column)
                own = rows[:, places][whose]
                if not len(changed := np.flatnonzero((own != current[:, places]).any(axis=1))):
                    continue
                current[:, places] = own
                after = self._values(current[changed])
                moved = ((after - before[changed]) * slopes[whose[changed]]).sum(axis=1)
                shares[:, column] += np.bincount(whose[changed], moved, count) / (2 * len(starts))
                before[changed] = after
        return shares

    def secant(self, rows: Array, place: int) -> Array:
        """(n, units): their mean slope around each row, along one encoded number."""
        step = SECANT * (np.arange(rows.shape[1]) == place).astype(rows.dtype)
        return (self._values(rows + step) - self._values(rows - step)) / (2 * SECANT)  # type: ignore[no-any-return]
