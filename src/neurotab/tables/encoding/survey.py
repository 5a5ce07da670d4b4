"""Fitting an encoding to a table that comes in chunks.

Ranges, gaps and the levels of categories come from every row. Medians and quartiles, which only
set a scale, come from a sample.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from msgspec.structs import replace
from numpy.typing import NDArray

from neurotab.messages import quoted
from neurotab.tables.encoding import profile
from neurotab.tables.encoding.column import Column
from neurotab.tables.encoding.encoding import Encoding
from neurotab.tables.encoding.sampling import RowSample, rows_to_encode_by
from neurotab.tables.frames.cells import Text, as_text, from_polars
from neurotab.tables.parsing.spelling import Reading

MOST_LEVELS = 400_000  # counted in one column; past that, the rarer half is forgotten


@dataclass(slots=True)
class _Counted(Text):
    """Each value once, with its number of rows."""

    rows: NDArray[np.intp] = field(kw_only=True)

    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.index, self.rows, len(self.labels)).astype(np.intp)


class Survey:
    """The names are as the frames have them."""

    def __init__(
        self, categorical: Collection[str], text: Collection[str], ignore: Collection[str]
    ) -> None:
        self._categorical, self._ignore = list(categorical), list(ignore)
        self._text = list(text)
        self.sample = RowSample(rows_to_encode_by)
        self.notes: list[str] = []
        self._gaps: Counter[str] = Counter()
        self._levels: dict[str, pl.DataFrame] = {}  # with the columns "value" and "rows"
        self._thinned: set[str] = set()

    def add(self, frame: pl.DataFrame) -> None:
        self.sample.add(frame)
        for series in frame:
            self._gaps[series.name] += series.null_count()
            is_text = series.dtype in (pl.String, pl.Categorical, pl.Enum)
            if (is_text or series.name in self._categorical) and series.name not in self._ignore:
                self._count(series.name, series.alias("value"))

    def _count(self, name: str, values: pl.Series) -> None:
        counts = values.value_counts(name="rows").cast({"rows": pl.Int64})
        if name in self._levels:
            both = pl.concat([self._levels[name], counts], how="vertical_relaxed")
            counts = both.group_by("value").agg(pl.col("rows").sum())
        if counts.height > MOST_LEVELS:
            counts = counts.top_k(MOST_LEVELS // 2, by=["rows", "value"])
            self._thinned.add(name)
        if counts["value"].dtype == pl.String:
            counts = counts.with_columns(pl.col("value") + "")  # lets go of the chunk's buffers
        self._levels[name] = counts

    def encoding(self, without: Collection[str], reading: Reading) -> Encoding:
        """Of all the columns but those in `without`."""
        frame, numbers = self.sample.rows()
        frame = pl.DataFrame([series for series in frame if series.name not in without])
        categorical = [name for name in self._categorical if name not in without]
        sampled = Encoding.fit(
            frame, categorical=categorical, text=self._text, ignore=self._ignore, reading=reading
        )
        pairs = zip(sampled.columns, frame, strict=True)
        columns = [
            self._whole(column, series, numbers, reading.missing) for column, series in pairs
        ]
        if all(column.left_out for column in columns):  # then 1, 2, 3... is the predictor
            return sampled
        return replace(sampled, columns=tuple(columns))

    def _whole(
        self, column: Column, sample: pl.Series, numbers: NDArray[np.intp], markers: tuple[str, ...]
    ) -> Column:
        """A column's description, corrected by what all the rows show."""
        name = sample.name
        if column.kind == "category" and name in self._levels:
            if name in self._thinned and (column.left_out or column.words):
                return column
            if name in self._thinned:
                self.notes.append(
                    f"Column {quoted(name)} has over {MOST_LEVELS:,} levels: the rarest were taken "
                    "as unknown."
                )
            counts = self._levels[name].sort("value")
            text = as_text(from_polars(counts["value"]))
            counted = _Counted(text.labels, text.index, rows=counts["rows"].to_numpy())
            if name in self._text:
                whole = profile.prose(column.name, counted)
            else:
                whole = profile.categories(column.name, counted, insist=name in self._categorical)
            return replace(whole, markers=() if whole.left_out else markers)
        if column.left_out:
            return column
        if sample.dtype.is_numeric() and profile.counts_rows(column, sample.to_numpy(), numbers):
            return Column(column.name, "number", profile.ROW_NUMBER, distinct=self.sample.count)
        return replace(column, gaps=max(column.gaps, self._gaps[name]))
