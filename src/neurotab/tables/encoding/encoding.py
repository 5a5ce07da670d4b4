"""The encoding: what was learnt about a table's columns, and the rows that a network sees."""

import re
from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import DTypeLike, NDArray

from neurotab.errors import NeurotabError
from neurotab.messages import listed
from neurotab.records import Record
from neurotab.tables.encoding import profile, summary
from neurotab.tables.encoding.column import Column
from neurotab.tables.encoding.encoder import Encoder
from neurotab.tables.encoding.layout import Layout
from neurotab.tables.encoding.words import MOST_SLOTS
from neurotab.tables.frames.cells import Cells, Moments, Text, as_text
from neurotab.tables.frames.table import Table, is_sparse, open_chunks, open_table
from neurotab.tables.limits import MAX_COLUMNS, MAX_SPARSE_COLUMNS, check_width
from neurotab.tables.names import ColumnChoice, find_columns, locate, nearest, positional_name
from neurotab.tables.parsing.ambiguity import Batch
from neurotab.tables.parsing.codes import are_digit_codes
from neurotab.tables.parsing.spelling import Reading, Spelling

_INDEX_NAME = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)*|\.\.\.1|__null_dask_index__")


class Encoding(Record, frozen=True, dict=True):
    columns: tuple[Column, ...]  # every original column, those left out too
    named: bool = True  # fitted on a frame, so that frames are matched by name
    sparse: bool = False
    reading: Reading | None = None  # how the training file was read, for `read_table(like=)`

    def __post_init__(self) -> None:
        if not 0 < len({column.name for column in self.columns}) == len(self.columns):
            raise ValueError("Each column needs a name of its own")
        for column in self.used:
            if not _is_consistent(column, self.sparse):
                raise ValueError(f"Column {listed([column.name])} is not valid")

    @classmethod
    def fit(
        cls,
        X: Any,
        *,
        categorical: ColumnChoice = None,
        text: ColumnChoice = None,
        ignore: ColumnChoice = None,
        reading: Reading | None = None,
        run: Callable[[list[Callable[[], Column]]], list[Column]] = lambda jobs: [
            j() for j in jobs
        ],
    ) -> "Encoding":
        """Study X. `reading` is that of the file that X came from. `run` may use threads."""
        table = open_table(X)
        sparse, named = is_sparse(table.matrix), table.header is not None
        _check_size(table, MAX_SPARSE_COLUMNS if sparse else MAX_COLUMNS)
        names = table.names()
        forced, ignored = find_columns(names, categorical), find_columns(names, ignore)
        if both := forced & (texts := find_columns(names, text)):
            raise NeurotabError(
                f"Column {listed([names[min(both)]])} cannot be categories and text."
            )
        if sparse:
            if forced or texts:
                raise NeurotabError(
                    "A sparse matrix holds only numbers: it has no categories or text."
                )
            return cls(_sparse_columns(table.matrix, names, ignored), named=False, sparse=True)
        spellings = reading.spellings if reading else {}
        has_numbers, markers = cache(table.has_numbers), reading.missing if reading else ()

        def study(position: int, named: bool) -> Column:
            name = names[position]
            if position in ignored:
                return Column(name, "category", profile.IGNORED)
            cells, known = table.column(position), spellings.get(name, Spelling())
            if isinstance(cells, Text):
                known = Spelling()  # what the file spelt so has become numbers or dates since
                cells.declared = cells.declared or are_digit_codes(name, cells, has_numbers)
            if (
                named
                and position not in forced | texts
                and _is_index(names, position, cells, reading)
            ):
                return Column(name, "number", profile.SAVED_INDEX)
            if position in texts:
                column = profile.prose(name, as_text(cells))
            else:
                column = profile.profile(
                    name, cells, known, categorical=position in forced, named=named
                )
            return replace(column, markers=markers) if markers and not column.left_out else column

        first = study(0, named)  # alone, since pandas indexes a frame's columns on first use
        columns = [
            first,
            *run([partial(study, position, named) for position in range(1, table.width)]),
        ]
        if all(column.left_out for column in columns):  # then 1, 2, 3... is the predictor
            columns = [
                study(position, False) if column.left_out in profile.COUNTS_ROWS else column
                for position, column in enumerate(columns)
            ]
        return cls(tuple(columns), named, False, reading)

    @cached_property
    def used(self) -> tuple[Column, ...]:
        """The columns that a table to predict on must have."""
        return tuple(column for column in self.columns if column.left_out is None)

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.columns)

    def with_column(self, column: Column) -> "Encoding":
        """In place of the one that has its name."""
        return replace(
            self, columns=tuple(column if c.name == column.name else c for c in self.columns)
        )

    def encode(self, X: Any, dtype: DTypeLike = np.float32) -> Any:
        """A finite C-contiguous array (rows, layout.width); CSR if fitted on a sparse matrix."""
        return self.encode_chunk(next(open_chunks(X)), dtype, Batch())

    def encode_chunk(self, table: Table, dtype: DTypeLike, batch: Batch) -> Any:
        """Adds to the batch's notes."""
        if self.sparse:
            return self._encoder.sparse(table, self.positions(table), dtype)
        return self._encoder.dense(table, self.positions(table), dtype, batch)

    def notes(self, X: Any) -> list[str]:
        """How X differs from training: unseen categories, new gaps, values far out of range."""
        self.encode_chunk(next(open_chunks(X)), np.float32, batch := Batch())
        return batch.notes

    def describe(self, X: Any = None) -> list[summary.ColumnSummary]:
        """A row per original column. Given the training table, the rows include examples."""
        table = None if X is None else open_table(X)
        return [
            summary.describe(column, None if table is None else table.column(position))
            for position, column in enumerate(self.columns)
        ]

    def summary(self) -> list[str]:
        """A few sentences: how many columns of each kind, and which were left out and why."""
        return summary.overview(self.columns)

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self.used, self.layout)

    @cached_property
    def _as_fitted(self) -> tuple[list[str], NDArray[np.intp]]:
        positions = np.flatnonzero([column.left_out is None for column in self.columns])
        return [column.name for column in self.columns], positions

    def positions(self, table: Table) -> NDArray[np.intp]:
        """Where each used column is in this table."""
        fitted_names, fitted_positions = self._as_fitted
        if table.header is None or not self.named:
            if table.width != len(self.columns):
                raise NeurotabError(
                    f"X has {table.width} features, but neurotab is expecting "
                    f"{len(self.columns)} features as input."
                )
            return fitted_positions
        if table.header == fitted_names:
            return fitted_positions
        names = table.names()
        found = locate(names, [column.name for column in self.used])
        missing = [c.name for c, position in zip(self.used, found, strict=True) if position is None]
        if missing:
            similar = nearest(sorted(set(names) - set(fitted_names)), missing[0])
            raise NeurotabError(
                f"The table lacks the column{'s' * (len(missing) > 1)} {listed(missing)}, which "
                f"the model needs{f'; it has {listed(similar)}' if similar else ''}."
            )
        return np.array(found, dtype=np.intp)


def _is_index(names: list[str], position: int, cells: Cells, reading: Reading | None) -> bool:
    """Whether it is row labels that pandas or R saved without a name. Dates are of use even so."""
    if isinstance(cells, Moments):
        return False
    if _INDEX_NAME.fullmatch(names[position]):
        return True
    # In a file, it is one of the first columns, with empty cells in a header that names the rest.
    unnamed = [name.startswith("column_") for name in names[:4]]
    if not all(unnamed[: position + 1]) or all(unnamed) or names[0] != positional_name(0):
        return False
    if reading:
        return reading.header
    is_whole = isinstance(cells, np.ndarray) and cells.dtype.kind in "iu"
    return is_whole and not unnamed[1] and 2 * len(np.unique(cells)) > len(cells)  # type: ignore[arg-type]


def _check_size(table: Table, most_columns: int) -> None:
    shape = (table.rows, table.width)
    if 0 in shape:
        what = "0 feature(s)" if table.rows else "0 sample(s)"
        raise NeurotabError(f"X has {what} (shape={shape}) while a minimum of 1 is required.")
    check_width(table.width, most_columns)


def _sparse_columns(matrix: Any, names: list[str], ignored: set[int]) -> tuple[Column, ...]:
    """Scaled by the largest size and not centred, so that zeros stay zeros."""
    sizes = np.nan_to_num(np.abs(matrix.data.astype(np.float64)), posinf=0.0)
    largest = np.zeros(len(names))
    np.maximum.at(largest, matrix.indices, sizes)
    return tuple(
        Column(name, "number", profile.IGNORED if position in ignored else profile.CONSTANT)
        if position in ignored or not size
        else Column(name, "number", None, 0, 0, -size, size, ("value",), (0.0,), (size,))
        for position, (name, size) in enumerate(zip(names, largest.tolist(), strict=True))
    )


def _is_consistent(column: Column, sparse: bool) -> bool:
    if column.kind == "number":
        parts_fit = column.parts in ((), ("value",))
    elif column.kind in ("date", "time"):
        parts_fit = "value" not in column.parts
    else:
        parts_fit = not column.parts
    return (
        parts_fit
        and len(column.parts) == len(column.centre) == len(column.spread)
        and all(spread > 0 for spread in column.spread)
        and column.low <= column.high
        and (
            not column.exposure
            or (column.parts, column.centre, sparse) == (("value",), (0,), False)
        )
        and column.spelling.last_year < 1_000_000
        and (column.kind == "category") == bool(column.levels or column.words)
        and bool(column.words) == (0 < column.slots <= MOST_SLOTS) == bool(column.slots)
        and len(set(column.levels)) == len(column.levels)
        and (not sparse or (column.parts == ("value",) and not column.gaps))
    )
