"""One column from any library, brought to one of three plain forms: numbers, moments or text."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurotab.errors import NeurotabError
from neurotab.tables.labels import GAP, label_of

Floats = NDArray[np.float64]
Numbers = NDArray[Any]  # booleans, integers, or floats with NaN for a gap


@dataclass(slots=True)
class Text:
    """Row i holds `labels[index[i]]`, so that work on text is done once per distinct value."""

    labels: list[str]  # as written; "" is a gap; a label may repeat or go unused
    index: NDArray[np.integer]
    declared: bool = False  # the frame's own type says that these are categories

    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.index, minlength=len(self.labels))


@dataclass(slots=True)
class Moments:
    """Seconds since 1970 in UTC (a date) or since midnight (a time), with NaN for a gap."""

    kind: Literal["date", "time"]
    seconds: Floats


Cells = Numbers | Text | Moments

_NUMBER_TYPES = (int, float, np.integer, np.floating, np.bool_, Decimal, type(None))


def as_text(cells: Cells) -> Text:
    if isinstance(cells, Text):
        return cells
    values = cells.seconds if isinstance(cells, Moments) else cells
    distinct, index = np.unique(values, return_inverse=True)
    if isinstance(cells, Moments):
        return Text([_moment_label(cells.kind, seconds) for seconds in distinct], index)
    return Text([label_of(value) for value in distinct], index)


def _moment_label(kind: str, seconds: float) -> str:
    if np.isnan(seconds):
        return GAP
    day, _, clock = str(np.datetime64(round(seconds * 1000), "ms")).partition("T")
    clock = clock.removesuffix(".000")
    return clock if kind == "time" else f"{day} {clock}".removesuffix(" 00:00:00")


def refuse_complex(dtype: Any) -> None:
    if dtype.kind == "c":
        raise NeurotabError(
            "Complex data not supported: give the real and imaginary parts as two columns."
        )


def from_array(values: NDArray[Any]) -> Cells:
    refuse_complex(values.dtype)
    if values.dtype.kind in "biuf":
        return values
    if values.dtype.kind == "M":
        return Moments("date", _seconds(values.astype("M8[us]") - np.datetime64(0, "us")))
    if values.dtype.kind == "m":
        return _seconds(values)
    return from_objects(values.tolist())


def _seconds(durations: NDArray[Any]) -> Floats:
    return np.asarray(durations / np.timedelta64(1, "s"), dtype=np.float64)


def from_objects(values: Sequence[Any]) -> Cells:
    types = set(map(type, values))
    if types == {str}:
        return _factorised(values)
    if types == {float} or types == {bool}:
        return np.array(values)
    if types == {int}:
        integers = np.array(values)
        return integers if integers.dtype.kind in "iu" else _factorised(list(map(str, values)))
    if np.timedelta64 not in types and all(issubclass(t, _NUMBER_TYPES) for t in types):
        return np.array(values, dtype=np.float64)
    if any(issubclass(t, complex) for t in types):
        refuse_complex(np.dtype(complex))
    types = {t for t in types if t.__name__ not in ("NoneType", "NaTType", "NAType")}
    if types and all(issubclass(t, dt.date) for t in types):
        return Moments("date", np.array(list(map(_seconds_since_1970, values))))
    if types and all(issubclass(t, dt.timedelta) for t in types):
        return np.array([v.total_seconds() if type(v) in types else np.nan for v in values])
    return _factorised(list(map(label_of, values)))


def _seconds_since_1970(value: Any) -> float:
    if not isinstance(value, dt.date) or value != value:  # NaT is a date that differs from itself
        return np.nan
    if not isinstance(value, dt.datetime):
        return 86400.0 * (value - dt.date(1970, 1, 1)).days
    return (value if value.tzinfo else value.replace(tzinfo=dt.UTC)).timestamp()


def _factorised(labels: Sequence[str]) -> Text:
    if len(labels) == 1:
        return Text(list(labels), np.zeros(1, np.intp))
    position = {label: i for i, label in enumerate(dict.fromkeys(labels))}
    index = np.fromiter(map(position.__getitem__, labels), np.intp, len(labels))
    return Text(list(position), index)


def from_pandas(series: Any) -> Cells:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return from_array(series.to_numpy())
    if dtype.kind in "biuf":  # nullable, sparse or Arrow-backed
        if series.hasnans:
            return from_array(series.to_numpy(dtype=np.float64, na_value=np.nan))
        return from_array(series.to_numpy())
    if dtype.kind == "M" and hasattr(dtype, "tz"):
        return from_array(series.dt.tz_convert(None).to_numpy())
    declared = dtype.name == "category" or dtype.name.startswith("dictionary")
    if not declared and "str" not in dtype.name.partition("<")[0].replace("struct", ""):
        return from_objects(series.tolist())
    index, distinct = series.array.factorize()
    labels = [*map(label_of, distinct.tolist()), GAP]
    return Text(labels, index % len(labels), declared)  # pandas marks a gap with -1


def without_pattern(series: pl.Series) -> pl.Series:
    """Polars takes a name such as "^a$" for a pattern, and then cannot find its own column."""
    name = series.name
    return series.alias(f"{name} ") if name.startswith("^") and name.endswith("$") else series


def from_polars(series: pl.Series) -> Cells:
    series, dtype = without_pattern(series), series.dtype
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        as_is = dtype.is_float() or dtype in (pl.Int64, pl.UInt64, pl.Int32, pl.Boolean)
        return (series if as_is and not series.has_nulls() else series.cast(pl.Float64)).to_numpy()
    if dtype == pl.Time:
        return Moments("time", series.to_physical().cast(pl.Float64).to_numpy() / 1e9)
    if dtype.is_temporal():
        return from_array(series.to_numpy())
    if dtype not in (pl.String, pl.Categorical, pl.Enum):
        return from_objects(series.to_list())
    text = series.cast(pl.String).fill_null(GAP)
    distinct = text.unique(maintain_order=True)
    index = text.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.intp)
    return Text(distinct.to_list(), index, declared=dtype != pl.String)
