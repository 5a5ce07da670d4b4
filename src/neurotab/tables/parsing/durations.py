"""Durations as people write them: 26:30:00 or 1 days 02:30:00 or 1h 30m or PT90M."""

import re
from math import nan

from neurotab.tables.parsing.dates import DAY, YEAR

# A column of durations is one of numbers of seconds. Its unit says what 12:30 means.
HOURS_FIRST, MINUTES_FIRST = UNITS = ("h:m", "m:s")

_SECONDS = {
    word + ending: seconds
    for seconds, words in {
        YEAR: "y yr year",
        YEAR / 12: "mo month",
        7 * DAY: "w wk week",
        DAY: "d day",
        3600: "h hr hour",
        60: "m min minute",
        1: "s sec second",
        1e-3: "ms millisecond",
        1e-6: "µs us microsecond",
    }.items()
    for word in words.split()
    for ending in (("", "s") if len(word) > 1 else ("",))
}
_CLOCK = re.compile(
    r"(-)?(?:(\d{1,6})(?: days?,? \+?|d ))?(\d{1,6}):([0-5]\d)(?::([0-5]\d))?([.,]\d{1,12})?"
)
_TERM = re.compile(r"(\d{1,9}(?:[.,]\d{1,9})?) ?([a-zµ]+)\.?(?:,? (?:and )?)?")
_TERMS = re.compile(rf"-?(?:{_TERM.pattern}){{1,7}}")
_THOUSANDS = re.compile(r"\d,\d{3}(?!\d)")
_ISO = re.compile(r"(-?)p((?:\d+[wd])*)(?:t(.+))?")


def seconds_of(label: str, unit: str = HOURS_FIRST) -> float:
    """NaN if the tidy label is no duration."""
    text = label.lower()
    if clock := _CLOCK.fullmatch(text):
        minus, days, first, second, third, fraction = clock.groups("")
        seconds = 60.0 * int(first) + int(second)
        if third or days or (unit == HOURS_FIRST and not fraction):
            seconds = 60 * seconds + int(third or 0)
        seconds += float("0." + fraction[1:])
        # Python writes an hour ago as -1 day, 23:00:00.
        return int(minus + days) * DAY + seconds if days else -seconds if minus else seconds
    if iso := _ISO.fullmatch(text):
        text = "".join(iso.groups(""))
    if not _TERMS.fullmatch(text) or _THOUSANDS.search(text):
        return nan
    terms = _TERM.findall(text)
    total = sum(float(size.replace(",", ".")) * _SECONDS.get(word, nan) for size, word in terms)
    return -total if text[0] == "-" else total


def unit_of(labels: list[str]) -> str:
    """Beside 1:02:03, as in a race, 59:30 is minutes and seconds."""
    return MINUTES_FIRST if {1, 2} <= {label.count(":") for label in labels} else HOURS_FIRST
