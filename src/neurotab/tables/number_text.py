"""Numbers as people write them: 1.234,5 or $1,234.50 or (12) or 7 % or 3 kg."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from neurotab.errors import NeurotabError
from neurotab.tables.cells import Floats
from neurotab.tables.messages import quoted
from neurotab.tables.spelling import DecimalMark, Spelling

_PLAIN = dict(zip("０１２３４５６７８９．，－＋％−–’", "0123456789.,-+%--'", strict=True))
_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr|zł|Rs\.?"
_NUMBER = (
    rf"^(?<open>\()?(?<sign>[+-])? ?(?<before>{_CURRENCY})? ?(?<inner>[-(])?"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?)(?<exponent>[eE][+-]?[0-9]+)?"
    r" ?(?<after>[%‰°℃\p{Sc}\p{L}][^0-9() -]{0,11})? ?(?<close>[-)])?$"
)
# Thousands come in threes, or in India's twos and a three.
_DIGITS = {
    ".": r"^([0-9]*|[1-9][0-9]{0,2}([,' ][0-9]{3})+|[1-9][0-9]?(,[0-9]{2})+,[0-9]{3})(\.[0-9]*)?$",
    ",": r"^([0-9]*|[1-9][0-9]{0,2}([.' ][0-9]{3})+)(,[0-9]*)?$",
}
# A code such as 00123 keeps its zeros, and a float cannot hold 19 digits.
CODE_PATTERN = r"^(0[0-9]+|[0-9]{19,})$"
_MANY_VALUES = 12  # with fewer, "4G" and "2 star" are labels, not amounts with a unit


def _split(labels: pl.Series) -> pl.DataFrame:
    """Per label: its value under each decimal mark (null if it cannot be one), and its unit."""
    col = pl.col
    pieces = labels.str.replace_many(_PLAIN).str.extract_groups(_NUMBER).struct.unnest()
    opened = col("open").is_not_null() | col("inner").eq_missing("(")
    balanced = opened == col("close").eq_missing(")")
    negative = col("sign").eq_missing("-") | col("inner").is_not_null() | col("close").is_not_null()

    def value(mark: str) -> pl.Expr:
        digits = col("digits").str.replace_all(f"[^0-9{mark}]", "").str.replace(",", ".")
        size = (digits + col("exponent").fill_null("")).cast(pl.Float64, strict=False)
        valid = balanced & col("digits").str.contains(_DIGITS[mark])
        return pl.when(valid).then(pl.when(negative).then(-size).otherwise(size))

    unit = col("before").fill_null("") + col("after").fill_null("")
    return pieces.select(point=value("."), comma=value(","), unit=unit)


def _shown_mark(split: pl.DataFrame) -> DecimalMark | None:
    point, comma = split["point"].is_not_null(), split["comma"].is_not_null()
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    return None if points == commas else "." if points > commas else ","


def shown_decimal_mark(labels: pl.Series) -> DecimalMark | None:
    """The decimal mark, if these are mostly numbers and some can be read in only one way."""
    split = _split(labels)
    numbers = (split["point"].is_not_null() | split["comma"].is_not_null()).sum()
    return _shown_mark(split) if numbers >= 0.8 * len(labels) else None


def parse_numbers(
    labels: list[str], known: Spelling, *, new_unit: bool
) -> tuple[Floats, Spelling, str | None]:
    """Each tidy label's value (NaN if it has none), the spelling, and a label that is ambiguous.

    What the labels themselves show comes first, and `known` settles the rest. Currency and
    percent signs are always understood; another unit must be known unless `new_unit` is set.
    """
    series = pl.Series(labels, dtype=pl.String)
    plain = series.cast(pl.Float64, strict=False)
    if not plain.has_nulls() and known.decimal != ",":
        has_point = any("." in label for label in labels)
        return plain.to_numpy(), replace(known, decimal="." if has_point else known.decimal), None

    split = _split(series)
    mark, ambiguous = _shown_mark(split) or known.decimal, None
    if mark is None:
        two_ways = series.filter((split["point"] != split["comma"]) & series.str.contains(","))
        # Fixed decimals would leave no bare 850 beside 1,234, and free ones would show a 1,5.
        if len(two_ways) >= 5 and series.str.contains("^[^,]*[1-9][0-9]{2}[^,]*$").any():
            mark = "."
        elif len(two_ways):
            ambiguous = two_ways[0]
    first, second = ("comma", "point") if mark == "," else ("point", "comma")
    values = split[first].fill_null(split[second]).fill_null(plain)

    units = split["unit"].fill_null("")
    unit = _column_unit(units.filter(values.is_not_null()), known.unit, new_unit)
    numbers = np.where(units.is_in(["", unit]).to_numpy(), values.to_numpy(), np.nan)
    numbers[(units == "%").to_numpy()] /= 100
    return numbers, replace(known, decimal=mark, unit=unit), ambiguous


def _column_unit(units: pl.Series, known: str, new_unit: bool) -> str:
    """The one unit that may stand beside this column's numbers."""
    written = units.filter(units != "")
    if written.is_empty() or (known and known in written):
        return known
    commonest = str(written.mode().sort()[0])
    if commonest == "%" or pl.Series([commonest]).str.contains(f"^({_CURRENCY})$").all():
        return known or commonest
    # Nearly every value must carry it: beside 500, the k of 10k is no unit.
    everywhere = (written == commonest).sum() >= 0.9 * len(units)
    return commonest if new_unit and everywhere and len(units) > _MANY_VALUES else known


def has_codes(labels: list[str]) -> bool:
    return any(map(re.compile(CODE_PATTERN).match, labels))


def ambiguous_number(name: str, label: str) -> NeurotabError:
    return NeurotabError(
        f"In column {quoted(name)}, the comma of {quoted(label)} could mark thousands or decimals: "
        "give the decimal mark with --decimal . or --decimal , (decimal= in read_table)."
    )
