"""Which rows and columns of a grid are the table. Every row left out is counted in a note."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurotab.errors import NeurotabError
from neurotab.messages import counted, quoted
from neurotab.tables.io.grid import Grid, Mask, Place, SparseGrid
from neurotab.tables.io.header import (
    SAMPLE_ROWS,
    Body,
    Row,
    filled,
    find_header,
    find_known_header,
    is_word,
    whole_header,
)
from neurotab.tables.io.second_table import refuse_table_below, refuse_table_beside
from neurotab.tables.io.summaries import FOOTER_ROWS, label_of_summary, summary_rows
from neurotab.tables.names import unique_names
from neurotab.tables.notes import CountedNote

Counts = NDArray[np.integer]  # per row, its filled cells

_CONTENT = re.compile(r"[^,;\s]")  # a spreadsheet may leave stray separators in empty cells


class _Hints(NamedTuple):
    header: bool | None
    layouts: Sequence[Sequence[str]]
    had_header: bool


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
    if isinstance(grid, SparseGrid):
        absent = {name for names in known_names for name in names} - set(grid.cells.columns)
        zeros = sorted(name for name in absent if name.startswith("feature_"))
        return grid.cells.with_columns(pl.lit(0.0).alias(name) for name in zeros), True
    table, names = _data_rows(grid, notes, _Hints(header, known_names, had_header))
    refuse_table_beside(table, names)
    return _named(table, names, notes), names is not None


def _data_rows(grid: Grid, notes: list[str], hints: _Hints) -> tuple[pl.DataFrame, Row | None]:
    if grid.cells.width not in map(len, hints.layouts):
        grid = _without_margins(grid)
    cells = grid.cells
    sizes = cells.select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    if not sizes[grid.preamble :].any():
        raise NeurotabError("The file has no values.")
    top = grid.preamble + int(np.argmax(sizes[grid.preamble :] > 0))
    sample = cells.slice(top, SAMPLE_ROWS).rows()
    body = Body(sample)
    fields = None if grid.fields is None else grid.fields[top : top + SAMPLE_ROWS]
    names, span = _header(sample, body, fields, hints)
    start = top + span.stop

    keep = np.arange(cells.height) >= grid.place.lead
    keep[top + span.start : start] = False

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
    repeats = np.zeros_like(keep)
    for position in span:
        repeats |= _equal_rows(cells, sample[position])
    drop(repeats, "repeating the header")
    if names is not None:
        drop(_labels_rows(cells, body, repeats, start, len(span)), "of units or further names")
    if grid.place.last:
        summaries = summary_rows(grid, keep, body, lambda g: _data_rows(g, [], hints)[0])
        drop(_footer(grid, body, sizes, start, summaries), "below the table")
        for position in np.flatnonzero(keep)[1:][-1:]:
            if label_of_summary(row := cells.row(int(position))) == "sum":
                name = quoted(next(filter(None, row)), 40)
                notes.append(f"Kept the last row, {name}, as it is not the sum of the others.")
    has_title = bool(sizes[: top + span.start].any())
    drop(_headings(grid, body, sizes, repeats, has_title), "of headings or comments")
    if not keep.any() and grid.place == Place():
        raise NeurotabError("The file has column names but no rows of data.")
    refuse_table_below(grid, keep, names)

    table = cells.filter(pl.Series(keep))
    if grid.fields is not None and keep.any():
        header_fields = int(grid.fields[top + span.start : start].max()) if span else None
        names = _check_fields(grid, keep, header_fields, names, notes)
    if names is None and grid.fields is not None and keep.any():  # a skipped line may be wider
        table = table[:, : np.bincount(grid.fields[keep]).argmax()]
    return table, names


def _header(
    sample: list[Row], body: Body, fields: Counts | None, hints: _Hints
) -> tuple[Row | None, range]:
    """The names and their rows. Without any, an empty range at the first row of data."""
    known, found = {name for names in hints.layouts for name in names}, None
    if hints.header is not False:
        fits = None if fields is None else fields <= np.median(fields[len(fields) // 2 :])
        found = find_known_header(sample, known)
        found = find_header(sample, body, hints.had_header, fits) if found is None else found
    if found is None:
        found = next(i for i, row in enumerate(sample) if not _is_title(row, body))
        if not hints.header:
            return None, range(found, found)
    return whole_header(sample, found, body, known)


def _in_file(grid: Grid, positions: NDArray[np.intp]) -> list[int]:
    """The rows' numbers, from 1."""
    return (positions + grid.place.offset + 1).tolist()  # type: ignore[no-any-return]


def _has_content(column: pl.Series) -> bool:
    return any(part.str.contains(_CONTENT.pattern).any() for part in (column.head(20), column))


def _without_margins(grid: Grid) -> Grid:
    """Without the columns at either side that hold nothing."""
    cells = grid.cells
    left = next((i for i, column in enumerate(cells) if _has_content(column)), 0)
    right = next((i for i in reversed(range(cells.width)) if _has_content(cells[:, i])), 0)
    fields = None if grid.fields is None else np.maximum(grid.fields - left, 1)
    return replace(grid, cells=cells[:, left : right + 1], fields=fields)


def _is_title(row: Row, body: Body) -> bool:
    return not body.is_wide(row) and not body.votes(row).for_data


def _equal_rows(cells: pl.DataFrame, row: Row) -> Mask:
    """Files joined end to end repeat the header, each perhaps with its own byte-order mark."""
    named = [(name, cell) for name, cell in zip(cells.columns, row, strict=True) if cell][:8]
    same = [pl.col(name).eq_missing(cell) for name, cell in named]
    same[0] |= pl.col(named[0][0]).eq_missing(f"\ufeff{named[0][1]}")
    return cells.select(pl.all_horizontal(same)).to_series().to_numpy()


def _labels_rows(cells: pl.DataFrame, body: Body, repeats: Mask, start: int, depth: int) -> Mask:
    """Rows straight after a header of `depth` rows that are no data, such as units."""
    mask, seen = np.zeros_like(repeats), set()
    for row in [start, *(np.flatnonzero(repeats[start:]) + start + 1).tolist()]:
        for position in range(row, min(row + 3, cells.height - 1)):
            labels = cells.row(position)
            if row > start and labels not in seen:
                break
            is_index_name = depth > 1 and filled(labels) == 1 and labels[0]  # as pandas writes it
            if row == start and not is_index_name and not _are_units(labels, body):
                break
            mask[position] = True
            seen.add(labels)
    return mask


def _are_units(row: Row, body: Body) -> bool:
    return body.is_labels(row) and not body.votes(row).for_data and not body.has_strays_of(row)


def _footer(grid: Grid, body: Body, sizes: Counts, start: int, summaries: Mask) -> Mask:
    """Summaries and notes at the end. A record that is mostly gaps must not be taken for one."""
    cells = grid.cells
    mask = np.zeros(cells.height, dtype=bool)
    last = int(np.flatnonzero(sizes)[-1])
    # Neither sign tells anything in a file whose records show it too.
    records = slice(max(start, last - FOOTER_ROWS), max(start + 2, last - 8))
    is_short = np.zeros_like(mask) if grid.fields is None else grid.fields <= cells.width / 2
    has_short = (is_short & (sizes > 0))[records].any()
    is_spaced = (sizes[records] == 0).mean() > 0.4 if len(sizes[records]) else False
    for position in range(last, max(start, last - FOOTER_ROWS), -1):
        if summaries[position]:
            mask[position:] = True
        elif sizes[position]:
            row = cells.row(position)
            votes = body.votes(row)
            if body.is_wide(row) or votes.for_data > votes.for_names:
                break
            if (is_short[position] and not has_short) or not (sizes[position - 1] or is_spaced):
                mask[position:] = True
    return mask


def _headings(grid: Grid, body: Body, sizes: Counts, repeats: Mask, has_title: bool) -> Mask:
    """Comments, and lone first cells that cannot be data or that title a repeated header."""
    cells = grid.cells
    mask = np.zeros(cells.height, dtype=bool)
    if body.usual_size < 2:
        return mask
    lone = (sizes == 1) & cells[:, 0].is_not_null().to_numpy()
    if 0 in body.value_columns:
        for position in np.flatnonzero(lone).tolist():
            mask[position] = is_word(cells.item(position, 0))
    marked = np.flatnonzero(cells[:, 0].str.starts_with("#").fill_null(False).to_numpy())
    if grid.fields is not None:
        mask[marked[grid.fields[marked] == 1]] = True
    for position in marked.tolist() if len(marked) - grid.preamble < cells.height / 2 else ():
        row = cells.row(position)
        if re.match("#+( |$)", row[0]) and body.value_columns:
            words, values = body.words_among_values(row)
            is_uneven = grid.fields is not None and grid.fields[position] != body.usual_size
            mask[position] |= not values or (is_uneven and words > 0)
    for position in np.flatnonzero(repeats).tolist():
        first = position
        while first > max(position - 4, 0) and (lone[first - 1] or not sizes[first - 1]):
            first -= 1
        blanks = np.flatnonzero(sizes[first:position] == 0)
        is_title = has_title or (grid.fields is not None and grid.fields[position - 1] == 1)
        if len(blanks) and lone[first + blanks[0] : position].any():
            mask[first + blanks[0] : position] = True
        elif is_title:
            mask[first:position] = True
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
    if expected < grid.cells.width:
        extra = pl.any_horizontal(pl.all().str.contains(_CONTENT.pattern)).fill_null(False)
        has_extra = grid.cells[:, expected:].select(extra).to_series().to_numpy()
        for position in np.flatnonzero(keep & has_extra)[:1].tolist():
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
