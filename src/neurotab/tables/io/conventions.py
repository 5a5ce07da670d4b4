"""Typing all the columns of a file: by a model's conventions, or by those that the file shows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from msgspec.structs import replace

from neurotab.errors import NeurotabError
from neurotab.messages import quoted
from neurotab.tables.encoding.column import Column
from neurotab.tables.frames.cells import without_pattern
from neurotab.tables.io import typed
from neurotab.tables.io.typed import Typed
from neurotab.tables.labels import label_of, tidy
from neurotab.tables.parsing.ambiguity import Batch
from neurotab.tables.parsing.numbers import shown_decimal_mark
from neurotab.tables.parsing.spelling import DecimalMark, Reading, Spelling

SHEET = ""  # in place of a separator
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 200, 50
# A spreadsheet's numbers arrive with points, and few people put decimal commas in CSV.
_USUAL_DECIMAL: dict[str | None, DecimalMark] = {SHEET: ".", ",": "."}
_DOUBTED: dict[tuple[str | None, str | None], str] = {(";", "."): ",", (",", ","): "."}


@dataclass(frozen=True)
class Expectations:
    given: Spelling  # the user's options
    separator: str | None  # None if the format has types
    missing: tuple[str, ...]
    text: Collection[str]  # columns to leave as they are written
    targets: Mapping[str, str | None] = field(default_factory=dict)  # to fit, each with its task
    # What a model knows, or a sample of this same file has shown.
    columns: Mapping[str, Column] | None = None
    needed: Collection[str] = ()  # of which these must be readable
    training: Reading | None = None  # None for a model fitted on a frame
    sampled: bool = False
    conventions: dict[str, str] = field(default_factory=dict)  # as `Batch` has them


def type_columns(frame: pl.DataFrame, expected: Expectations) -> list[Typed]:
    """Among columns that no model knows, what one shows of its conventions settles another."""
    known, shown = expected.columns or {}, expected.given
    texts = [series for series in frame if series.dtype == pl.String]
    if expected.separator == SHEET:
        shown = replace(shown, decimal=".")
    elif not shown.decimal and any(series.name not in known for series in texts):
        shown = replace(shown, decimal=_shown_decimal(texts))
    done: dict[str, Typed] = {}
    for series in frame:
        try:
            done[series.name] = _type_column(series, shown, expected)
        except NeurotabError:
            if series.name in expected.needed:
                raise
    orders = {column.spelling.date_order for column in done.values()} - {None}
    if len(orders) == 1:
        shown = replace(shown, date_order=shown.date_order or orders.pop())
    for name in [name for name in frame.columns if name not in done]:
        try:
            done[name] = _type_column(frame[name], shown, expected)
        except NeurotabError:
            if expected.columns is None:
                raise
            done[name] = typed.as_written(without_pattern(frame[name]))
    if not (expected.training or expected.sampled or expected.missing):
        for name in [name for name in frame.columns if name in expected.needed]:
            _refuse_unknown_marker(done[name].series, known[name])
    return [done[name]._replace(series=done[name].series.alias(name)) for name in frame.columns]


def _type_column(series: pl.Series, shown: Spelling, expected: Expectations) -> Typed:
    name = series.name
    series = typed.without_markers(without_pattern(series), expected.missing)
    if series.dtype != pl.String:
        return Typed(series.fill_nan(None) if series.dtype.is_float() else series)
    column = (expected.columns or {}).get(name)
    if name in expected.text or (column and column.kind == "category"):
        return typed.as_written(series)
    known = replace(shown, decimal=shown.decimal or _USUAL_DECIMAL.get(expected.separator))
    if column:
        result = typed.read_column(series, column, *_as_the_model_has_it(series, column, expected))
    elif name in expected.targets:
        is_typed = expected.separator is None
        result = typed.infer_target(series, known, expected.targets[name], is_typed)
    else:
        result = typed.infer_column(series, known)
    if not column and known.decimal is None and result.series.dtype.is_float():
        result = result._replace(notes=[*result.notes, *_point_doubt(series)])
    return result._replace(series=typed.without_markers(result.series, expected.missing))


def _as_the_model_has_it(
    series: pl.Series, column: Column, expected: Expectations
) -> tuple[Spelling, Batch]:
    """A mark is doubted where the model takes it for thousands, and the separator says not."""
    own, given, separator = column.spelling, expected.given, expected.separator
    before = expected.training.separator if expected.training else None
    decimal, doubted = own.decimal or _USUAL_DECIMAL.get(separator), ""
    if separator == SHEET and not series.str.contains(",", literal=True).any():
        given = replace(given, decimal=None)
    if expected.sampled:
        given = own
    elif separator == SHEET and decimal == ",":
        decimal, doubted = (",", ".") if before == SHEET else (".", ",")
    elif decimal is None and separator == ";" and not expected.training:
        doubted = "." * bool(_point_doubt(series))
    elif before not in (None, separator):
        doubted = _DOUBTED.get((separator, decimal), "")
    is_given = expected.sampled or bool(
        given.date_order if column.kind == "date" else given.decimal
    )
    batch = Batch([], expected.conventions, True, is_given, "" if is_given else doubted)
    order = given.date_order or own.date_order
    return replace(own, decimal=given.decimal or decimal, date_order=order), batch


def _refuse_unknown_marker(series: pl.Series, column: Column) -> None:
    """A repeated, far-out value may be what the column's gaps in training were written as."""
    if column.kind != "number" or not column.gaps or not series.dtype.is_numeric():
        return
    values, (low, high) = series.cast(pl.Float64).to_numpy(), column.bounds
    far = (values < (max(low, 0) if column.low >= 0 else low)) | (values > high)
    distinct, counts = np.unique(values[far & np.isfinite(values)], return_counts=True)
    if counts.max(initial=0) > 1:
        marker = label_of(distinct[counts.argmax()])
        raise NeurotabError(
            f"Column {quoted(column.name)} had gaps in training, and now has the far-out value "
            f"{marker} in {counts.max():,} rows: pass --missing={marker} (missing=) if it marks a "
            "gap, or --missing='' (missing='') if it is real."
        )


def _marked_sample(series: pl.Series) -> list[str]:
    """Some of the column's values, or none if they have no point or comma."""
    labels = without_pattern(series).head(_SAMPLE_ROWS).drop_nulls().to_list()
    return list(map(tidy, labels)) if any("." in x or "," in x for x in labels) else []


def _shown_decimal(columns: list[pl.Series]) -> DecimalMark | None:
    samples = filter(None, map(_marked_sample, columns[:_SAMPLE_COLUMNS]))
    marks = set(map(shown_decimal_mark, samples)) - {None}
    return marks.pop() if len(marks) == 1 else None


def _point_doubt(series: pl.Series) -> list[str]:
    """A note if every point could mark thousands, as it does where semicolons part the fields."""
    pointed = series.filter(series.str.contains(".", literal=True)).head(_SAMPLE_ROWS)
    if pointed.is_empty() or shown_decimal_mark(pointed.to_list()) or "," in pointed[0]:
        return []
    return [
        f"In column {quoted(series.name)}, took the point of {quoted(pointed[0])} as the decimal "
        "mark; if it marks thousands, pass --decimal , (decimal=)."
    ]
