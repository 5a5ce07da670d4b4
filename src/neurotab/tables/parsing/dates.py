"""Dates and times of day as people write them."""

import datetime as dt
import re
from collections.abc import Callable
from dataclasses import replace
from math import isnan, nan

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from neurotab.errors import NeurotabError
from neurotab.tables.frames.cells import Floats, Moments, Numbers
from neurotab.tables.frames.zones import offsets_at, zone_named
from neurotab.tables.parsing.ambiguity import Batch, Readings, choose
from neurotab.tables.parsing.spelling import DateOrder, Spelling

DAY = 86400.0
YEAR = 365.2425 * DAY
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
    r" ?(z|utc|gmt)?(?:([+-])([01]?\d|2[0-3]):?([0-5]\d)?)?)?"
)
_YEAR = r"((?:1[89]|2[01])\d\d)"


def _period(year: str, size: str, number: str) -> str:
    """The first day of a half, a quarter, a month or an ISO week."""
    if size != "w":
        return f"{year}-{(int(number) - 1) * {'h': 6, 's': 6, 'q': 3, 'm': 1}[size] + 1}-01"
    try:
        return str(dt.date.fromisocalendar(int(year), int(number), 1))
    except ValueError:
        return ""


def _season(found: re.Match[str]) -> str:
    return f"{found[1]}-07-01" if str(int(found[1]) + 1).endswith(found[2]) else ""


# Spellings that lack a day or separators, rewritten so that the one pattern above reads them.
_SHORT_FORMS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"((?:19|20)\d\d)([01]\d)([0-3]\d)": r"\1-\2-\3",
    r"((?:19|20)\d\d)[-/](0[1-9]|1[0-2])": r"\1-\2-01",
    r"(0?[1-9]|1[0-2])[-/]((?:19|20)\d\d)": r"\2-\1-01",
    rf"({_MONTH})(?:[-/ ]{_YEAR}|(?:-| ?')(\d\d))": r"1 \1 \2\3",
    rf"{_YEAR}[- ]({_MONTH})": r"1 \2 \1",
    rf"(\d\d?)({_MONTH})(\d\d|\d{{4}})": r"\1 \2 \3",
    rf"(?:fy ?)?{_YEAR}[-/ ]?([hsqmw])(\d\d?)": lambda found: _period(*found.groups()),
    rf"([hqw])(\d\d?)[-/ ](?:fy ?)?{_YEAR}": lambda found: _period(found[3], found[1], found[2]),
    rf"fy ?{_YEAR}": r"\1-01-01",
    rf"(?:fy ?)?{_YEAR}[-/](\d\d|\d{{4}})": _season,
    r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d": r"\1",
}
_REWRITES = [(re.compile(pattern), rewritten) for pattern, rewritten in _SHORT_FORMS.items()]
_ZONE_NAME = re.compile(r"(?: [(\[]?|\[)(?![AP]M)([A-Z]{2,5}|[A-Z][a-z]+/[\w/+-]{1,40})[)\]]?$")
# Hours ahead of UTC. A name with several meanings, such as CST or IST, is taken as local time.
_ZONE_HOURS = {
    **{"UTC": 0, "GMT": 0, "EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "HKT": 8},
    **{"SGT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}
ISO = re.compile(r"[1-9]\d{3}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?", re.ASCII)
_VERSION = re.compile(r"(\d\.\d+|\d\d\.\d)\.\d\d?")  # 1.2.10, where a date would be 01.02.10
_SERIAL = re.compile(r"[0-9]{4,8}([.,][0-9]+)?")
_ANY_YEAR = 2068  # until the century is chosen
_YEARS_AHEAD = 20
_DECIMAL = re.compile(r"\d+\.\d+")

Counts = NDArray[np.intp]


def _clock_seconds(hour: str, minute: str, second: str, half: str) -> float:
    hours = int(hour or 0) % 12 + 12 * (half == "p") if half else int(hour or 0)
    seconds = 3600 * hours + 60 * int(minute or 0) + float(second.replace(",", ".") or 0)
    return seconds if seconds <= DAY else nan


def parse_times(labels: list[str]) -> Floats:
    """Seconds since midnight, or NaN."""
    found = map(_match_time, labels)
    return np.array([_clock_seconds(*time.groups("")) if time else nan for time in found])


def _match_time(label: str) -> re.Match[str] | None:
    if _DECIMAL.fullmatch(label):
        return None
    found = _TIME.fullmatch(label.lower())
    return found or (_TIME.fullmatch(_ZONE_NAME.sub("", label).lower()) if ":" in label else None)


def _match_date(label: str) -> tuple[re.Match[str] | None, str]:
    """With the name of a zone, if one follows it."""
    text = label.lower()
    if len(text) > 100 or _VERSION.fullmatch(text):
        return None, ""
    if found := _DATE.fullmatch(text):
        return found, ""
    if ":" in text and (zone := _ZONE_NAME.search(label)):
        try:
            if "/" in zone[1]:
                zone_named(zone[1])
        except NeurotabError:
            return None, ""
        return _DATE.fullmatch(label[: zone.start()].lower()), zone[1]
    for pattern, rewritten in _REWRITES:
        if pattern.fullmatch(text):
            return _DATE.fullmatch(pattern.sub(rewritten, text, 1)), ""
    return None, ""


def _date_fields(label: str) -> tuple[tuple[float, ...], str]:
    """Three numbers, the time of day, its offset, whether their order is open and whether dots
    part them; and the name of a region's zone.

    If a month's name or a full year in front settles the order, they are day, month and year.
    """
    found, zone = _match_date(label)
    if found is None:
        return (nan, nan, nan, nan, nan, False, False), ""
    a, mark, b, c, hour, minute, second, half, utc, sign, hours, minutes = found.groups("")
    offset = 0.0 if utc else 3600 * _ZONE_HOURS.get(zone, nan)
    if sign:
        offset = int(sign + "1") * (3600 * int(hours) + 60 * int(minutes or 0))
    is_open = len(a) <= 2 and b.isdigit()
    if not a.isdigit():
        a, b = b, a
    elif len(a) == 4:
        a, c = c, a
    month = int(b) if b.isdigit() else MONTHS.index(b[:3]) + 1
    day, clock = int(a) if a.isdigit() else nan, _clock_seconds(hour, minute, second, half)
    return (day, month, int(c), clock, offset, is_open, mark[0] == "."), zone * ("/" in zone)


def is_moment(label: str) -> bool:
    """Whether it has the shape of a date or a time."""
    return _match_time(label) is not None or not isnan(_date_fields(label)[0][0])


class _Dates:
    """Labels taken apart, before the order of day and month or the century is chosen."""

    def __init__(self, labels: list[str]) -> None:
        fields, self.zones = zip(*map(_date_fields, labels), strict=True)
        self.a, self.b, self.c, self.clock, self.offsets, is_open, dotted = np.array(fields).T
        self.labels, self.is_open = labels, is_open > 0
        self.is_dotted = bool(dotted[self.is_open].all())  # nobody writes month.day.year
        self.may_be_ymd = self.is_open & (self.c < 100)

    def years(self, order: DateOrder | None) -> Floats:
        return np.asarray(np.where(self.may_be_ymd & (order == "ymd"), self.a, self.c))

    def readings(self, order: DateOrder | None, last_year: int, counts: Counts) -> Readings:
        """Days since 1970, with the day first and with the month first. If `order` is "ymd", the
        two agree wherever the year can be first.
        """
        year, day, is_open = self.years(order), self.a, self.is_open
        year = np.where(year > 99, year, last_year - (last_year - year) % 100)
        if order == "ymd":
            day, is_open = np.where(self.may_be_ymd, self.c, day), is_open & ~self.may_be_ymd
        dmy = mdy = civil_days(year, self.b, day)
        if is_open.any():
            mdy = np.where(is_open, civil_days(year, day, self.b), dmy)
        return Readings(("dmy", "mdy"), (dmy, mdy), counts)

    def has_year_first(self, readings: Readings, fewest: int) -> bool:
        """Whether that reads clearly more labels than the other orders do."""
        if self.may_be_ymd.sum() < fewest:
            return False
        ymd = self.readings("ymd", _ANY_YEAR, readings.counts).values[0]
        read = [np.count_nonzero(~np.isnan(days[self.is_open])) for days in (ymd, *readings.values)]
        return bool(read[0] > 1.05 * max(read[1:]))

    def moments(self, days: Floats) -> Moments:
        seconds, offsets = days * DAY + self.clock, self.offsets
        for zone in set(self.zones) - {""}:
            rows = (np.array(self.zones) == zone) & np.isnan(offsets)
            offsets[rows] = offsets_at(zone, seconds[rows] - offsets_at(zone, seconds[rows]))
        named = {zone for zone, day in zip(self.zones, days.tolist(), strict=True) if day == day}
        return Moments("date", seconds, offsets, named.pop() if len(named) == 1 else "")

    def with_serials(self, seconds: Floats) -> Floats:
        rows = [i for i in np.flatnonzero(np.isnan(seconds)) if _SERIAL.fullmatch(self.labels[i])]
        if rows:
            serials = [float(self.labels[i].replace(",", ".")) for i in rows]
            seconds[rows] = numbered_dates(np.array(serials))
        return seconds


def _iso_dates(labels: list[str]) -> Floats | None:
    """The usual case."""
    try:
        is_iso = all(map(ISO.fullmatch, labels))
        return np.array(labels, dtype="M8[us]").view("i8") / 1e6 if is_iso else None
    except ValueError:  # such as 30 February
        return None


def infer_dates(
    labels: list[str], counts: Counts, known: Spelling
) -> tuple[Floats, Spelling, str | None]:
    """Seconds since 1970 in local time (or NaN), the spelling, and a label that is ambiguous."""
    if (iso := _iso_dates(labels)) is not None:
        return iso, known, None
    dates = _Dates(labels)
    readings = dates.readings(None, _ANY_YEAR, counts)
    for_dmy, for_mdy = (int(readings.only(k).sum()) for k in (0, 1))
    order: DateOrder | None = known.date_order if for_dmy == for_mdy else None
    if (known.date_order == "ymd" and dates.may_be_ymd.any()) or dates.has_year_first(readings, 1):
        order = "ymd"
    elif known.date_order == ("mdy" if for_mdy > for_dmy else "dmy"):
        order = known.date_order
    doubt = None
    if order is None:
        order, (fewer, more) = "mdy" if for_mdy > for_dmy else "dmy", sorted([for_dmy, for_mdy])
        if more <= 20 * fewer and not (dates.is_dotted and order == "dmy"):
            doubt = next((labels[i] for i in readings.two_way()), None)
    years, k = dates.years(order), int(order == "mdy")
    last_year = _last_year_of(years[years < 100])
    readings = dates.readings(order, last_year or _ANY_YEAR, counts)
    if order == "ymd":  # which leaves open those with a full year last
        doubt = next((labels[i] for i in readings.two_way()), None)
    moments = dates.moments(readings.by(k))
    seconds, zone = moments.seconds, moments.own_zone()
    if counts[np.isnan(seconds)].sum() < counts.sum() / 2:
        seconds = dates.with_serials(seconds)
    is_shown = (dates.a != dates.b)[dates.is_open].any()  # 1/1/2024 shows no order
    spelling = structs.replace(
        known,
        date_order=order if is_shown else known.date_order,
        odd_cells=readings.cells_only(1 - k),
        zone=zone,
        last_year=last_year,
    )
    return seconds, spelling, doubt


def read_dates(
    name: str, labels: list[str], counts: Counts, known: Spelling, batch: Batch
) -> Floats:
    """Seconds since 1970 in the column's zone, or NaN."""
    if (iso := _iso_dates(labels)) is not None:
        return iso
    dates, order = _Dates(labels), known.date_order
    last_year = known.last_year or _this_year() + _YEARS_AHEAD
    readings = dates.readings(order, last_year, counts)
    if order is None and dates.has_year_first(readings, 10):
        batch.agree(name, order := "ymd")
        readings = dates.readings(order, last_year, counts)
    if order in (None, "ymd"):
        order = None
        batch = batch if dates.is_dotted else replace(batch, doubted="-/., ")
    is_open = readings.values[0] is not readings.values[1]
    k = choose(name, labels, readings, order, known.odd_cells, batch) if is_open else 0
    return dates.with_serials(dates.moments(readings.by(k)).in_zone(known.zone))


def _this_year() -> int:
    return dt.date.today().year


def last_year_around(first: int, last: int) -> int:
    """The end of the 100 years that two digits will stand for, in a column of these years."""
    return max(0, last, min(first + 99, max(_this_year(), (first + last) // 2 + 50)))


def _last_year_of(digits: Floats) -> int:
    """Years of two digits lie in the past, but for a short run that goes on from the present.

    A longer run through the present, as of births from 1920, is kept whole and in the past.
    """
    if not len(digits):
        return 0
    now = _this_year()
    ahead = set(((digits - now) % 100).astype(int).tolist())
    end = start = 0
    while end < 100 and ahead & {end + 1, end + 2, end + 3}:
        end += 1
    while start > -100 and ahead & {(start - step) % 100 for step in (1, 2, 3)}:
        start -= 1
    if end <= _YEARS_AHEAD:
        latest = now + end * (start < 0 or 0 in ahead)
    else:
        latest = now + start - 1 if start > -100 else now
    years = latest - (latest - digits) % 100
    return last_year_around(int(years.min()), int(years.max()))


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


def numbered_dates(numbers: Floats) -> Floats:
    """Likewise, and also for a spreadsheet's days since 1899. A year is too small to be one."""
    is_serial = (numbers >= 2200) & (numbers < 110_000)
    days = np.where(is_serial, numbers, 0) - 25_569
    return np.where(is_serial, (days * DAY).round(3), compact_dates(numbers))
