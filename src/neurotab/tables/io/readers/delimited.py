"""Delimited text to a grid."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, zip_longest

import numpy as np
import polars as pl

from neurotab.errors import NeurotabError
from neurotab.tables.io.grid import Grid, stripped
from neurotab.tables.limits import check_width
from neurotab.tables.parsing.inference import looks_like_value

# Ties go to the earlier one: in "1,5;2,5" the commas are decimal marks.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 100
_CHUNK_CELLS = 1_000_000
_ONE_NUMBER = re.compile(r"-?\d+(,\d+)?")


def split_text(text: str, separator: str | None, rows_before: int = 0) -> Grid:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = _first_lines(text)
    separator = separator or _separator(lines)
    if separator == " ":
        text = re.sub(r"(?m) +$", "", text)
    width = _usual_width(lines, separator)[0]
    check_width(width)
    return _split_regular(text, separator, width) or _split_ragged(text, separator, rows_before)


def separator_of(text: str) -> str:
    lines = _first_lines(text.lstrip("\n"))
    return _separator(lines) if lines else ","


def _first_lines(text: str) -> list[str]:
    lines = text[:4_000_000].split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    return [f"{line}\n" for line in lines if line.strip()]


def _rows(lines: list[str] | io.StringIO, separator: str, strict: bool) -> Iterator[list[str]]:
    csv.field_size_limit(2**31 - 1)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _usual_width(lines: list[str], separator: str) -> tuple[int, int]:
    """The commonest number of fields above one, and how many lines have it."""
    widths = Counter(len(row) for row in _rows(lines, separator, False) if len(row) > 1)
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
    trimmed = [line.strip() for line in lines]
    last = trimmed[-1].split()
    has_values = sum(map(looks_like_value, last)) >= len(last) / 2 and ":" not in trimmed[-1]
    if has_values and _usual_width(trimmed, " ")[1] >= max(len(lines) - len(lines) // 10, 1):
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
    reader = _rows(io.StringIO(text), separator, strict=True)
    chunks: list[pl.DataFrame] = []
    fields: list[int] = []
    while True:
        rows: list[list[str]] = []
        try:
            rows.extend(islice(reader, _CHUNK_CELLS // max(fields[-100:], default=99) + 1))
        except csv.Error:
            row = rows_before + len(fields) + len(rows) + 1
            raise NeurotabError(
                f"Row {row:,} has a quotation mark that is not closed where"
                ' its field ends: close it, or write a mark inside quotes twice ("").'
            ) from None
        if not rows:
            return Grid(stripped(pl.concat(chunks, how="diagonal")), separator, np.array(fields))
        fields += (len(row) or 1 for row in rows)
        check_width(max(fields[-len(rows) :]))
        columns = list(zip_longest(*rows)) or [(None,) * len(rows)]
        chunks.append(
            pl.DataFrame([pl.Series(str(i), c, pl.String) for i, c in enumerate(columns)])
        )
