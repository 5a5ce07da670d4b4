"""The largest inputs accepted. They sit well above real use and are checked before any work."""

from neurotab.errors import NeurotabError

MAX_COLUMNS = 100_000
MAX_SPARSE_COLUMNS = 2_097_152  # twice the usual size of a hashed feature space
MAX_CLASSES = 10_000  # also the limit on target columns
MAX_LINE = 32 << 20  # bytes in a line of text
MAX_NESTING = 64  # lists and objects inside one another, in JSON
# Rows times columns, where the file holds under one cell in twenty: the rest still take memory.
MAX_EXTENT, _SPARSEST = 20_000_000, 20


def check_width(columns: int, limit: int = MAX_COLUMNS) -> None:
    if columns > limit:
        raise NeurotabError(
            f"The table has {columns:,} columns and the limit is {limit:,}: "
            "check that its rows and columns are not swapped."
        )


def extent_fits(rows: int, columns: int, stored: int) -> bool:
    return rows * columns <= max(MAX_EXTENT, _SPARSEST * stored)


def check_extent(rows: int, columns: int, stored: int, advice: str) -> None:
    check_width(columns)
    if not extent_fits(rows, columns, stored):
        raise NeurotabError(
            f"It spans {rows:,} rows by {columns:,} columns, nearly all empty, and the limit for "
            f"such a table is {MAX_EXTENT:,} cells: {advice}."
        )
