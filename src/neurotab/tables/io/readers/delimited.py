"""Delimited text to a grid."""

import re
from collections import Counter

import numpy as np
import polars as pl

from neurotab.errors import NeurotabError
from neurotab.tables.io.grid import Grid, stripped
from neurotab.tables.limits import check_width
from neurotab.tables.parsing.inference import looks_like_value

# Ties go to the earlier one: in "1,5;2,5" the commas are decimal marks.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 100
_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_ONE_NUMBER = re.compile(r"-?\d+(,\d+)?")


def split_text(text: str, separator: str | None, rows_before: int = 0) -> Grid:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = _first_lines(text)
    separator = separator or _separator(lines)
    width = _usual_width(lines, separator)[0]
    check_width(width)
    return _split_regular(text, separator, width) or _split_ragged(text, separator, rows_before)


def separator_of(text: str) -> str:
    lines = _first_lines(text.lstrip("\n"))
    return _separator(lines) if lines else ","


def _first_lines(text: str) -> list[str]:
    lines = text[:4_000_000].split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    return [f"{line}\n" for line in lines if line.strip()]


def _usual_width(lines: list[str], separator: str) -> tuple[int, int]:
    """The commonest number of fields above one, and how many lines have it."""
    text = "".join(lines)
    if '"' in text:
        text = re.sub(rf"(?<![^{re.escape(separator)}\n]) *{_QUOTED}", "x", text)
    rows = (line.split(separator.strip(" ") or None) for line in text.split("\n"))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def _separator(lines: list[str]) -> str:
    best = max(_SEPARATORS, key=lambda separator: _usual_width(lines, separator)[1])
    width, agreeing = _usual_width(lines, best)
    if (
        best == ","
        and "," not in lines[0]
        and all(_ONE_NUMBER.fullmatch(x.strip()) for x in lines[1:])
    ):
        return ";"  # one column of numbers with decimal commas
    if agreeing > len(lines) / 4 or (agreeing > 1 and width > 2):
        return best
    last = lines[-1].split()
    has_values = sum(map(looks_like_value, last)) >= len(last) / 2 and ":" not in lines[-1]
    if has_values and _usual_width(lines, " ")[1] >= max(len(lines) - len(lines) // 10, 1):
        return " "
    return ","


def _split_regular(text: str, separator: str, width: int) -> Grid | None:
    """Polars is many times quicker, but takes only a rectangle with standard quoting."""
    if separator == " " or not separator.isascii() or f'{separator} "' in text:
        return None
    schema = {str(position): pl.String for position in range(width)}
    try:
        cells = pl.read_csv(text.encode(), has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    # Polars pads a short line silently. Every line is whole if no separator is lacking.
    if cells[:, -1].has_nulls():
        inside = cells.select(pl.all().str.count_matches(separator, literal=True).sum())
        if text.count(separator) - sum(inside.row(0)) != cells.height * (width - 1):
            return None
    return Grid(stripped(cells), separator)


def _split_ragged(text: str, separator: str, rows_before: int) -> Grid:
    mark = rf"\x{{{ord(separator):x}}}"
    end = r"(?: *\n| +)" if separator == " " else rf" *[{mark}\n]"
    field = rf" *(?:{_QUOTED}|[^{mark}\n]*){end}"
    cells = pl.Series([text.removesuffix("\n") + "\n"]).str.extract_all(field)[0]
    ends = np.flatnonzero(cells.str.ends_with("\n").to_numpy()) + 1
    fields = np.diff(ends, prepend=0)
    check_width(int(fields.max()))
    cells = cells.str.strip_suffix(separator).str.strip_chars()
    if (opened := cells.str.starts_with('"')).any():
        if (unclosed := opened & ~cells.str.contains(f"^{_QUOTED}$")).any():
            row = rows_before + np.searchsorted(ends, unclosed.arg_max() or 0, "right") + 1
            raise NeurotabError(
                f"Row {row:,} has a quotation mark that is not closed where"
                ' its field ends: close it, or write a mark inside quotes twice ("").'
            )
        inner = cells.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"')
        cells = inner.zip_with(opened, cells)
    cells = cells.extend_constant(None, 1)  # for the fields that a short line lacks
    places = (np.where(i < fields, ends - fields + i, ends[-1]) for i in range(fields.max()))
    frame = pl.DataFrame({str(i): cells.gather(place) for i, place in enumerate(places)})
    return Grid(stripped(frame), separator, fields)
