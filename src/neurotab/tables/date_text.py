"""Dates and times of day as people write them."""

from dataclasses import replace

import numpy as np
import polars as pl

from neurotab.errors import NeurotabError
from neurotab.tables.cells import Floats, Numbers
from neurotab.tables.messages import quoted
from neurotab.tables.spelling import DateOrder, Spelling

DAY = 86400.0
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")

_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_CLOCK = (
    r"(?<hour>[0-9]{1,2})[:.](?<minute>[0-5][0-9])(?:[:.](?<second>[0-5][0-9](?:[.,][0-9]+)?))?"
    r" ?(?<half>[ap])?(?:\.?m\.?)?"
)
_ZONE = r" ?(?:z|utc|gmt)?(?:(?<zone_hour>[+-][0-9]{2}):?(?<zone_minute>[0-9]{2})?)?"
_DATE = (
    rf"^(?:(?:{'|'.join(WEEKDAYS)})[a-z]*\.?,? )?"
    rf"(?<a>[0-9]{{4}}|[0-9]{{1,2}}|{_MONTH})(?:st|nd|rd|th)?(?<mark>[-/. ,年]{{1,2}})"
    rf"(?<b>[0-9]{{1,2}}|{_MONTH})(?:st|nd|rd|th)?[-/. ,月]{{1,2}}(?<c>[0-9]{{4}}|[0-9]{{1,2}})日?"
    rf"(?:(?:t|,? | at ){_CLOCK}{_ZONE})?$"
)
# Spellings that lack a day or separators, rewritten so that the one pattern above reads them.
_REWRITES = (
    (r"^((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])$", "$1-$2-$3"),
    (r"^((?:19|20)[0-9]{2})[-/](0[1-9]|1[0-2])$", "$1-$2-01"),
    (r"^(0?[1-9]|1[0-2])[-/]((?:19|20)[0-9]{2})$", "$2-$1-01"),
    (rf"^({_MONTH})[-/ ]((?:19|20)[0-9]{{2}})$", "1 $1 $2"),
    (rf"^([0-9]{{1,2}})({_MONTH})([0-9]{{2,4}})$", "$1 $2 $3"),
)


def _number(piece: str) -> pl.Expr:
    return pl.col(piece).str.replace(",", ".").cast(pl.Float64, strict=False)


def _clock_seconds() -> pl.Expr:
    hour, half = _number("hour"), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    return 3600 * hour + 60 * _number("minute") + _number("second").fill_null(0)


def parse_times(labels: list[str]) -> Floats:
    """Seconds since midnight, or NaN."""
    text = pl.Series(labels, dtype=pl.String).str.to_lowercase()
    pieces = text.str.extract_groups(f"^{_CLOCK}$").struct.unnest()
    seconds = pieces.select(_clock_seconds()).to_series().to_numpy()
    is_decimal = text.str.contains(r"^[0-9]+\.[0-9]+$").to_numpy()
    return np.where((seconds <= DAY) & ~is_decimal, seconds, np.nan)


def parse_dates(labels: list[str], known: Spelling) -> tuple[Floats, Spelling, str | None]:
    """Seconds since 1970 in UTC (or NaN), the spelling, and a label whose order is ambiguous."""
    text = pl.Series(labels, dtype=pl.String).str.to_lowercase()
    for pattern, rewritten in _REWRITES:
        text = text.str.replace(pattern, rewritten)
    pieces = _date_pieces(text)
    a, b, c = (pieces[piece].to_numpy() for piece in "abc")
    days: dict[DateOrder, Floats] = {
        "dmy": civil_days(_full_year(c), b, a),
        "mdy": civil_days(_full_year(c), a, b),
        "ymd": civil_days(_full_year(a), b, c),
    }
    # A month's name or a full year in front leaves no choice.
    named_first, named_second = pieces["named_a"].to_numpy(), pieces["named_b"].to_numpy()
    settled = np.select([a > 99, named_first], [days["ymd"], days["mdy"]], days["dmy"])
    is_open = ~((a > 99) | named_first | named_second | np.isnan(a))
    order, ambiguous = known.date_order, None
    if is_open.any():
        dotted = bool(pieces["dotted"].to_numpy()[is_open].all())
        order, doubt = _order({o: d[is_open] for o, d in days.items()}, known.date_order, dotted)
        ambiguous = None if doubt is None else labels[np.flatnonzero(is_open)[doubt]]
        settled = np.where(is_open, days[order], settled)
    seconds = settled * DAY + pieces["clock"].to_numpy()
    return seconds, replace(known, date_order=order), ambiguous


def _date_pieces(text: pl.Series) -> pl.DataFrame:
    def number_or_month(piece: str) -> pl.Expr:
        name = pl.col(piece).str.head(3)
        month = name.replace_strict(MONTHS, range(1, 13), default=None, return_dtype=pl.Float64)
        return _number(piece).fill_null(month)

    zone_sign = pl.when(pl.col("zone_hour").str.starts_with("-")).then(-1).otherwise(1)
    zone = 3600 * _number("zone_hour") + 60 * zone_sign * _number("zone_minute").fill_null(0)
    clock = _clock_seconds().fill_null(0)
    # 1.2.10 is a version: a short year after dots needs the day and month padded.
    is_version = text.str.contains(r"^([0-9]\.[0-9]+|[0-9]{2}\.[0-9])\.[0-9]{1,2}$")
    pieces = text.set(is_version, "").str.extract_groups(_DATE).struct.unnest()
    return pieces.select(
        a=number_or_month("a"),
        b=number_or_month("b"),
        c=_number("c"),
        named_a=pl.col("a").str.contains("[a-z]").fill_null(False),
        named_b=pl.col("b").str.contains("[a-z]").fill_null(False),
        dotted=pl.col("mark").str.starts_with(".").fill_null(False),
        clock=pl.when(clock <= DAY).then(clock - zone.fill_null(0)),
    )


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


def ambiguous_date(name: str, label: str) -> NeurotabError:
    return NeurotabError(
        f"In column {quoted(name)}, dates such as {quoted(label)} could have the day or the month "
        "first: say which with --date-order dmy or --date-order mdy (date_order= in read_table)."
    )
