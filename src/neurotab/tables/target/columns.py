"""The target as the caller gave it, taken apart into named columns of the caller's own values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurotab.errors import NeurotabError
from neurotab.tables.frames import cells
from neurotab.tables.frames.table import array_of, as_table, is_pandas, is_sparse
from neurotab.tables.labels import GAP, tidy
from neurotab.tables.limits import MAX_CLASSES
from neurotab.tables.names import unique_names


@dataclass(frozen=True, slots=True)
class TargetColumn:
    name: str
    cells: cells.Numbers | cells.Text
    source: Any  # an array, or a pandas or Polars series

    def gaps(self) -> NDArray[np.bool_]:
        """Where the value is missing or infinite."""
        if isinstance(self.cells, cells.Text):
            is_gap = np.array([tidy(label) == GAP for label in self.cells.labels], dtype=bool)
            return is_gap.take(self.cells.index)
        return ~np.isfinite(self.cells)

    def own_values(self, rows: NDArray[np.intp]) -> NDArray[Any]:
        """As the caller has them."""
        if isinstance(self.source, pl.Series):
            return np.fromiter(self.source.gather(rows).to_list(), object, len(rows))
        return np.asarray(self.source.iloc[rows] if is_pandas(self.source) else self.source[rows])


def target_columns(y: Any) -> tuple[list[TargetColumn], bool, bool]:
    """The columns, whether y was one-dimensional, and whether it had names of its own."""
    if y is None:
        raise NeurotabError("This requires y to be passed, but the target y is None.")
    if isinstance(y, pl.LazyFrame) or (hasattr(y, "column_names") and not is_pandas(y)):
        y = as_table(y)
    elif not is_pandas(y) and not isinstance(y, pl.DataFrame | pl.Series):
        is_arrow = hasattr(y, "__arrow_c_array__") or hasattr(y, "__arrow_c_stream__")
        y = pl.Series(y) if is_arrow else array_of(y.toarray() if is_sparse(y) else y)
    shape = y.shape
    if len(shape) not in (1, 2) or 0 in shape:
        raise NeurotabError(f"The target must be one or more columns of values, not shape {shape}.")
    flat = len(shape) == 1
    if not flat and shape[1] > MAX_CLASSES:
        raise NeurotabError(f"The target has {shape[1]:,} columns; the limit is {MAX_CLASSES:,}.")

    given: list[Any]
    series: list[Any]
    if isinstance(y, np.ndarray):
        series = [y] if flat else list(y.T)
        given, columns = [None] * len(series), [cells.from_array(values) for values in series]
    elif is_pandas(y):
        series = [y] if flat else [y.iloc[:, i] for i in range(shape[1])]
        given, columns = [s.name for s in series], [_from_pandas(s) for s in series]
    else:
        series = [y] if flat else y.get_columns()
        given, columns = [s.name or None for s in series], [cells.from_polars(s) for s in series]
    names = unique_names(
        name if name is not None else "y" if flat else f"y{i}" for i, name in enumerate(given)
    )
    return list(map(TargetColumn, names, map(_plain, columns), series)), flat, given[0] is not None


def _plain(column: cells.Cells) -> cells.Numbers | cells.Text:
    if not isinstance(column, cells.Moments):
        return column
    return column.seconds if column.kind == "duration" else cells.as_text(column)


def _from_pandas(series: Any) -> cells.Cells:
    if series.dtype.name == "category":  # its labels may be integers, and must come back so
        return cells.from_array(np.asarray(series))
    return cells.from_pandas(series)
