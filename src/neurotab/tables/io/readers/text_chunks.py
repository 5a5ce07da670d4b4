"""Delimited text, a chunk at a time. Each chunk is cut by the rules for a whole file."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, pairwise
from typing import IO

import polars as pl

from neurotab.errors import NeurotabError
from neurotab.tables.io.grid import Earlier, Grid, Place
from neurotab.tables.io.header import SAMPLE_ROWS
from neurotab.tables.io.readers.delimited import split_text
from neurotab.tables.io.readers.dialect import (
    DOUBLE_QUOTED,
    find_dialect,
    is_all_comments,
    sample_lines,
)
from neurotab.tables.io.readers.text import line_too_long
from neurotab.tables.limits import MAX_LINE

_FEWEST_LINES = 2 * SAMPLE_ROWS  # in a chunk: enough to find the header, or the footer
_LONGEST_PREAMBLE = 1 << 22


def text_grids(
    file: IO[bytes], encoding: str, separator: str | None, size: int, earlier: Earlier
) -> Iterator[Grid]:
    """Chunks of about `size` characters.

    Each later one is led by the file's first rows, so that the same header is found in it.
    """
    lead, done = None, 0
    try:
        with io.TextIOWrapper(file, encoding) as text:
            first = more = _lines(text, size).removeprefix("\ufeff")
            while len(first) < _LONGEST_PREAMBLE and more and is_all_comments(more):
                first += (more := _lines(text, size))
            first += _lines(text, 0)
            dialect = find_dialect(sample_lines(first), separator)
            chunks = _chunks(text, first, dialect.separator, size)
            for chunk, following in pairwise(chain(chunks, [""])):
                grid = split_text(chunk, dialect, done)
                if lead is None:
                    lead = _first_rows(grid)
                    yield grid.at(Place(last=not following))
                else:
                    rows = lead.cells.height
                    yield lead.above(grid).at(Place(rows, done - rows, not following, earlier))
                done += grid.cells.height
    except UnicodeError:
        raise NeurotabError(
            f"It starts as {encoding} text, but past row {done:,} it is not: name its encoding "
            "with --encoding (encoding=)."
        ) from None


def _lines(text: IO[str], size: int) -> str:
    lines = [text.read(size)]
    for line in islice(iter(lambda: text.readline(MAX_LINE + 1), ""), _FEWEST_LINES):
        if len(line.removesuffix("\n")) > MAX_LINE:
            raise line_too_long()
        lines.append(line)
    return "".join(lines)


def _chunks(text: IO[str], chunk: str, separator: str, size: int) -> Iterator[str]:
    """None ends inside quotes, and a short last one is joined to the one before."""
    mark = r" \t" if separator == " " else re.escape(separator)
    opening = rf"(?:(?<![^{mark}\n])|(?<=[{mark}\n] ))"  # elsewhere a " is only a character
    rows = re.compile(rf'(?:(?:[^"\n]++|{opening}"(?:[^"]++|"")*+"|(?!{opening})")*+\n)*+')
    # The usual case, that every quote is closed, which Polars tells several times as quickly.
    ends = r" \t\n" if separator == " " else rf"\x{{{ord(separator):x}}}\n"
    closed = rf'\A(?: *(?:{DOUBLE_QUOTED} *|[^" {ends}][^{ends}]*)?[{ends}])*\z'
    while following := _lines(text, size):
        end = len(chunk)
        if '"' in chunk and not pl.Series([chunk]).str.contains(closed).item():
            end = found.end() if (found := rows.match(chunk)) else end
        if len(chunk) - end > MAX_LINE:  # a stray mark, which splitting will name
            end = len(chunk)
        if len(following) >= size and end >= size:
            yield chunk[:end]
            chunk = chunk[end:]
        chunk += following
    yield chunk


def _first_rows(grid: Grid) -> Grid:
    filled = grid.cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    rows = grid.preamble + (filled[grid.preamble :].arg_max() or 0) + SAMPLE_ROWS
    fields = None if grid.fields is None else grid.fields[:rows]
    return replace(grid, cells=grid.cells.head(rows), fields=fields)
