"""Trees and crosses move in jumps, so what they owe to a column is found by changing it."""

import numpy as np

from neurotab.engine.predictor import Predictor
from neurotab.model.model import Model
from neurotab.network.nodes import Array
from neurotab.report.columns import owners, typical_row
from neurotab.report.embedding import JUMP, Cut

SECANT = 0.25  # to either side, in interquartile ranges


class Jumps:
    """The units of an embedding that jump."""

    def __init__(self, model: Model, cut: Cut, threads: int = 1) -> None:
        self.units, self._model, self._threads = np.flatnonzero(cut.owners == JUMP), model, threads
        ends = np.cumsum([cut.embed.widths[name] for name in cut.embed.outputs])[:-1]
        parts = dict(zip(cut.embed.outputs, np.split(cut.owners == JUMP, ends), strict=True))
        parts = {name: jumps for name, jumps in parts.items() if jumps.any()}
        self._predictor = Predictor(cut.embed.upto(parts), model.dtype)
        self._wanted = np.flatnonzero(np.concatenate([np.zeros(0, bool), *parts.values()]))

    def _values(self, rows: Array) -> Array:
        return self._predictor(rows, self._threads)[:, self._wanted].astype(float)

    def shares(self, rows: Array, slopes: Array) -> Array:
        """(n, columns), which add up to Σ slope·(unit − its value for the typical row).

        The typical row takes the row's values column by column, forwards and then backwards. The
        mean of the two shares out the joint effect of two columns equally.
        """
        owned, typical = owners(self._model), typical_row(self._model)
        shares = np.zeros((len(rows), len(self._model.encoding.columns)))
        columns = np.unique(owned[(rows != typical).any(axis=0)])
        for order in (columns, columns[::-1]) if len(self.units) else ():
            current, before = (
                typical.repeat(len(rows), 0),
                self._values(typical).repeat(len(rows), 0),
            )
            for column in order:
                places = np.flatnonzero(owned == column)
                changed = np.flatnonzero((rows[:, places] != typical[:, places]).any(axis=1))
                current[:, places] = rows[:, places]
                after = self._values(current[changed])
                shares[changed, column] += ((after - before[changed]) * slopes[changed]).sum(
                    axis=1
                ) / 2
                before[changed] = after
        return shares

    def secant(self, rows: Array, place: int) -> Array:
        """(n, units): their mean slope around each row, along one encoded number."""
        step = SECANT * (np.arange(rows.shape[1]) == place).astype(rows.dtype)
        return (self._values(rows + step) - self._values(rows - step)) / (2 * SECANT)  # type: ignore[no-any-return]
