"""One column from any library, brought to one of three plain forms: numbers, moments or text."""

import datetime as dt
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurotab.errors import NeurotabError
from neurotab.tables.frames.zones import fixed_zone, name_of, offsets_at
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
    """Seconds since 1970 on the local clock (a date), since midnight (a time) or in all (a
    duration), with NaN for a gap.
    """

    kind: Literal["date", "time", "duration"]
    seconds: Floats
    offsets: Floats | None = None  # from UTC; NaN for a date without a zone
    zone: str = ""  # its name, if all the dates have the same

    def own_zone(self) -> str:
        if self.zone or self.offsets is None:
            return self.zone
        return fixed_zone(self.offsets[~np.isnan(self.seconds)])

    def in_zone(self, zone: str) -> Floats:
        """On that zone's clocks, or for "" each on its own. A date without a zone stays."""
        if self.offsets is None or zone in ("", self.zone):
            return self.seconds
        utc = self.seconds - self.offsets
        moved = utc if zone == "UTC" else utc + offsets_at(zone, utc)
        return np.where(np.isnan(utc), self.seconds, moved)


class _Rounded(np.ndarray):
    """Integers with gaps, as floats that are too short for them. As labels they stay exact."""

    exact: Callable[[], Sequence[Any]] | None = None


Cells = Numbers | Text | Moments

_NUMBER_TYPES = (int, float, np.integer, np.floating, np.bool_, Decimal, type(None))
_ONE_ROW = np.zeros(1, np.intp)
_SHORT = 200  # rows up to which Python is quicker than Polars
_forks: list[None] = []  # Polars' threads are lost in a fork, and what waits for them hangs
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _forks.append(None))


def _keeping_digits(values: Floats, exact: Callable[[], Sequence[Any]]) -> Floats:
    if not (np.abs(values) >= 2**53).any():
        return values
    rounded = values.view(_Rounded)
    rounded.exact = exact
    return rounded


def as_text(cells: Cells) -> Text:
    if isinstance(cells, Text):
        return cells
    if isinstance(cells, _Rounded) and cells.exact:
        return _factorised(list(map(label_of, cells.exact())))
    values = cells.in_zone("UTC") if isinstance(cells, Moments) else cells
    distinct, index = np.unique(values, return_inverse=True)
    if isinstance(cells, Moments) and cells.kind != "duration":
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
        return Moments("duration", _seconds(values))
    return from_objects(values.tolist())


def _seconds(durations: NDArray[Any]) -> Floats:
    return np.asarray(durations / np.timedelta64(1, "s"), dtype=np.float64)


def _zoned(utc: NDArray[Any], zone: str) -> Moments:
    seconds = _seconds(utc.astype("M8[us]") - np.datetime64(0, "us"))
    offsets = offsets_at(zone, seconds)
    return Moments("date", seconds + offsets, offsets, zone)


def from_objects(values: Sequence[Any]) -> Cells:
    if len(values) == 1 and type(values[0]) in (str, float):  # a server's usual case
        return np.array(values) if type(values[0]) is float else Text([values[0]], _ONE_ROW)
    types = set(map(type, values))
    if types == {str}:
        return _factorised(values)
    if types == {float} or types == {bool}:
        return np.array(values)
    if types == {int}:
        integers = np.array(values)
        return integers if integers.dtype.kind in "iu" else _factorised(list(map(str, values)))
    if np.timedelta64 not in types and all(issubclass(t, _NUMBER_TYPES) for t in types):
        with suppress(OverflowError, ValueError):
            floats = np.array(values, dtype=np.float64)
            is_exact = types <= {float, type(None)}
            return floats if is_exact else _keeping_digits(floats, lambda: values)
    if any(issubclass(t, complex) for t in types):
        refuse_complex(np.dtype(complex))
    types = {t for t in types if t.__name__ not in ("NoneType", "NaTType", "NAType")}
    if types and all(issubclass(t, dt.date) for t in types):
        return _from_dates(values)
    if types and all(issubclass(t, dt.timedelta) for t in types):
        seconds = [value.total_seconds() if type(value) in types else np.nan for value in values]
        return Moments("duration", np.array(seconds))
    if any(issubclass(t, float | np.floating | Decimal) for t in types):
        values = list(map(_unmistakable, values))
    return _factorised(list(map(label_of, values)))


def _unmistakable(value: Any) -> Any:
    """Among text, the number 1.234 becomes 1.2340, whose point cannot mark thousands."""
    if isinstance(value, float | np.floating | Decimal) and str(value)[-4:-3] == ".":
        return f"{value!s}0" if str(value)[-3:].isdigit() else value
    return value


def _from_dates(values: Sequence[Any]) -> Moments:
    seconds = np.array(list(map(_seconds_since_1970, values)))
    zones = [getattr(value, "tzinfo", None) for value in values]
    if not any(zones):
        return Moments("date", seconds)
    pairs = list(zip(values, zones, strict=True))
    offsets = np.array([v.utcoffset().total_seconds() if zone else np.nan for v, zone in pairs])
    names = {name_of(zone) for (_, zone), time in zip(pairs, seconds, strict=True) if time == time}
    local = np.where(np.isnan(offsets), seconds, seconds + offsets)
    return Moments("date", local, offsets, names.pop() if len(names) == 1 else "")


def _seconds_since_1970(value: Any) -> float:
    if not isinstance(value, dt.date) or value != value:  # NaT is a date that differs from itself
        return np.nan
    if not isinstance(value, dt.datetime):
        return 86400.0 * (value - dt.date(1970, 1, 1)).days
    return (value if value.tzinfo else value.replace(tzinfo=dt.UTC)).timestamp()


def _factorised(labels: Sequence[str]) -> Text:
    position = {label: i for i, label in enumerate(dict.fromkeys(labels))}
    index = np.fromiter(map(position.__getitem__, labels), np.intp, len(labels))
    return Text(list(position), index)


def from_pandas(series: Any) -> Cells:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return from_array(series.to_numpy())
    if dtype.kind in "biuf":  # nullable, sparse or Arrow-backed
        if series.hasnans:
            floats = series.to_numpy(dtype=np.float64, na_value=np.nan)
            return _keeping_digits(floats, series.tolist) if dtype.kind in "iu" else floats
        return from_array(series.to_numpy())
    if dtype.kind == "M" and hasattr(dtype, "tz"):
        utc, local = (series.array.tz_convert(None), series.array.tz_localize(None))
        seconds = _seconds(np.asarray(local, "M8[us]") - np.datetime64(0, "us"))
        return Moments("date", seconds, _seconds(np.asarray(local - utc)), name_of(dtype.tz))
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
        is_native = dtype not in (pl.Decimal, pl.Int128, pl.Null)
        if is_native and not series.has_nulls():
            return series.to_numpy()
        floats = series.cast(pl.Float64).to_numpy()
        return floats if dtype.is_float() else _keeping_digits(floats, series.to_list)
    if dtype == pl.Time:
        return Moments("time", series.to_physical().cast(pl.Float64).to_numpy() / 1e9)
    if dtype.is_temporal():
        zone = getattr(dtype, "time_zone", None)
        return _zoned(series.to_numpy(), zone) if zone else from_array(series.to_numpy())
    if dtype not in (pl.String, pl.Categorical, pl.Enum):
        return from_objects(series.to_list())
    if _forks or len(series) <= _SHORT:
        found = _factorised([label or GAP for label in series.to_list()])
        return Text(found.labels, found.index, declared=dtype != pl.String)
    text = series.cast(pl.String).fill_null(GAP)
    distinct = text.unique(maintain_order=True)
    index = text.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.intp)
    return Text(distinct.to_list(), index, declared=dtype != pl.String)


def from_column(values: Any) -> Cells:
    """A column from any library, or a sequence."""
    if isinstance(values, list | tuple):
        if len(values) > _SHORT and type(values[0]) in (int, float, bool, str):
            # Polars is the quickest, if all are alike.
            with suppress(TypeError, ValueError, OverflowError):
                return from_polars(pl.Series(values))
        return from_objects(values)
    if isinstance(values, pl.Series):
        return from_polars(values)
    if hasattr(values, "iloc"):
        return from_pandas(values)
    if hasattr(values, "to_pylist"):  # Arrow
        if zone := getattr(values.type, "tz", None):
            return _zoned(np.asarray(values), zone)
        return from_objects(values.to_pylist()) if _forks else from_polars(pl.Series(values))
    return from_array(values) if type(values) is np.ndarray else from_objects(list(values))
