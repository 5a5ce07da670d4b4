"""Which rows and columns of a grid are the table. Every row left out is counted in a note."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurotab.errors import NeurotabError
from neurotab.messages import counted, quoted
from neurotab.tables.io.grid import Grid, Place
from neurotab.tables.io.header import (
    SAMPLE_ROWS,
    Body,
    Row,
    filled,
    find_header,
    find_known_header,
)
from neurotab.tables.labels import is_number_gap
from neurotab.tables.names import unique_names
from neurotab.tables.notes import CountedNote

Mask = NDArray[np.bool_]
Counts = NDArray[np.integer]  # per row, its filled cells

_TOTAL = re.compile(r"(?i)((grand |sub-?)?totals?|sum|summe|gesamt|average|mean|合计|合計):?")
_FOOTER_ROWS = 50


def cut_table(
    grid: Grid,
    notes: list[str],
    *,
    header: bool | None,
    known_names: Sequence[Sequence[str]],
    had_header: bool,
) -> tuple[pl.DataFrame, bool]:
    """The table's cells under their names, and whether the file had a header.

    `known_names` are the lists of columns that a model expects: with its target, and without.
    `had_header` is false if that model's training file had none.
    """
    cells = grid.cells
    if cells.width not in map(len, known_names):
        cells = _without_margins(cells)
    sizes = cells.select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    if not sizes.any():
        raise NeurotabError("The file has no values.")
    top = int(np.argmax(sizes > 0))
    sample = cells.slice(top, SAMPLE_ROWS).rows()
    body = Body(sample)
    found = None
    if header is not False:
        found = find_known_header(sample, [name for names in known_names for name in names])
        found = find_header(sample, body, had_header) if found is None else found
    first = next(i for i, row in enumerate(sample) if not _is_title(row, body))
    if header and found is None:
        found = first
    names = None if found is None else sample[found]
    start = top + (first if found is None else found + 1)

    keep = np.arange(cells.height) >= grid.place.lead
    if found is not None:
        keep[top + found] = False

    def drop(mask: Mask, what: str) -> None:
        rows = np.flatnonzero(mask & keep)
        keep[rows] = False
        if len(rows):
            example = next((cell for cell in cells.row(int(rows[0])) if cell), None)
            cell = f": {quoted(example, 40)}" if example else ""

            def words(count: int, shown: str) -> str:
                return f"Skipped {counted(count, 'row')} {what} (row {shown}{cell})."

            notes.append(CountedNote(what, len(rows), words, _in_file(grid, rows)))

    drop(sizes == 0, "without values")
    drop(np.arange(cells.height) < start, "above the table")
    repeats = np.zeros_like(keep) if names is None else _equal_rows(cells, names)
    drop(repeats, "repeating the header")
    drop(_labels_rows(cells, body, repeats, start, names), "of units or further names")
    if grid.place.last:
        drop(_footer(grid, cells, body, sizes, start), "below the table")
    drop(_headings(grid, cells, body, sizes, repeats), "of headings or comments")
    if not keep.any() and grid.place == Place():
        raise NeurotabError("The file has column names but no rows of data.")

    table = cells.filter(pl.Series(keep))
    if grid.fields is not None and keep.any():
        header_fields = None if found is None else int(grid.fields[top + found])
        names = _check_fields(grid, keep, header_fields, names, notes)
    return _named(table, names, notes), names is not None


def _in_file(grid: Grid, positions: NDArray[np.intp]) -> list[int]:
    """The rows' numbers, from 1."""
    return (positions + grid.place.offset + 1).tolist()  # type: ignore[no-any-return]


def _has_content(column: pl.Series) -> bool:
    return any(part.str.contains(r"[\p{L}\p{N}]").any() for part in (column.head(20), column))


def _without_margins(cells: pl.DataFrame) -> pl.DataFrame:
    """Without the columns at either side that hold nothing, or only stray punctuation."""
    left = next((i for i, column in enumerate(cells) if _has_content(column)), 0)
    right = next((i for i in reversed(range(cells.width)) if _has_content(cells[:, i])), 0)
    return cells[:, left : right + 1]


def _is_title(row: Row, body: Body) -> bool:
    return not body.is_wide(row) and not body.votes(row).for_data


def _equal_rows(cells: pl.DataFrame, row: Row) -> Mask:
    """Files joined end to end repeat the header, each perhaps with its own byte-order mark."""
    named = [(name, cell) for name, cell in zip(cells.columns, row, strict=True) if cell][:8]
    same = [pl.col(name).str.strip_prefix("\ufeff").eq_missing(cell) for name, cell in named]
    return cells.select(pl.all_horizontal(same)).to_series().to_numpy()


def _labels_rows(
    cells: pl.DataFrame, body: Body, repeats: Mask, start: int, names: Row | None
) -> Mask:
    """Rows straight after a header that have only words where the data has numbers."""
    mask = np.zeros_like(repeats)
    for row in [] if names is None else [start, *(np.flatnonzero(repeats) + 1).tolist()]:
        for position in range(row, min(row + 2, cells.height - 1)):
            labels = cells.row(position)
            words, values = body.words_among_values(labels)
            # One word beside other text is more likely a stray word in a row of data.
            written = sum(not is_number_gap(cell) for cell in labels if cell)
            if values or words < min(2, written or 1) or body.votes(labels).for_data:
                break
            mask[position] = True
    return mask


def _footer(grid: Grid, cells: pl.DataFrame, body: Body, sizes: Counts, start: int) -> Mask:
    """Totals and notes at the end. A data row that is mostly gaps must not be taken for one."""
    mask = np.zeros(cells.height, dtype=bool)
    for position in range(cells.height - 1, max(start, cells.height - _FOOTER_ROWS), -1):
        row = cells.row(position)
        if _is_total(row, body, cells):
            mask[position:] = True
        elif filled(row):
            votes = body.votes(row)
            if body.is_wide(row) or votes.for_data > votes.for_names:
                break
            cut_short = grid.fields is not None and grid.fields[position] <= cells.width / 2
            if cut_short or not sizes[position - 1]:
                mask[position:] = True
    return mask


def _is_total(row: Row, body: Body, cells: pl.DataFrame) -> bool:
    words = [
        (i, cell)
        for i, cell in enumerate(row)
        if cell and (i not in body.value_columns or _TOTAL.fullmatch(cell))
    ]
    if len(words) != 1 or not _TOTAL.fullmatch(words[0][1]):
        return False
    position, word = words[0]
    is_first = not any(row[:position])  # further right, "average" is more likely a class
    return is_first and (cells[:, position] == word).sum() == 1


def _headings(grid: Grid, cells: pl.DataFrame, body: Body, sizes: Counts, repeats: Mask) -> Mask:
    """Rows with a lone first cell that cannot be data, or that stand above a repeated header."""
    mask = np.zeros(cells.height, dtype=bool)
    if body.usual_size < 2:
        return mask
    lone = (sizes == 1) & cells[:, 0].is_not_null().to_numpy()
    for position in np.flatnonzero(lone).tolist():
        row = cells.row(position)
        is_comment = grid.fields is not None and grid.fields[position] == 1 and row[0][0] == "#"
        mask[position] = is_comment or body.words_among_values(row)[0] > 0
    for position in np.flatnonzero(repeats).tolist():
        while position > 0 and (lone[position - 1] or not sizes[position - 1]):
            position -= 1
            mask[position] = True
    return mask


def _check_fields(
    grid: Grid, keep: Mask, header_fields: int | None, names: Row | None, notes: list[str]
) -> Row | None:
    """A line of another length has its values under the wrong names. Returns the right names."""
    assert grid.fields is not None
    usual = int(np.bincount(grid.fields[keep]).argmax())
    if names and header_fields == usual - 1 and names[-1] is None:
        first_column = grid.cells[:, 0].filter(pl.Series(keep))
        if first_column.is_unique().all() and (grid.fields[keep] == usual).all():
            notes.append("The header is one name short: took the first column as row names.")
            names, header_fields = (None, *names[:-1]), usual
    expected = header_fields or usual
    for position in np.flatnonzero(keep & (grid.fields > expected)).tolist():
        if any(c.isalnum() for cell in grid.cells.row(position)[expected:] for c in cell or ""):
            raise NeurotabError(
                f"Row {position + grid.place.offset + 1:,} has {grid.fields[position]} fields "
                f"where {expected} are expected: put quotes around any value that holds "
                f"{quoted(grid.separator)}, or name the right separator with --separator "
                "(separator=)."
            )
    needed = min(expected, len(names)) if names else expected

    def words(count: int, shown: str) -> str:
        return (
            f"{counted(count, 'row')} had fewer than {needed} fields, and the last columns were "
            f"taken as gaps (row {shown})."
        )

    if short := _in_file(grid, np.flatnonzero(keep & (grid.fields < needed))):
        notes.append(CountedNote("short rows", len(short), words, short))
    return names


def _named(table: pl.DataFrame, names: Row | None, notes: list[str]) -> pl.DataFrame:
    if names is None:
        return table.rename(dict(zip(table.columns, unique_names([""] * table.width), strict=True)))
    kept = [(name or "", column) for name, column in zip(names, table, strict=True)]
    kept = [(name, column) for name, column in kept if name or _has_content(column)]
    given = [name for name, _ in kept]
    if repeated := len([name for name in given if name]) - len(set(given) - {""}):
        notes.append(f"Numbered {counted(repeated, 'repeated column name')}, as in a, a_2, a_3.")
    pairs = zip(unique_names(given), kept, strict=True)
    return pl.DataFrame([column.alias(name) for name, (_, column) in pairs])
