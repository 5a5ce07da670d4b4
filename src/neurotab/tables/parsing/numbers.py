"""Numbers as people write them: 1.234,5 or $1,234.50 or (12) or 7 % or 3 kg or <0.5 or $137K.

Text is parsed once per distinct value and without Polars, whose threads hang in a forked process.
"""

import re
from collections import Counter
from functools import lru_cache
from math import isnan, nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurotab.tables.frames.cells import Floats
from neurotab.tables.parsing.spelling import DecimalMark

_TO_PLAIN = str.maketrans("０１２３４５６７８９．，－＋％−–’", "0123456789.,-+%--'")
_SIGNS = "$¢-¥฿₠-₿"
_CURRENCY = re.compile(
    rf"[A-Z]{{0,2}}[{_SIGNS}]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr|zł|Rs\.?"
)
_NUMBER = re.compile(
    rf"(?:([<>]=?|[≤≥~≈]) ?)?(\()?([+-])? ?({_CURRENCY.pattern})? ?([-(])?"
    r"([.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?)([eE][+-]?[0-9]+)?"
    rf" ?((?:[%‰°℃{_SIGNS}]|[^\W\d_])[^0-9() -]{{0,11}})? ?([-)])?"
)
# Thousands come in threes, or in India's twos and a three.
_WITH_POINT = re.compile(r"(\d*|[1-9]\d{0,2}([,' ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?")
_WITH_COMMA = re.compile(r"(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?")
_FROM_POINT, _FROM_COMMA = str.maketrans("", "", ",' "), str.maketrans(",", ".", ".' ")
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
_PLAIN_LINES = re.compile(r"[0-9.eE+\n-]*")
_PLAIN_DECIMALS = re.compile(r"(?:-?[0-9]+(?:\.[0-9]+)?(?:\n|$))+")
_POWERS = {
    **dict.fromkeys(("k", "K", "thousand"), "e3"),
    **dict.fromkeys(("m", "M", "mn", "MM", "Mio", "million"), "e6"),
    **dict.fromkeys(("b", "B", "bn", "Mrd", "billion"), "e9"),
    **dict.fromkeys(("T", "tn", "trillion"), "e12"),
}
_MAGNITUDE = re.compile(rf"(?<=\d) ?({'|'.join(_POWERS)})\.?(?= ?(?:{_CURRENCY.pattern})?\)?$)")
# As statistical offices mark a value that is provisional or estimated. Common units are left out.
_FLAG = re.compile(
    r"(?<=[\d%]) ?(?:\*{1,3}|[†‡]|[(\[][A-Za-z]{1,2}[)\]]|[a-fijnprsuz]{1,2}|[ACDEFJNPRSU])$"
)
# A code such as 00123 keeps its zeros, and a float cannot hold 19 digits.
CODE = re.compile(r"^(0[0-9]+|[0-9]{19,})$")
MANY_VALUES = 12  # with fewer, "4G" and "2 star" are labels, not amounts with a unit


class Amounts(NamedTuple):
    point: Floats  # the values if the decimal mark is a point; NaN if it cannot be
    comma: Floats
    unit: str
    percent: NDArray[np.bool_]  # written with a percent sign, which the values do not allow for


def _read_both_ways(label: str) -> tuple[float, float, str, str]:
    """The value with a decimal point and with a decimal comma, its unit, and any < or >."""
    found = _NUMBER.fullmatch(label if label.isascii() else label.translate(_TO_PLAIN))
    if found is None:
        value = float(label) if label.isascii() and _INFINITY.fullmatch(label) else nan
        return value, value, "", ""
    bound, bracket, sign, before, inner, digits, exponent, after, closing = found.groups("")
    if ("(" in (bracket, inner)) != (closing == ")"):
        return nan, nan, "", ""
    sign = "-" if inner or closing else sign
    point = comma = nan
    if _WITH_POINT.fullmatch(digits):
        point = float(sign + digits.translate(_FROM_POINT) + exponent)
    if _WITH_COMMA.fullmatch(digits):
        comma = float(sign + digits.translate(_FROM_COMMA) + exponent)
    return point, comma, before + after, bound


def _without_suffix(label: str) -> tuple[str, bool]:
    """$137K as $137e3 and 125 b as 125, and whether it had such a flag."""
    if found := _MAGNITUDE.search(label):
        # Other than of money, 5m is metres, 125 b has a flag, and 12B is a seat.
        is_letter = found[1] in ("m", "b", "T", "MM") or re.fullmatch(r"\d+ ?B", label)
        if not is_letter or _CURRENCY.search(label):
            return label[: found.start()] + _POWERS[found[1]] + label[found.end() :], False
    bare, flags = _FLAG.subn("", label)
    return bare, bool(flags)


def unit_of_number(label: str) -> str | None:
    """None if it is no number. A currency or percent sign does not count as a unit."""
    point, comma, unit, bound = _read_both_ways(label)
    if isnan(point) and isnan(comma):
        bare = _without_suffix(label)[0]
        return None if bare == label or isnan(np.fmax(*_read_both_ways(bare)[:2])) else "*"
    return bound + ("" if _is_sign(unit) else unit)


def _is_sign(unit: str) -> bool:
    return unit == "%" or _CURRENCY.fullmatch(unit) is not None


def shown_mark(point: Floats, comma: Floats) -> DecimalMark | None:
    lead = np.isnan(comma).sum() - np.isnan(point).sum()
    return None if lead == 0 else "." if lead > 0 else ","


def shows_thousands(point: Floats, comma: Floats) -> bool:
    """Fixed decimals would leave no bare 850 beside 1,234, and free ones would show a 1,5."""
    two_ways = np.count_nonzero(np.abs(point) > np.abs(comma))
    return bool(two_ways >= 5 and ((point == comma) & (np.abs(point) >= 100)).any())


def shown_decimal_mark(labels: list[str]) -> DecimalMark | None:
    """The decimal mark, if these are mostly numbers and some can be read in only one way."""
    if _PLAIN_DECIMALS.fullmatch("\n".join(labels)):  # the usual case: one telling value settles it
        return "." if any(isnan(_read_both_ways(label)[1]) for label in labels) else None
    point, comma = np.array([_read_both_ways(label)[:2] for label in labels]).T
    return shown_mark(point, comma) if np.isnan(np.fmax(point, comma)).mean() <= 0.2 else None


def plain_numbers(labels: list[str]) -> Floats | None:
    """The usual case: digits and points."""
    try:
        return np.array(labels, np.float64) if _PLAIN_LINES.fullmatch("\n".join(labels)) else None
    except ValueError:
        return None


@lru_cache(maxsize=64)
def marked_numbers(markers: tuple[str, ...]) -> list[float]:
    """The user's markers for a gap that are numbers, so that -200 also matches -200.0."""
    read = map(_read_both_ways, markers)
    bare = [comma if isnan(point) else point for point, comma, *marks in read if not any(marks)]
    return [value for value in bare if not isnan(value)]


def read_amounts(labels: list[str], unit: str | None) -> Amounts:
    """Tidy labels that are bare or have `unit`; None infers it. Without one, any sign will do."""
    points, commas, written, bounds = zip(*map(_read_both_ways, labels), strict=True)
    point, comma, units = np.array(points), np.array(commas), list(written)
    is_read, inferring = ~np.isnan(np.fmax(point, comma)), unit is None
    unit = _named_unit(labels, units, is_read) if unit is None else unit
    if not inferring and is_read.all() and unit != "%" and set(units) <= {"", unit}:
        return Amounts(point, comma, unit, np.zeros(len(labels), bool))
    signs = {each for each in set(units) if not each or _is_sign(each)}
    is_marked, is_flagged = np.array(bounds) != "", np.zeros(len(labels), bool)
    for i, label in enumerate(labels if not unit or _is_sign(unit) else ()):
        if units[i] not in signs or not is_read[i]:
            bare, is_flagged[i] = _without_suffix(label)
            if bare != label:
                point[i], comma[i], units[i], _ = _read_both_ways(bare)
                is_marked[i] |= not _CURRENCY.fullmatch(units[i])
    uses = Counter(units)
    signs = {each for each in uses if _is_sign(each)}
    if inferring and not unit:
        unit = max(sorted(signs), key=uses.__getitem__, default="")
    allowed = {"", unit} if unit else {"", *signs}
    refused = np.array([each not in allowed for each in units])
    if inferring:
        refused |= _are_labels(np.fmax(point, comma), refused, is_marked, is_flagged)
    point[refused] = comma[refused] = nan
    percent = np.array(units) == "%" if "%" in uses else np.zeros(len(labels), bool)
    return Amounts(point, comma, unit, percent)


def _named_unit(labels: list[str], units: list[str], is_read: NDArray[np.bool_]) -> str:
    """Letters that nearly every value carries, unless they are a magnitude as in 137K."""
    uses = Counter(unit for unit, read in zip(units, is_read.tolist(), strict=True) if read)
    numbers = uses.total()
    del uses[""]
    unit, count = uses.most_common(1)[0] if uses else ("", 0)
    if count < 0.9 * numbers or numbers <= MANY_VALUES or _is_sign(unit):
        return ""
    example = labels[units.index(unit)]
    bare, flagged = _without_suffix(example)
    is_kelvin = len(uses) == 1 and example.endswith(f" {unit}")
    return unit if bare == example or flagged or is_kelvin else ""


def _are_labels(
    values: Floats,
    refused: NDArray[np.bool_],
    is_marked: NDArray[np.bool_],
    is_flagged: NDArray[np.bool_],
) -> NDArray[np.bool_]:
    """Where a <, a K or a letter is part of a name: <=50K and >50K, or seats 12A and 12C."""
    read = ~np.isnan(values) & ~refused
    if len(values) <= MANY_VALUES:
        merges = len(set(values[read].tolist())) < read.sum()
        return is_marked & bool(merges or is_marked[read].sum() > read.sum() / 2)
    return is_flagged & bool(is_flagged[read].sum() > 0.95 * read.sum())
