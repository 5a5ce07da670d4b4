"""Reading a whole table file as the command line does."""

import warnings
from dataclasses import fields
from typing import Any

import polars as pl

from neurotab.errors import NeurotabWarning
from neurotab.files import FilePath
from neurotab.tables.encoding.provenance import remember
from neurotab.tables.frames.table import open_table
from neurotab.tables.io.table_file import Chunk, Markers, TableFile, typed_chunk
from neurotab.tables.names import ColumnChoice
from neurotab.tables.parsing.spelling import DateOrder, DecimalMark


def read_table(
    path: FilePath,
    *,
    sheet: str | int | None = None,
    like: Any = None,
    missing: Markers = None,
    text: ColumnChoice = None,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: DecimalMark | None = None,
    date_order: DateOrder | None = None,
) -> pl.DataFrame:
    """Read CSV, Parquet, Excel or JSON Lines ("-" is standard input), numbers as numbers.

    A folder of Parquet files is one table.
    Rows skipped and words taken as gaps are reported in one NeurotabWarning.

    sheet: an Excel sheet's name, or its number from 1.
    like: a fitted model, so that the file is read as its training file was.
    missing: further markers for a gap, such as -200.
    text: columns to keep as they are written.
    header, separator, encoding, decimal, date_order: found from the file unless given.
    """
    options = sheet, like, missing, text, header, separator, encoding, decimal, date_order
    names = [field.name for field in fields(TableFile)[1:]]
    file = read_file(TableFile(path, **dict(zip(names, options, strict=True))))  # type: ignore[arg-type]
    if like is None:
        remember(file.reading, open_table(file.frame))
    if file.notes:
        warnings.warn(" ".join(file.notes), NeurotabWarning, stacklevel=2)
    return file.frame


def read_file(request: TableFile) -> Chunk:
    """`read_table`, returning the notes instead of warning, and the reading for `Encoding.fit`."""
    notes: list[str] = []
    with request.naming_the_file():
        cells = request.raw_table(request.open(request.path, notes), notes)
    return typed_chunk(cells, request.expectations(cells))
