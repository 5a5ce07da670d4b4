"""A sheet of text cells, before anything is known about which of them are the table."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray


@dataclass(frozen=True)
class Grid:
    cells: pl.DataFrame  # stripped strings, null where empty
    separator: str | None = None  # None for a spreadsheet
    fields: NDArray[np.intp] | None = None  # per row, if the lines of a text file differ in length


def stripped(cells: pl.DataFrame) -> pl.DataFrame:
    text = pl.all().str.strip_chars()
    return cells.select(pl.when(text != "").then(text).name.keep())
