"""A random sample of a table that comes in chunks, with the rare rows that a sample would miss."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurotab.tables.frames.cells import without_pattern
from neurotab.tables.labels import TEXT_GAPS
from neurotab.tables.parsing.numbers import CODE

SAMPLE_ROWS, SAMPLE_CELLS = 200_000, 4_000_000
_FEWEST_ROWS = 2_000
_FEW_VALUES = 64
_NOTHING = sorted(TEXT_GAPS | {"NA", "None", "-"})

Positions = NDArray[np.intp]


class RowSample:
    """`telling` gives the positions in a column of the rows that must be kept in any case."""

    def __init__(self, telling: Callable[[pl.Series], list[int]]) -> None:
        self._telling, self._random = telling, np.random.default_rng(0)
        self._frames: list[pl.DataFrame] = []
        self._numbers = np.zeros(0, np.intp)  # of the rows kept, in the whole table
        self._draws = np.zeros(0)  # the rows with the lowest are the sample
        self._cut = 1.0
        self.count = 0

    def add(self, frame: pl.DataFrame) -> None:
        draws = self._random.random(frame.height)
        kept = self._kept(frame, draws)
        self._frames.append(frame[kept])
        self._numbers = np.r_[self._numbers, self.count + kept]
        self._draws = np.r_[self._draws, draws[kept]]
        self.count += frame.height
        if len(self._draws) > 2 * self._size():
            self.rows()

    def rows(self) -> tuple[pl.DataFrame, Positions]:
        """In the table's order, and their numbers in it."""
        frame, size = pl.concat(self._frames, how="vertical_relaxed"), self._size()
        if len(self._draws) > size:
            self._cut = min(self._cut, float(np.partition(self._draws, size)[size]))
        kept = self._kept(frame, self._draws)
        self._frames = [pl.DataFrame([_compact(series) for series in frame[kept]])]
        self._numbers, self._draws = self._numbers[kept], self._draws[kept]
        return self._frames[0], self._numbers

    def _size(self) -> int:
        return min(SAMPLE_ROWS, max(_FEWEST_ROWS, SAMPLE_CELLS // self._frames[0].width))

    def _kept(self, frame: pl.DataFrame, draws: NDArray[np.float64]) -> Positions:
        keep = draws < self._cut
        if not keep.all():
            keep[[row for series in frame for row in self._telling(without_pattern(series))]] = True
        return np.flatnonzero(keep)


def _compact(series: pl.Series) -> pl.Series:
    """Rows taken from a column of text point into its buffers, and would keep them all alive."""
    if series.dtype != pl.String:
        return series
    return pl.Series(series.name, series.to_list(), pl.String)


def rows_to_type_by(series: pl.Series) -> list[int]:
    """Some values of a column of text that is nearly all gaps, a code with leading zeros, and each
    of a few values.
    """
    if series.dtype != pl.String:
        return []
    filled = (~series.is_in(_NOTHING)).arg_true().head(_FEW_VALUES)
    return [*filled, *series.str.contains(CODE.pattern).arg_true().head(1), *_each_of_few(series)]


def _each_of_few(series: pl.Series) -> list[int]:
    has_few = series.head(10 * _FEW_VALUES).n_unique() <= _FEW_VALUES
    return series.arg_unique().head(_FEW_VALUES).to_list() if has_few else []


def rows_to_encode_by(series: pl.Series) -> list[int]:
    """A gap, the ends of the finite range, and each value of a column of text that has few."""
    rows: list[int | None] = [series.is_null().arg_max()] if series.has_nulls() else []
    if series.dtype == pl.String:
        rows += _each_of_few(series)
    elif series.dtype.is_numeric() or series.dtype.is_temporal() or series.dtype == pl.Boolean:
        values = series.to_physical()
        ends = [values.arg_min(), values.arg_max()]
        if values.dtype.is_float() and not all(e is None or np.isfinite(values[e]) for e in ends):
            values = values.set(values.is_infinite().fill_null(False), None)
            ends += [values.arg_min(), values.arg_max()]
        rows += ends
    return [row for row in rows if row is not None]
