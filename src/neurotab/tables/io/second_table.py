"""Two tables on one sheet would be read as one, with their rows or columns mixed."""

from itertools import pairwise

import numpy as np
import polars as pl

from neurotab.errors import NeurotabError
from neurotab.tables.io.grid import Grid, Mask
from neurotab.tables.io.header import Row, filled, is_word
from neurotab.tables.parsing.inference import looks_like_value

_ADVICE = "put each table in a sheet or file of its own"
_MOST_CHECKED = 200


def refuse_table_below(grid: Grid, keep: Mask, names: Row | None) -> None:
    """It shows by a row of other names after a skipped row, or the same names in another order."""
    cells, kept = grid.cells, np.flatnonzero(keep)
    starts = []
    for at in (np.flatnonzero(np.diff(kept) > 1) + 1)[:_MOST_CHECKED].tolist():
        above, *rows = cells[kept[at - 1 : at + 4]].rows()
        heads = [i for i, row in enumerate(rows[:-1]) if filled(row) > 1][:1]  # past any title
        starts += [kept[at + i] for i in heads if _are_names(rows[i], above, rows[i + 1])]
    words = {name for name in (names or ())[:100] if is_word(name)}
    if names and len(words) > 1:
        column = cells[:, next(i for i, name in enumerate(names) if name in words)]
        found = np.flatnonzero(column.is_in(list(words)).fill_null(False).to_numpy() & keep)
        named = set(names) - {None}
        starts += [i for i in found[:_MOST_CHECKED].tolist() if named <= set(cells.row(i))]
    if starts:
        row = min(starts) + grid.place.offset + 1
        raise NeurotabError(f"Row {row:,} starts a second table, with other columns: {_ADVICE}.")


def _are_names(row: Row, above: Row, below: Row) -> bool:
    """Only words, and none of the row above, where the rows around it have numbers or dates."""
    cells = [cell for cell in zip(row[:100], above, below, strict=False) if cell[0]]
    return (
        all(is_word(cell) for cell, _, _ in cells)
        and sum(cell in (upper, lower) for cell, upper, lower in cells) <= len(cells) * 0.75
        and any(x and looks_like_value(x) for _, *around in cells for x in around)
    )


def refuse_table_beside(table: pl.DataFrame, names: Row | None) -> None:
    """An empty column may also part groups of columns, but those share their rows."""
    names = names or (None,) * table.width
    empty = [i for i, c in enumerate(table) if not names[i] and c.null_count() == len(c)]
    spans = [(a + 1, b) for a, b in pairwise([-1, *empty, table.width]) if b - a > 2]
    if len(spans) < 2:
        return
    groups = [names[a:b] for a, b in spans if all(names[a:b])]
    is_second = len(set(groups)) < len(groups)
    for a, b in spans:
        used = table[:, a:b].select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        rows = used.arg_true()
        is_second |= 1 < len(rows) < table.height - 1 and rows[-1] - rows[0] < len(rows)
    if is_second:
        raise NeurotabError(
            f"It has two tables side by side: {_ADVICE}, or, if they are one, remove the empty "
            "column between them."
        )
