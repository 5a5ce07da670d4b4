"""Numbers as people write them: 1.234,5 or $1,234.50 or (12) or 7 % or 3 kg.

Text is parsed once per distinct value and without Polars, whose threads hang in a forked process.
"""

import re
from collections import Counter
from math import isnan, nan

import numpy as np
from msgspec.structs import replace

from neurotab.messages import quoted
from neurotab.tables.frames.cells import Floats
from neurotab.tables.parsing.spelling import AmbiguousError, DecimalMark, Spelling

_TO_PLAIN = str.maketrans("０１２３４５６７８９．，－＋％−–’", "0123456789.,-+%--'")
_SIGNS = "$¢-¥฿₠-₿"
_CURRENCY = re.compile(
    rf"[A-Z]{{0,2}}[{_SIGNS}]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr|zł|Rs\.?"
)
_NUMBER = re.compile(
    rf"(\()?([+-])? ?({_CURRENCY.pattern})? ?([-(])?"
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
# A code such as 00123 keeps its zeros, and a float cannot hold 19 digits.
CODE = re.compile(r"^(0[0-9]+|[0-9]{19,})$")
_MANY_VALUES = 12  # with fewer, "4G" and "2 star" are labels, not amounts with a unit


def _read_both_ways(label: str) -> tuple[float, float, str]:
    """The value with a decimal point and with a decimal comma (NaN if impossible), and the unit."""
    found = _NUMBER.fullmatch(label if label.isascii() else label.translate(_TO_PLAIN))
    if found is None:
        return (float(label), float(label), "") if _INFINITY.fullmatch(label) else (nan, nan, "")
    bracket, sign, before, inner, digits, exponent, after, closing = found.groups("")
    if ("(" in (bracket, inner)) != (closing == ")"):
        return nan, nan, ""
    sign = "-" if inner or closing else sign
    point = comma = nan
    if _WITH_POINT.fullmatch(digits):
        point = float(sign + digits.translate(_FROM_POINT) + exponent)
    if _WITH_COMMA.fullmatch(digits):
        comma = float(sign + digits.translate(_FROM_COMMA) + exponent)
    return point, comma, before + after


def unit_of_number(label: str) -> str | None:
    """None if it is no number. A currency or percent sign does not count as a unit."""
    point, comma, unit = _read_both_ways(label)
    if isnan(point) and isnan(comma):
        return None
    return "" if _is_sign(unit) else unit


def _is_sign(unit: str) -> bool:
    return unit == "%" or _CURRENCY.fullmatch(unit) is not None


def _read_all(labels: list[str]) -> tuple[Floats, Floats, tuple[str, ...]]:
    point, comma, units = zip(*map(_read_both_ways, labels), strict=True)
    return np.array(point), np.array(comma), units


def _shown_mark(point: Floats, comma: Floats) -> DecimalMark | None:
    lead = np.isnan(comma).sum() - np.isnan(point).sum()
    return None if lead == 0 else "." if lead > 0 else ","


def shown_decimal_mark(labels: list[str]) -> DecimalMark | None:
    """The decimal mark, if these are mostly numbers and some can be read in only one way."""
    if _PLAIN_DECIMALS.fullmatch("\n".join(labels)):  # the usual case: one telling value settles it
        return "." if any(isnan(_read_both_ways(label)[1]) for label in labels) else None
    point, comma, _ = _read_all(labels)
    return _shown_mark(point, comma) if np.isnan(np.fmax(point, comma)).mean() <= 0.2 else None


def parse_numbers(
    labels: list[str], known: Spelling, *, new_unit: bool
) -> tuple[Floats, Spelling, str | None]:
    """Each tidy label's value (NaN if it has none), the spelling, and a label that is ambiguous.

    What the labels themselves show comes first, and `known` settles the rest. Currency and
    percent signs are always understood; another unit must be known unless `new_unit` is set.
    """
    lines = "\n".join(labels)
    if known.decimal != "," and _PLAIN_LINES.fullmatch(lines):
        try:
            plain = np.array(labels, dtype=np.float64)
        except ValueError:
            pass
        else:
            return plain, replace(known, decimal="." if "." in lines else known.decimal), None

    point, comma, units = _read_all(labels)
    mark, ambiguous = _shown_mark(point, comma) or known.decimal, None
    if mark is None:
        two_ways = [labels[i] for i in np.flatnonzero(np.abs(point) > np.abs(comma))]
        # Fixed decimals would leave no bare 850 beside 1,234, and free ones would show a 1,5.
        if len(two_ways) >= 5 and ((point == comma) & (np.abs(point) >= 100)).any():
            mark = "."
        elif two_ways:
            ambiguous = two_ways[0]
    first, second = (comma, point) if mark == "," else (point, comma)
    values = np.where(np.isnan(first), second, first)

    unit = known.unit
    if any(units):
        written = np.array(units)
        unit = _column_unit(Counter(written[~np.isnan(values)].tolist()), unit, new_unit)
        values[(written != "") & (written != unit)] = nan
        values[written == "%"] /= 100
    return values, replace(known, decimal=mark, unit=unit), ambiguous


def _column_unit(uses: Counter[str], known: str, new_unit: bool) -> str:
    """The one unit that may stand beside this column's numbers."""
    numbers = uses.total()
    del uses[""]
    if known or not uses:
        return known
    commonest, count = uses.most_common(1)[0]
    if _is_sign(commonest):
        return commonest
    # Nearly every value must carry it: beside 500, the k of 10k is no unit.
    return commonest if new_unit and count >= 0.9 * numbers and numbers > _MANY_VALUES else ""


def ambiguous_number(name: str, label: str) -> AmbiguousError:
    return AmbiguousError(
        f"In column {quoted(name)}, the comma of {quoted(label)} could mark thousands or decimals: "
        "give the decimal mark with --decimal . or --decimal , (decimal= in read_table)."
    )
