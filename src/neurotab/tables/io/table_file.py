"""The stages of reading a file, or one chunk of it: named cells, and then typed columns."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import polars as pl

from neurotab.errors import NeurotabError
from neurotab.files import FilePath
from neurotab.messages import quoted, terminal_safe
from neurotab.tables.encoding.column import Column
from neurotab.tables.encoding.encoding import Encoding
from neurotab.tables.frames.cells import as_text, from_polars, without_pattern
from neurotab.tables.io.conventions import SHEET, Expectations, type_columns
from neurotab.tables.io.extent import cut_table
from neurotab.tables.io.grid import Grid
from neurotab.tables.io.readers.sources import open_source
from neurotab.tables.io.typed import kind_of
from neurotab.tables.labels import label_of
from neurotab.tables.limits import check_width
from neurotab.tables.names import ColumnChoice, find_columns, locate, unique_names
from neurotab.tables.parsing.codes import are_digit_codes
from neurotab.tables.parsing.spelling import DateOrder, DecimalMark, Reading, Spelling

Markers = str | float | Iterable[str | float] | None


@dataclass(frozen=True)
class RawTable:
    """The table's rows under their names, with text still as it was written."""

    frame: pl.DataFrame
    notes: list[str]
    header: bool
    is_grid: bool  # the format has no types
    separator: str | None


@dataclass(frozen=True)
class Chunk:
    frame: pl.DataFrame
    notes: list[str]  # rows skipped, words taken as gaps, and the like
    reading: Reading


@dataclass
class TableFile:
    """A file with the options of `read_table`, to give wherever a path may stand for a table."""

    path: FilePath
    _: KW_ONLY
    sheet: str | int | None = None
    like: Any = None
    missing: Markers = None
    text: ColumnChoice = None
    header: bool | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None

    def __post_init__(self) -> None:
        spelt = {"\\t": "\t", "tab": "\t", "space": " "}
        self.separator = spelt.get(self.separator or "", self.separator)
        _check_options(self.separator, self.decimal, self.date_order)
        self._model = None if self.like is None else _encoding_of(self.like)

    @contextmanager
    def naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except NeurotabError as error:
            name = "standard input" if os.fspath(self.path) == "-" else terminal_safe(self.path)
            reason = str(error)
            raise NeurotabError(f"Cannot read {name}: {reason[0].lower()}{reason[1:]}") from None

    def open(self, source: FilePath | bytes, notes: list[str]) -> Grid | pl.DataFrame:
        return open_source(
            source, notes, sheet=self.sheet, separator=self.separator, encoding=self.encoding
        )

    def raw_table(self, source: Grid | pl.DataFrame, notes: list[str]) -> RawTable:
        frame, header = _table_of(source, self.header, self._model, notes)
        separator = source.separator if isinstance(source, Grid) else None
        return RawTable(frame, notes, header, isinstance(source, Grid), separator)

    def expectations(self, raw: RawTable) -> Expectations:
        model, frame, missing = self._model, raw.frame, self.missing
        before = (model and model.reading) or Reading()
        markers = (
            [missing]
            if isinstance(missing, str | int | float)
            else ()
            if missing is None
            else missing
        )
        as_written = {frame.columns[i] for i in find_columns(frame.columns, self.text)}
        if model is None and not raw.is_grid:
            as_written |= _digit_codes(frame)
        target = getattr(getattr(self.like, "model_", self.like), "target", None)
        if target and target.classes.dtype.kind in "OU":
            as_written |= {
                frame.columns[i] for i in locate(frame.columns, target.names) if i is not None
            }
        return Expectations(
            given=Spelling(self.decimal, self.date_order),
            separator=(raw.separator or SHEET) if raw.is_grid else None,
            missing=tuple(
                dict.fromkeys([*before.missing, *(label_of(m).strip() for m in markers)])
            ),
            text=as_written,
            columns=_known_columns(model) if model else None,
            needed={column.name for column in model.used} if model else (),
            training=model.reading if model else None,
        )


@dataclass(kw_only=True)
class TrainingFile(TableFile):
    targets: ColumnChoice
    task: str | None

    def expectations(self, raw: RawTable) -> Expectations:
        names = [raw.frame.columns[i] for i in find_columns(raw.frame.columns, self.targets)]
        return replace(super().expectations(raw), targets=dict.fromkeys(names, self.task))


def typed_chunk(raw: RawTable, expected: Expectations) -> Chunk:
    columns = type_columns(raw.frame, expected)
    frame = pl.DataFrame([column.series for column in columns])
    reading = Reading(
        names=tuple(frame.columns),
        kinds=tuple(map(kind_of, frame.dtypes)),
        spellings={c.series.name: c.spelling for c in columns if c.spelling != Spelling()},
        header=raw.header,
        missing=expected.missing,
        separator=expected.separator,
    )
    return Chunk(frame, raw.notes + [note for c in columns for note in c.notes], reading)


def _digit_codes(frame: pl.DataFrame) -> set[str]:
    has_numbers = any(dtype.is_numeric() for dtype in frame.dtypes)
    return {
        series.name
        for series in frame
        if series.dtype == pl.String
        and without_pattern(series).head(100).str.contains("^[0-9]*$").all()
        and are_digit_codes(series.name, as_text(from_polars(series)), lambda: has_numbers)
    }


def _check_options(separator: str | None, decimal: str | None, date_order: str | None) -> None:
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise NeurotabError(f"The separator must be one character, not {quoted(separator)}.")
    if decimal not in (None, ".", ","):
        raise NeurotabError(f"The decimal mark must be '.' or ',', not {quoted(decimal)}.")
    if date_order not in (None, "dmy", "mdy", "ymd"):
        raise NeurotabError(f"The date order must be dmy, mdy or ymd, not {quoted(date_order)}.")


def _encoding_of(like: Any) -> Encoding:
    fitted = getattr(like, "model_", like)
    encoding = getattr(fitted, "encoding", fitted)
    if not isinstance(encoding, Encoding):
        raise NeurotabError(f"like= needs a fitted table model, not this {type(like).__name__}.")
    return encoding


def _table_of(
    source: Grid | pl.DataFrame, header: bool | None, model: Encoding | None, notes: list[str]
) -> tuple[pl.DataFrame, bool]:
    """The rows under their names (the model's, where it has them), and if a header gave them."""
    layouts: list[list[str]] = []  # a file to predict on has the target, or has not
    had_header = True
    if model is not None:
        had_header = model.named and (model.reading is None or model.reading.header)
        layouts = [list(model.reading.names)] if model.reading else []
        layouts.append([column.name for column in model.columns])
    if isinstance(source, Grid):
        frame, has_header = cut_table(
            source, notes, header=header, known_names=layouts, had_header=had_header
        )
    elif source.is_empty():
        raise NeurotabError("The file has no rows of data.")
    else:
        frame, has_header = _renamed(source, unique_names(source.columns)), True
    check_width(frame.width)

    if model is None:
        if not has_header and header is None:
            notes.append("Found no header, so columns go by position; --header overrides that.")
        return frame, has_header
    known = list(dict.fromkeys(name for names in layouts for name in names))
    found = {i: name for name, i in zip(known, locate(frame.columns, known), strict=True)}
    if has_header and (had_header or found.keys() - {None}):
        return _renamed(frame, [found.get(i, name) for i, name in enumerate(frame.columns)]), True
    names = next((names for names in layouts if len(names) == frame.width), None)
    if names is None:
        raise NeurotabError(
            f"Its columns must go by position, but it has {frame.width} and the model expects "
            f"{' or '.join(dict.fromkeys(str(len(names)) for names in layouts))}."
        )
    if had_header or has_header:
        notes.append("Took the columns by position, in the order of the training table.")
    return _renamed(frame, names), has_header


def _renamed(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    return pl.DataFrame([series.alias(name) for series, name in zip(frame, names, strict=True)])


def _known_columns(model: Encoding) -> dict[str, Column]:
    """What each column held: the training file says so for the target, and for coded categories."""
    columns = columns_read(model.reading or Reading())
    for column in model.used:
        if column.kind != "category" or column.name not in columns:
            columns[column.name] = column
    return columns


def columns_read(reading: Reading) -> dict[str, Column]:
    return {
        name: Column(name, kind, spelling=reading.spellings.get(name, Spelling()))
        for name, kind in zip(reading.names, reading.kinds, strict=True)
    }
