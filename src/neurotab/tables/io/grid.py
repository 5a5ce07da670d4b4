"""A sheet of text cells, before anything is known about which of them are the table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


@dataclass
class Earlier:
    """The chunks before a long file's last, which are read again only to check a total."""

    grids: Callable[[], Iterator["Grid"]]
    tallies: list[NDArray[np.float64]] | None = None  # of those, kept for the next pass


@dataclass(frozen=True)
class Place:
    """Where a chunk lies in a long file. The default is the whole file."""

    lead: int = 0  # rows repeated from the top of the file, only to show what its columns are
    offset: int = 0  # added to a row's position in the chunk, for that in the file
    last: bool = True
    earlier: Earlier | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Grid:
    cells: pl.DataFrame  # stripped strings, null where empty
    separator: str | None = None  # None for a spreadsheet
    fields: NDArray[np.intp] | None = None  # per row, if the lines of a text file differ in length
    preamble: int = 0  # rows at the top that are known to be comments or prose
    place: Place = field(default_factory=Place)

    def at(self, place: Place) -> "Grid":
        return replace(self, place=place)

    def above(self, lower: "Grid") -> "Grid":
        cells = pl.concat([self.cells, lower.cells], how="diagonal")
        parts = [
            np.full(grid.cells.height, grid.cells.width) if grid.fields is None else grid.fields
            for grid in (self, lower)
        ]
        is_ragged = any((part != cells.width).any() for part in parts)
        return replace(self, cells=cells, fields=np.concatenate(parts) if is_ragged else None)


@dataclass(frozen=True)
class SparseGrid(Grid):
    """Already named and typed. The format leaves out zeros, and so any column of only zeros."""


def stripped(cells: pl.DataFrame) -> pl.DataFrame:
    text = pl.all().str.strip_chars()
    return cells.select(pl.when(text != "").then(text).name.keep())
