"""A sheet of text cells, before anything is known about which of them are the table."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray


@dataclass(frozen=True)
class Place:
    """Where a chunk lies in a long file. The default is the whole file."""

    lead: int = 0  # rows repeated from the top of the file, only to show what its columns are
    offset: int = 0  # added to a row's position in the chunk, for that in the file
    last: bool = True


@dataclass(frozen=True)
class Grid:
    cells: pl.DataFrame  # stripped strings, null where empty
    separator: str | None = None  # None for a spreadsheet
    fields: NDArray[np.intp] | None = None  # per row, if the lines of a text file differ in length
    place: Place = Place()

    def at(self, place: Place) -> "Grid":
        return replace(self, place=place)


def stripped(cells: pl.DataFrame) -> pl.DataFrame:
    text = pl.all().str.strip_chars()
    return cells.select(pl.when(text != "").then(text).name.keep())
