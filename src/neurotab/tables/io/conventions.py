"""Typing all the columns of a file. What one column shows of its conventions settles another."""

from collections.abc import Collection
from dataclasses import dataclass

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
from neurotab.tables.parsing.numbers import shown_decimal_mark
from neurotab.tables.parsing.spelling import AmbiguousError, DecimalMark, Spelling

_SAMPLE_ROWS, _SAMPLE_COLUMNS = 200, 50


@dataclass(frozen=True)
class Expectations:
    given: Spelling  # the user's options
    usual_decimal: DecimalMark | None  # what the format suggests, when nothing else does
    missing: tuple[str, ...]
    text: Collection[str]  # columns to leave as they are written
    columns: dict[str, Column] | None  # those that a model knows; None without a model
    needed: Collection[str]  # of which these must be readable
    markers_known: bool  # false if a model's training gaps may have been written as numbers


def type_columns(frame: pl.DataFrame, expected: Expectations) -> list[Typed]:
    texts = [without_pattern(series) for series in frame if series.dtype == pl.String]
    shown = replace(expected.given, decimal=expected.given.decimal or _shown_decimal(texts))
    done: dict[str, Typed] = {}
    for series in frame:
        try:
            done[series.name] = _type_column(series, shown, expected)
        except NeurotabError:
            continue  # tried again below, with what the other columns have shown
    orders = {column.spelling.date_order for column in done.values()} - {None}
    if len(orders) == 1:
        shown = replace(shown, date_order=shown.date_order or orders.pop())
    for name in [name for name in frame.columns if name not in done]:
        try:
            done[name] = _type_column(frame[name], shown, expected)
        except NeurotabError as error:
            is_idle = expected.columns is not None and name not in expected.needed
            if not is_idle or (
                isinstance(error, AmbiguousError) and name in (expected.columns or ())
            ):
                raise
            done[name] = typed.as_written(without_pattern(frame[name]))
    for name in () if expected.markers_known else done.keys() & expected.needed:
        _refuse_unknown_marker(done[name].series, (expected.columns or {})[name])
    return [done[name]._replace(series=done[name].series.alias(name)) for name in frame.columns]


def _type_column(series: pl.Series, shown: Spelling, expected: Expectations) -> Typed:
    name = series.name
    series = typed.without_markers(without_pattern(series), expected.missing, shown)
    if series.dtype != pl.String:
        return Typed(series.fill_nan(None) if series.dtype.is_float() else series)
    column = (expected.columns or {}).get(name)
    if name in expected.text or (column and column.kind == "category"):
        return typed.as_written(series)
    known = column.spelling if column else Spelling()
    known = replace(
        known,
        decimal=shown.decimal or known.decimal or expected.usual_decimal,
        date_order=shown.date_order or known.date_order,
    )
    if column and column.kind != "boolean":
        result = typed.read_column(series, column, known)
    else:
        result = typed.infer_column(series, known)
        if known.decimal is None and result.series.dtype.is_float():
            result = result._replace(notes=[*result.notes, *_point_doubt(series)])
    return result._replace(series=typed.without_markers(result.series, expected.missing, known))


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
    labels = series.head(_SAMPLE_ROWS).drop_nulls().to_list()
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
