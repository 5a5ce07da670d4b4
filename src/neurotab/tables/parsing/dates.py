"""Dates and times of day as people write them."""

import re
from math import isnan, nan

import numpy as np
from msgspec.structs import replace

from neurotab.messages import quoted
from neurotab.tables.frames.cells import Floats, Numbers
from neurotab.tables.parsing.spelling import AmbiguousError, DateOrder, Spelling

DAY = 86400.0
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")

_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_TIME = re.compile(
    r"(\d\d?)(?:[:.]([0-5]\d)(?:[:.]([0-5]\d(?:[.,]\d+)?))?|(?= ?[ap]\.?m))(?: ?([ap])\.?m\.?)?"
)
_DATE = re.compile(
    rf"(?:(?:{'|'.join(WEEKDAYS)})[a-z]*\.?,? )?"
    rf"(\d{{4}}|\d\d?|{_MONTH})(?:st|nd|rd|th)?([-/. ,年]{{1,2}})"
    rf"(\d\d?|{_MONTH})(?:st|nd|rd|th)?[-/. ,月]{{1,2}}(\d{{4}}|\d\d?)日?"
    rf"(?:(?:t|,? | at ){_TIME.pattern}"
    r" ?(?:z|utc|gmt)?(?:([+-])(\d\d?):?(\d\d)?)?)?"
)
# Spellings that lack a day or separators, rewritten so that the one pattern above reads them.
_REWRITES = [
    (re.compile(pattern), rewritten)
    for pattern, rewritten in (
        (r"((?:19|20)\d\d)([01]\d)([0-3]\d)", r"\1-\2-\3"),
        (r"((?:19|20)\d\d)[-/](0[1-9]|1[0-2])", r"\1-\2-01"),
        (r"(0?[1-9]|1[0-2])[-/]((?:19|20)\d\d)", r"\2-\1-01"),
        (rf"({_MONTH})[-/ ]((?:19|20)\d\d)", r"1 \1 \2"),
        (rf"(\d\d?)({_MONTH})(\d\d|\d{{4}})", r"\1 \2 \3"),
    )
]
ISO = re.compile(r"[1-9]\d{3}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?", re.ASCII)
_VERSION = re.compile(r"(\d\.\d+|\d\d\.\d)\.\d\d?")  # 1.2.10, where a date would be 01.02.10
_DECIMAL = re.compile(r"\d+\.\d+")


def _clock_seconds(hour: str, minute: str, second: str, half: str) -> float:
    hours = int(hour or 0) % 12 + 12 * (half == "p") if half else int(hour or 0)
    seconds = 3600 * hours + 60 * int(minute or 0) + float(second.replace(",", ".") or 0)
    return seconds if seconds <= DAY else nan


def parse_times(labels: list[str]) -> Floats:
    """Seconds since midnight, or NaN."""
    found = (None if _DECIMAL.fullmatch(x) else _TIME.fullmatch(x.lower()) for x in labels)
    return np.array([_clock_seconds(*time.groups("")) if time else nan for time in found])


def _date_pieces(label: str) -> tuple[float, float, float, float, bool, bool]:
    """Three numbers, the time of day in UTC, whether their order is open, whether dots part them.

    If a month's name or a full year in front settles the order, they are day, month and year.
    """
    text = label.lower()
    found = None if _VERSION.fullmatch(text) else _DATE.fullmatch(text)
    for pattern, rewritten in _REWRITES:
        if found is None and (short := pattern.fullmatch(text)):
            found = _DATE.fullmatch(short.expand(rewritten))
    if found is None:
        return nan, nan, nan, nan, False, False
    a, mark, b, c, hour, minute, second, half, sign, zone_hour, zone_minute = found.groups("")
    clock = _clock_seconds(hour, minute, second, half)
    if sign:
        clock -= int(sign + "1") * (3600 * int(zone_hour) + 60 * int(zone_minute or 0))
    is_open = len(a) <= 2 and b.isdigit()
    if not a.isdigit():
        a, b = b, a
    elif len(a) == 4:
        a, c = c, a
    month = int(b) if b.isdigit() else MONTHS.index(b[:3]) + 1
    return int(a) if a.isdigit() else nan, month, int(c), clock, is_open, mark[0] == "."


def is_moment(label: str) -> bool:
    """Whether it has the shape of a date or a time."""
    return _TIME.fullmatch(label.lower()) is not None or not isnan(_date_pieces(label)[0])


def parse_dates(labels: list[str], known: Spelling) -> tuple[Floats, Spelling, str | None]:
    """Seconds since 1970 in UTC (or NaN), the spelling, and a label whose order is ambiguous."""
    if all(map(ISO.fullmatch, labels)):
        try:
            return np.array(labels, dtype="M8[us]").view("i8") / 1e6, known, None
        except ValueError:  # such as 30 February
            pass
    a, b, c, clock, is_open, dotted = np.array(list(map(_date_pieces, labels))).T
    days = civil_days(_full_year(c), b, a)
    rows = np.flatnonzero(is_open)
    if not len(rows):
        return days * DAY + clock, known, None
    a, b, c = a[rows], b[rows], c[rows]
    choices: dict[DateOrder, Floats] = {
        "dmy": days[rows],
        "mdy": civil_days(_full_year(c), a, b),
        "ymd": civil_days(_full_year(a), b, c),
    }
    order, doubt = _order(choices, known.date_order, bool(dotted[rows].all()))
    days[rows] = choices[order]
    ambiguous = None if doubt is None else labels[rows[doubt]]
    if (a != b).any():  # 1/1/2024 shows no order worth remembering
        known = replace(known, date_order=order)
    return days * DAY + clock, known, ambiguous


def _order(
    days: dict[DateOrder, Floats], known: DateOrder | None, dotted: bool
) -> tuple[DateOrder, int | None]:
    """The order that reads the most dates and, if that is in doubt, the position of an example."""
    valid = {order: ~np.isnan(values) for order, values in days.items()}
    if known is not None and valid[known].sum() >= max(v.sum() for v in valid.values()):
        return known, None
    only_dmy, only_mdy = valid["dmy"] & ~valid["mdy"], valid["mdy"] & ~valid["dmy"]
    best: DateOrder = "mdy" if only_mdy.sum() > only_dmy.sum() else "dmy"
    if valid["ymd"].sum() > 1.05 * valid[best].sum():
        return "ymd", None
    fewer, more = sorted([only_dmy.sum(), only_mdy.sum()])
    shown = more > 20 * fewer or (dotted and best == "dmy")  # nobody writes month.day.year
    differs = np.abs(days["dmy"] - days["mdy"]) > 0
    doubtful = np.flatnonzero(differs | only_dmy | only_mdy)
    return best, None if shown or not len(doubtful) else int(doubtful[0])


def _full_year(year: Floats) -> Floats:
    return np.where(year > 99, year, np.where(year < 69, 2000 + year, 1900 + year))


def civil_days(year: Floats, month: Floats, day: Floats) -> Floats:
    """Days since 1970, or NaN where there is no such date."""
    valid = (year >= 1000) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64)
    first, following = ((months + k).astype("M8[M]").astype("M8[D]").view("i8") for k in (0, 1))
    return np.where(valid & (day <= following - first), first + day - 1, np.nan)


def compact_dates(numbers: Numbers) -> Floats:
    """Seconds since 1970 for numbers such as 20240131, and NaN for any other."""
    plausible = (numbers >= 19000101) & (numbers <= 20991231) & (numbers == np.floor(numbers))
    digits = np.where(plausible, numbers, 0).astype(np.float64)
    return civil_days(digits // 10000, digits // 100 % 100, digits % 100) * DAY


def ambiguous_date(name: str, label: str) -> AmbiguousError:
    return AmbiguousError(
        f"In column {quoted(name)}, dates such as {quoted(label)} could have the day or the month "
        "first: say which with --date-order dmy or --date-order mdy (date_order= in read_table)."
    )
