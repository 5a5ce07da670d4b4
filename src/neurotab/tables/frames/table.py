"""Any table a caller may hold (pandas, Polars, Arrow, an array, lists, sparse) behind one face."""

import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurotab.errors import NeurotabError
from neurotab.tables.frames import cells
from neurotab.tables.names import positional_name, unique_names

# Up to here, taking a whole frame as Python objects is quicker than visiting its columns.
_FEW_ROWS = 4
_PLAIN = {list, str, float, int}


@dataclass(slots=True)
class Table:
    rows: int
    width: int
    header: list[Any] | None  # the names as the frame has them; None for an array
    column: Callable[[int], cells.Cells]
    matrix: Any = None  # the whole table, if it is a numeric array or a CSR matrix

    def names(self) -> list[str]:
        if self.header is None:
            return [positional_name(position) for position in range(self.width)]
        return unique_names(self.header)

    def has_numbers(self) -> bool:
        return any(isinstance(self.column(i), np.ndarray) for i in range(self.width))


def is_sparse(X: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")  # whoever holds a sparse matrix has imported it
    return sparse is not None and bool(sparse.issparse(X))


def is_pandas(X: Any) -> bool:
    return hasattr(type(X), "iloc")


def as_table(X: Any) -> Any:
    """X as a pandas or Polars frame, a 2-D array or a CSR matrix, copied only if it must be."""
    if isinstance(X, pl.LazyFrame):
        return X.collect()
    if isinstance(X, pl.DataFrame):
        return X
    if is_pandas(X) and X.ndim == 1 and X.index.inferred_type == "string":
        return X.to_frame().T.infer_objects()  # a row, under its columns' names
    if is_pandas(X) or isinstance(X, np.ndarray | pl.Series) or is_sparse(X):
        _check_two_dimensional(X.shape)
        return X if is_pandas(X) else X.tocsr() if is_sparse(X) else _plain_array(X)
    if hasattr(X, "__arrow_c_stream__"):
        return _frame_of_arrow(X)
    if isinstance(X, Mapping) or _are_records(X):
        return _frame_of_columns(X if isinstance(X, Mapping) else _columns_of_records(X))
    if isinstance(X, str | bytes) or hasattr(X, "__fspath__"):
        raise NeurotabError("X must be a table here, not a file name: read it with read_table.")
    array = array_of(X)
    _check_two_dimensional(array.shape)
    return as_table(array)


def array_of(values: Any) -> NDArray[Any]:
    """Like np.asarray, but numbers in lists that also hold text stay numbers."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise NeurotabError("The rows do not all have the same number of values.") from None
    if array.dtype.kind in "US" and isinstance(values, list | tuple):
        return np.array(values, dtype=object)
    return array


def _plain_array(X: Any) -> NDArray[Any]:
    if hasattr(X, "mask"):
        return np.where(X.mask, np.nan if X.dtype.kind in "biuf" else np.array(None), X.data)
    return np.asarray(X)


def _frame_of_arrow(X: Any) -> pl.DataFrame:
    fields = X.schema if hasattr(getattr(X, "schema", None), "types") else ()
    coded = [field.name for field in fields if str(field.type).startswith("dictionary")]
    for position, field in enumerate(fields if hasattr(X, "set_column") else ()):
        if (getattr(field.type, "tz", None) or "").startswith(("+", "-")):  # Polars has no +05:30
            X = X.set_column(position, field.name, X.column(position).cast("string"))
    return with_categories(pl.DataFrame(X), coded)


def with_categories(frame: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
    """Polars reads another library's categories as plain numbers unless their labels are text."""
    lost = [series for series in frame if series.name in names and series.dtype.is_numeric()]
    return frame.with_columns(series.cast(pl.String).cast(pl.Categorical) for series in lost)


def _frame_of_columns(columns: Mapping[Any, Any]) -> pl.DataFrame:
    try:
        return pl.DataFrame({str(name): values for name, values in columns.items()}, strict=False)
    except (pl.exceptions.PolarsError, TypeError) as error:
        raise NeurotabError("The columns of X must be lists of the same length.") from error


def _check_two_dimensional(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise NeurotabError(
            f"X must be a table of rows and columns, but has shape {shape}. Reshape your data "
            "with X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )


def _are_records(X: Any) -> bool:
    return isinstance(X, list | tuple) and bool(X) and all(isinstance(row, Mapping) for row in X)


def _columns_of_records(records: Sequence[Mapping[Any, Any]]) -> dict[Any, list[Any]]:
    names = dict.fromkeys(name for row in records for name in row)
    return {name: [row.get(name) for row in records] for name in names}


def _loose_columns(X: Any) -> tuple[list[Any], list[Any], int] | None:
    """The names, columns and length of dicts, a Series (one row) or an Arrow table.

    Making a frame of them would convert mixed values, and can hang in a forked process.
    """
    if is_pandas(X):
        return (X.index.tolist(), [[value] for value in X.tolist()], 1) if X.ndim == 1 else None
    if hasattr(type(X), "num_rows") and hasattr(X, "columns"):
        return X.column_names, X.columns, X.num_rows
    if not (isinstance(X, Mapping) or _are_records(X)) or is_sparse(X):  # one format is a dict
        return None
    named = X if isinstance(X, Mapping) else _columns_of_records(X)
    columns: list[Any] = list(named.values())
    if all(isinstance(c, dict) for c in columns):  # by row label, as pandas gives them
        columns = [list(c.values()) for c in columns]
    columns = [c if type(c) in _PLAIN else _sized(c) for c in columns]
    are_scalars = [isinstance(c, str | bytes | dict) or not hasattr(c, "__len__") for c in columns]
    lengths = {len(c) for c, is_scalar in zip(columns, are_scalars, strict=True) if not is_scalar}
    if len(lengths) > 1:
        raise NeurotabError("The columns of X must be lists of the same length.")
    rows = lengths.pop() if lengths else 1 if isinstance(X, Mapping) else len(X)
    pairs = zip(columns, are_scalars, strict=True)
    return list(named), [[c] * rows if is_scalar else c for c, is_scalar in pairs], rows


def _sized(values: Any) -> Any:
    if isinstance(values, np.ndarray) and values.ndim != 1:
        return values.tolist()
    return list(values) if isinstance(values, Iterator) else values


def open_chunks(X: Any, size: int = sys.maxsize) -> Iterator[Table]:
    """To encode, in at least one chunk of at most `size` rows. Categorical types may be lost."""
    if not isinstance(X, (np.ndarray, pl.DataFrame)) and (loose := _loose_columns(X)):
        names, columns, rows = loose
        for start in range(0, rows or 1, size):
            chunk = columns if rows <= size else [c[start : start + size] for c in columns]
            yield _of_columns(min(size, rows - start), names, chunk)
        return
    X = X if type(X) is np.ndarray and X.ndim == 2 else as_table(X)
    rows = X.shape[0]
    for start in range(0, rows or 1, size):
        part = X if rows <= size else take_rows(X, slice(start, start + size))
        yield _opened(part, as_objects=0 < rows <= _FEW_ROWS)


def open_table(X: Any) -> Table:
    return _opened(as_table(X), as_objects=False)


def _opened(X: Any, as_objects: bool) -> Table:
    rows, width = X.shape
    if isinstance(X, pl.DataFrame):
        if as_objects:
            with suppress(ValueError):  # a date beyond Python's years
                return _of_objects(rows, X.columns, list(zip(*X.rows(), strict=True)))
        return Table(rows, width, X.columns, lambda i: cells.from_polars(X.to_series(i)))
    if is_pandas(X):
        header = X.columns.tolist()
        if as_objects:
            return _of_objects(rows, header, X.to_numpy(dtype=object).T.tolist())
        return Table(rows, width, header, lambda i: cells.from_pandas(X.iloc[:, i]))
    cells.refuse_complex(X.dtype)
    if is_sparse(X):
        return Table(rows, width, None, lambda i: X[:, [i]].toarray().ravel(), X)
    matrix = X if X.dtype.kind in "biuf" else None
    return Table(rows, width, None, lambda i: cells.from_array(X[:, i]), matrix)


def _of_columns(rows: int, header: list[Any], columns: Sequence[Any]) -> Table:
    return Table(rows, len(header), header, lambda i: cells.from_column(columns[i]))


def _of_objects(rows: int, header: list[Any], columns: Sequence[Sequence[Any]]) -> Table:
    return Table(rows, len(header), header, lambda i: cells.from_objects(columns[i]))


def row_count(X: Any) -> int:
    """The rows of a table, or of a target."""
    if hasattr(X, "shape") and len(X.shape):
        return int(X.shape[0])
    if isinstance(X, list | tuple):
        return len(X)
    return len(np.asarray(X)) if hasattr(X, "__array__") else int(as_table(X).shape[0])


def column_names(X: Any) -> list[str] | None:
    """A frame's names as an encoding will know them; None for an array."""
    table = open_table(X)
    return None if table.header is None else table.names()


def take_columns(frame: Any, positions: int | list[int]) -> Any:
    """Of a pandas or Polars frame. One position gives a series."""
    if is_pandas(frame):
        return frame.iloc[:, positions]
    if isinstance(positions, int):
        return frame.to_series(positions)
    columns = frame.get_columns()  # by name, Polars would read "*" or "^a$" as a pattern
    return pl.DataFrame([columns[position] for position in positions])


def take_rows(X: Any, rows: Any) -> Any:
    """The rows of a table or a target at some positions, in a slice, or under a boolean mask."""
    if not isinstance(rows, slice):
        rows = np.asarray(rows)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False)
    if is_pandas(X):
        return X.iloc[rows]
    if isinstance(X, np.ndarray | pl.Series):
        return X[rows]
    if isinstance(X, list | tuple | range):
        return X[rows] if isinstance(rows, slice) else [X[row] for row in rows]
    if hasattr(X, "__array__") and not hasattr(X, "columns"):
        return np.asarray(X)[rows]
    return as_table(X)[rows]
