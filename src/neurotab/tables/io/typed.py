"""A file's column of text to a Polars column of numbers, dates, booleans or tidy labels."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from neurotab.tables.encoding.column import Column
from neurotab.tables.encoding.profile import count_labels
from neurotab.tables.encoding.summary import slip_notes
from neurotab.tables.frames.cells import Text, as_text, from_polars
from neurotab.tables.labels import TEXT_GAPS, is_number_gap, tidy
from neurotab.tables.notes import stray_note
from neurotab.tables.parsing import durations
from neurotab.tables.parsing.ambiguity import Batch
from neurotab.tables.parsing.dates import DAY, ISO
from neurotab.tables.parsing.inference import Parsed, infer_type
from neurotab.tables.parsing.numbers import CODE, marked_numbers
from neurotab.tables.parsing.spelling import Kind, Spelling

_WHOLE = re.compile(r"[+-]?(0|[1-9][0-9]*)([.,]00?)?")
_DECIMAL = re.compile(r"[+-]?[0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?")
_CLASS_WORDS = ("none", "nil", "missing", "unknown")  # gaps among amounts, but not among classes


class Typed(NamedTuple):
    series: pl.Series
    spelling: Spelling = Spelling()
    notes: Sequence[str] = ()


def kind_of(dtype: pl.DataType) -> Kind:
    if dtype.is_numeric() or dtype == pl.Duration:
        return "number"
    if dtype.is_temporal():
        return "time" if dtype == pl.Time else "date"
    return "boolean" if dtype == pl.Boolean else "category"


def without_markers(series: pl.Series, markers: Sequence[str]) -> pl.Series:
    """The user's markers as gaps. Among numbers, -200 also matches -200.0."""
    if not markers:
        return series
    if series.dtype in (pl.String, pl.Categorical, pl.Enum):
        marked = series.cast(pl.String).is_in(markers)
    elif series.dtype.is_numeric():
        numbers = pl.Series(marked_numbers(tuple(markers)), dtype=pl.Float64)
        dtype = series.dtype if series.dtype.is_float() else pl.Float64
        marked = series.cast(dtype).is_in(numbers.cast(dtype).implode())
    else:
        return series
    return series.to_frame("x").select(pl.when(~marked).then("x").alias(series.name)).to_series()


def as_written(series: pl.Series) -> Typed:
    return Typed(without_markers(series, sorted(TEXT_GAPS)))


def infer_column(series: pl.Series, known: Spelling) -> Typed:
    plain = _plain_numbers(series, known)
    if plain and not plain.series.is_null().all():
        whole = series.filter(plain.series == plain.series.floor())  # only these can be codes
        if not whole.str.contains(CODE.pattern).any():
            return plain
    if dates := _iso_dates(series, known):
        return dates
    text = as_text(from_polars(series))
    parsed = infer_type(text, series.name, known)
    if parsed is None or (parsed.kind == "boolean" and not _spells_true_and_false(text)):
        # Yes and no stay words, so that a target keeps them, and ids stay as they are written.
        is_id = len(text.labels) > max(20, len(series) / 2)
        return as_written(series) if is_id else tidy_labels(series.name, text)
    strays = [stray_note(series.name, parsed.kind, parsed.stray_cells, parsed.stray_words)]
    return _from_parsed(series, parsed, strays if parsed.stray_cells else [])


def infer_target(series: pl.Series, known: Spelling, task: str | None, is_typed: bool) -> Typed:
    """Classes stay as written, unless they are plain numbers, or true and false, in a format
    without types. Without a `task`, more than two numbers are a quantity.
    """
    if task != "classification":
        inferred = infer_column(series, known)
        is_number = kind_of(inferred.series.dtype) == "number"
        if task or (is_number and inferred.series.drop_nulls().n_unique() > 2):
            return inferred
    text = as_text(from_polars(series))
    labels = {
        x for x in map(tidy, text.labels) if not is_number_gap(x) or x.lower() in _CLASS_WORDS
    }
    is_plain = all(map(_WHOLE.fullmatch, labels)) or {*map(str.lower, labels)} <= {"true", "false"}
    if not is_plain and all(map(_DECIMAL.fullmatch, labels)):  # two values, or not classes at all
        values = {float(label.replace(",", ".")) for label in labels}
        is_code = any(map(CODE.match, labels))
        is_plain = not is_code and (len(values) == len(labels) == 2 or len(values) > 100)
    if is_plain and not is_typed:
        return infer_column(series, known)
    return tidy_labels(series.name, text)


def read_column(series: pl.Series, column: Column, known: Spelling, batch: Batch) -> Typed:
    """A column whose kind a model knows, and is not categories."""
    plain = _iso_dates(series, known) if column.kind == "date" else None
    if column.kind in ("number", "boolean") and known.unit not in durations.UNITS:
        mark = known.decimal or "."
        plain = None if mark in batch.doubted else _plain_numbers(series, known)
        if plain and plain.series.dtype.is_float() and series.str.contains(f"[{mark}]").any():
            batch.agree(column.name, mark)
    if plain:
        return plain
    text = as_text(from_polars(series))
    if column.kind == "boolean" and not _spells_true_and_false(text):
        return as_written(series)
    return _from_parsed(series, column.parse(text, known, batch), batch.notes)


def _plain_numbers(series: pl.Series, known: Spelling) -> Typed | None:
    """The usual case, without leaving Polars: digits and the file's decimal mark."""
    mark = known.decimal or "."
    if mark == ",":
        if series.str.contains(".", literal=True).any():
            return None
        series = series.str.replace(",", ".", literal=True)
    if (integers := _cast_whole(series, pl.Int64)) is not None:
        return Typed(integers, known)
    if (floats := _cast_whole(series, pl.Float64)) is not None:
        return Typed(floats.fill_nan(None), replace(known, decimal=mark))
    return None


def _cast_whole(series: pl.Series, dtype: type[pl.DataType]) -> pl.Series | None:
    """None if any value does not fit, which the first few usually show."""
    for part in (series.head(20), series):
        cast = part.cast(dtype, strict=False)
        if cast.null_count() > part.null_count():
            return None
    return cast


def _iso_dates(series: pl.Series, known: Spelling) -> Typed | None:
    """The usual case for dates, likewise."""
    is_iso = (part.str.contains(f"^{ISO.pattern}$").all() for part in (series.head(20), series))
    if series.is_null().all() or not all(is_iso):
        return None
    try:
        moments = series.str.to_datetime(time_unit="us", strict=False)
    except pl.exceptions.PolarsError:
        return None
    is_whole = moments.null_count() == series.null_count()
    return Typed(_days_if_whole(moments), known) if is_whole else None


def _days_if_whole(moments: pl.Series) -> pl.Series:
    days = moments.cast(pl.Date)
    return days if (days.cast(moments.dtype) == moments).all() else moments


def _spells_true_and_false(text: Text) -> bool:
    return all(
        x.casefold() in ("true", "false") or is_number_gap(x) for x in map(tidy, text.labels)
    )


def _from_parsed(written: pl.Series, parsed: Parsed, notes: Sequence[str]) -> Typed:
    series = pl.Series(written.name, parsed.values, nan_to_null=True)
    present = parsed.values[~np.isnan(parsed.values)]
    if parsed.kind == "boolean":
        series = series.cast(pl.Boolean)
    elif parsed.kind == "time":
        series = (series % DAY * 1e9).round().cast(pl.Int64).cast(pl.Time)
    elif parsed.kind == "date" or parsed.spelling.unit in durations.UNITS:
        micro = (series * 1e6).round().cast(pl.Int64, strict=False)
        is_date = parsed.kind == "date"
        series = (
            _days_if_whole(micro.cast(pl.Datetime("us")))
            if is_date
            else micro.cast(pl.Duration("us"))
        )
    elif (present == np.floor(present)).all():
        is_short = (np.abs(present) < 2**53).all()
        whole = (series if is_short else written.str.strip_chars()).cast(pl.Int64, strict=False)
        series = whole if (whole.is_null() == series.is_null()).all() else series
    return Typed(series, parsed.spelling, notes)


def tidy_labels(name: str, text: Text) -> Typed:
    _, level_of, _ = count_labels(text)
    levels = pl.Series(name, [level_of.get(label) or None for label in text.labels], pl.String)
    return Typed(levels.gather(text.index), notes=slip_notes(name, level_of))
