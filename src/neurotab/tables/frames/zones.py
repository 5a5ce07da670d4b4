"""Time zones, named as "Europe/Oslo", "UTC" or "+05:30". Times and offsets are in seconds."""

import datetime as dt
import re
from bisect import bisect
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from neurotab.errors import NeurotabError
from neurotab.messages import quoted

Floats = NDArray[np.float64]

_FIXED = re.compile(r"([+-])([01][0-9]|2[0-3]):([0-5][0-9])")
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
# Clock changes are looked for in blocks of about a year, from 1834 to 2208, every three days.
_BLOCK, _STEP = 1 << 25, 1 << 18
EARLIEST, LATEST = -128 * _BLOCK, 224 * _BLOCK


@lru_cache(maxsize=1024)
def zone_named(name: str) -> dt.tzinfo:
    if fixed := _FIXED.fullmatch("+00:00" if name == "UTC" else name):
        minutes = int(fixed[1] + "1") * (60 * int(fixed[2]) + int(fixed[3]))
        return dt.timezone(dt.timedelta(minutes=minutes))
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise NeurotabError(
            f"The time zone {quoted(name)} is not known here: if it is real, install tzdata."
        ) from None


def name_of(zone: Any) -> str:
    """Of a tzinfo from zoneinfo or pytz; "" if it has none."""
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or ""


def fixed_zone(offsets: Floats) -> str:
    """The zone of times that all have one offset, and otherwise ""."""
    if not len(offsets) or (offsets != offsets[0]).any() or offsets[0] % 60:
        return ""
    hours, minutes = divmod(int(abs(offsets[0])) // 60, 60)
    return f"{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}" if offsets[0] else "UTC"


def _offset(name: str, time: float) -> float:
    offset = (_EPOCH + dt.timedelta(seconds=time)).astimezone(zone_named(name)).utcoffset()
    return offset.total_seconds() if offset else 0.0


@lru_cache(maxsize=4096)
def _changes_in(name: str, block: int) -> list[int]:
    found = []
    for start in range(block * _BLOCK, (block + 1) * _BLOCK, _STEP):
        before = _offset(name, start)
        if before != _offset(name, start + _STEP):
            times = range(start, start + _STEP + 1)
            found.append(times[bisect(times, False, key=lambda t: _offset(name, t) != before)])
    return found


@lru_cache(maxsize=256)
def _changes(name: str, first: int, last: int) -> tuple[Floats, Floats]:
    blocks = range(first, last + 1) if isinstance(zone_named(name), ZoneInfo) else ()
    times = [time for block in blocks for time in _changes_in(name, block)]
    return np.array(times, float), np.array([_offset(name, t) for t in (first * _BLOCK, *times)])


def clock_changes(name: str, start: float, end: float) -> tuple[Floats, Floats]:
    """The n times in UTC at which the offset changes, and the n + 1 offsets around them."""
    first, last = (int(min(max(time, EARLIEST), LATEST)) // _BLOCK for time in (start, end))
    return _changes(name, first, last)


def offsets_at(name: str, utc: Floats) -> Floats:
    """What to add to each time to get that on the zone's clocks."""
    start, end = np.fmin.reduce(utc, initial=LATEST), np.fmax.reduce(utc, initial=EARLIEST)
    times, offsets = clock_changes(name, start, end)
    return offsets[times.searchsorted(utc, "right")]
