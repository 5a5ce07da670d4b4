"""Reading a whole table file as the command line does."""

import warnings
from typing import Any

import polars as pl

from neurotab.errors import NeurotabWarning
from neurotab.files import FilePath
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
    """Read a table from a file ("-" is standard input), numbers as numbers.

    Delimited text, Parquet, Excel, JSON, ARFF, LIBSVM, Stata, SPSS and SAS are told apart by their
    content. A folder of Parquet files is one table.
    Rows skipped and words taken as gaps are reported in one NeurotabWarning.

    sheet: an Excel sheet's name, or its number from 1.
    like: a fitted model, so that the file is read as its training file was.
    missing: further markers for a gap, such as -200.
    text: columns to keep as they are written.
    header, separator, encoding, decimal, date_order: found from the file unless given.
    """
    chunk = read_file(TableFile(**locals()))  # the arguments are its fields
    if chunk.notes:
        warnings.warn(" ".join(chunk.notes), NeurotabWarning, stacklevel=2)
    return chunk.frame


def read_file(request: TableFile) -> Chunk:
    """`read_table`, returning the notes instead of warning, and the reading for `Encoding.fit`."""
    notes: list[str] = []
    with request.naming_the_file():
        raw = request.raw_table(request.open(request.path, notes), notes)
    return typed_chunk(raw, request.expectations(raw))
