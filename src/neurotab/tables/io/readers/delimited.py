"""Delimited text to a grid."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurotab.errors import NeurotabError
from neurotab.tables.io.grid import Grid, stripped
from neurotab.tables.io.readers.dialect import (
    DOUBLE_QUOTED,
    SINGLE_QUOTED,
    Dialect,
    first_lines,
    part_preamble,
    sample_lines,
)
from neurotab.tables.limits import check_extent, check_width, extent_fits


def split_text(text: str, dialect: Dialect, rows_before: int = 0) -> Grid:
    """Lines end in \\n. The top of a file may have comments or prose: each line is one cell."""
    sample = first_lines(text) if rows_before else sample_lines(text)
    width = dialect.usual_width(sample)[0]
    check_width(width)
    above, text = ([], text) if rows_before else part_preamble(text, dialect, sample)
    rows_before += len(above)
    cells, fields = _split_regular(text, dialect, width), None
    if cells is None:
        cells, fields = _split_ragged(text, dialect, width, rows_before)
    if width > 1 and '"' in text and text.count("\n") > cells.height - (text[-1] != "\n"):
        _refuse_joined_lines(cells, dialect.separator, width, rows_before)
    grid = Grid(stripped(cells), dialect.separator, fields)
    if not above:
        return grid
    check_extent(len(above), cells.width, len(text), "remove the comments")
    lines = stripped(pl.DataFrame({"0": above}))
    return Grid(lines, dialect.separator, preamble=len(above)).above(grid)


def _split_regular(text: str, dialect: Dialect, width: int) -> pl.DataFrame | None:
    """Polars is a few times quicker, but takes only a rectangle with standard quoting."""
    separator = dialect.separator
    if separator == " " or not separator.isascii() or dialect.single_quotes:
        return None
    if '"' in text and ' "' in text and any(f'{x} "' in text for x in (separator, " ", "\n")):
        return None
    if not extent_fits(len(text), width, len(text)) and text.count("\n") * width > 2 * len(text):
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
    return cells


def _split_ragged(
    text: str, dialect: Dialect, width: int, rows_before: int
) -> tuple[pl.DataFrame, NDArray[np.intp]]:
    """The cells, and how many fields each row has."""
    mark = rf"\x{{{ord(dialect.separator):x}}}"
    field = rf" *(?:{dialect.quoted}|[^{mark}\n]*) *[{mark}\n]"
    if dialect.separator == " ":
        field = rf"[ \t]*(?:{dialect.quoted}|[^ \t\n]*)(?:[ \t]*\n|[ \t]+)"
    cells = pl.Series([text.removesuffix("\n") + "\n"]).str.extract_all(field)[0]
    ends = np.flatnonzero(cells.str.ends_with("\n").to_numpy()) + 1
    fields = np.diff(ends, prepend=0)
    starts, widest = ends - fields, int(fields.max())
    check_width(widest)
    cells = cells.str.strip_suffix(dialect.separator).str.strip_chars()
    if widest > width:  # empty fields at the end of one line need no columns
        filled = np.flatnonzero((cells != "").to_numpy())
        column = filled - starts[np.searchsorted(ends, filled, "right")]
        widest = max(width, int(column.max(initial=0)) + 1)
    longest = rows_before + int(fields.argmax()) + 1
    check_extent(len(fields), widest, len(cells), f"check row {longest:,}, which is the widest")

    opened = cells.str.starts_with('"')
    if opened.any() and (unclosed := opened & ~cells.str.contains(f"^{DOUBLE_QUOTED}$")).any():
        row = rows_before + np.searchsorted(ends, unclosed.arg_max() or 0, "right") + 1
        raise NeurotabError(
            f"Row {row:,} has a quotation mark that is not closed where"
            ' its field ends: close it, or write a mark inside quotes twice ("").'
        )
    if dialect.single_quotes:
        single = _unquoted(cells, "'").str.replace_all(r"\\(['\"\\])", "$1")
        cells = single.zip_with(cells.str.contains(f"^{SINGLE_QUOTED}$"), cells)
    if opened.any():
        cells = _unquoted(cells, '"').zip_with(opened, cells)
    cells = cells.extend_constant(None, 1)  # for the fields that a short line lacks
    places = (np.where(i < fields, starts + i, ends[-1]) for i in range(widest))
    return pl.DataFrame({str(i): cells.gather(place) for i, place in enumerate(places)}), fields


def _unquoted(cells: pl.Series, mark: str) -> pl.Series:
    return cells.str.strip_prefix(mark).str.strip_suffix(mark).str.replace_all(2 * mark, mark)


def _refuse_joined_lines(cells: pl.DataFrame, separator: str, width: int, rows_before: int) -> None:
    """Two stray marks, such as ditto marks, make one valid field of all the rows between them.

    Each line of that field then has the separators of a row. In a text of several lines that is
    chance, so it counts only if it holds for most of the lines inside quotes.
    """
    inside, joined, first = 0, 0, cells.height
    for position, column in enumerate(cells):
        breaks = column.str.count_matches("\n", literal=True)
        inside += int(breaks.sum())
        marks = column.str.count_matches(separator, literal=True)
        rows = ((breaks > 0) & (marks > 0) & (marks % (width - 1) == 0)).arg_true()
        for row, text in zip(rows, column.gather(rows), strict=True):
            counts = [line.count(separator) for line in text.split("\n")]
            is_prose = (len(counts) < 4 and f"{separator} " in text) or separator == " "
            is_even = counts[0] == width - 1 - position and set(counts[1:-1]) <= {0, width - 1}
            if is_even and counts[-1] == position and not is_prose:
                joined, first = joined + len(counts) - 1, min(first, row)
    if joined > inside / 2:
        raise NeurotabError(
            f"Row {rows_before + first + 1:,} has a stray quotation mark, which would join it to "
            'the rows below: remove it, or put its field in quotes and write the mark twice ("").'
        )
