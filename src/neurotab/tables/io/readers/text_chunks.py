"""Delimited text, a chunk at a time. Each chunk is cut by the rules for a whole file."""

import io
import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import IO

import numpy as np
import polars as pl

from neurotab.errors import NeurotabError
from neurotab.tables.io.grid import Grid, Place
from neurotab.tables.io.header import SAMPLE_ROWS
from neurotab.tables.io.readers.delimited import separator_of, split_text

_FEWEST_LINES = 2 * SAMPLE_ROWS  # in a chunk: enough to find the header, or the footer
_LONGEST_FIELD = 1 << 26


def text_grids(file: IO[bytes], encoding: str, separator: str | None, size: int) -> Iterator[Grid]:
    """Chunks of about `size` characters.

    Each later one is led by the file's first rows, so that the same header is found in it.
    """
    lead, done = None, 0
    try:
        with io.TextIOWrapper(file, encoding) as text:
            first = _lines(text, size).removeprefix("\ufeff")
            separator = separator or separator_of(first)
            for chunk, following in pairwise(chain(_chunks(text, first, separator, size), [""])):
                grid = split_text(chunk, separator, done)
                if lead is None:
                    lead = _first_rows(grid)
                    yield grid.at(Place(last=not following))
                else:
                    rows = lead.cells.height
                    yield _below(lead, grid).at(Place(rows, done - rows, not following))
                done += grid.cells.height
    except UnicodeError:
        raise NeurotabError(
            f"It starts as {encoding} text, but past row {done:,} it is not: name its encoding "
            "with --encoding (encoding=)."
        ) from None


def _lines(text: IO[str], size: int) -> str:
    lines = text.read(size)
    return lines + "".join(text.readline() for _ in range(_FEWEST_LINES))


def _chunks(text: IO[str], chunk: str, separator: str, size: int) -> Iterator[str]:
    """None ends inside quotes, and a short last one is joined to the one before."""
    mark = re.escape(separator)
    opening = rf"(?:(?<![^{mark}\n])|(?<=[{mark}\n] ))"  # elsewhere a " is only a character
    rows = re.compile(rf'(?:(?:[^"\n]++|{opening}"(?:[^"]++|"")*+"|(?!{opening})")*+\n)*+')
    while following := _lines(text, size):
        end = found.end() if '"' in chunk and (found := rows.match(chunk)) else len(chunk)
        if len(chunk) - end > _LONGEST_FIELD:  # a stray mark, which splitting will name
            end = len(chunk)
        if len(following) >= size and end >= size:
            yield chunk[:end]
            chunk = chunk[end:]
        chunk += following
    yield chunk


def _first_rows(grid: Grid) -> Grid:
    filled = grid.cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    rows = (filled.arg_max() or 0) + SAMPLE_ROWS
    fields = None if grid.fields is None else grid.fields[:rows]
    return Grid(grid.cells.head(rows), grid.separator, fields)


def _below(upper: Grid, lower: Grid) -> Grid:
    cells, fields = pl.concat([upper.cells, lower.cells], how="diagonal"), None
    parts = [
        np.full(grid.cells.height, grid.cells.width) if grid.fields is None else grid.fields
        for grid in (upper, lower)
    ]
    if any((part != cells.width).any() for part in parts):
        fields = np.concatenate(parts)
    return Grid(cells, upper.separator, fields)
