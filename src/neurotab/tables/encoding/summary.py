"""Plain words about columns: how they were read, and how a new table differs from training."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurotab.messages import counted, listed, quoted, terminal_safe
from neurotab.tables.encoding.column import Column
from neurotab.tables.encoding.profile import IGNORED
from neurotab.tables.frames.cells import Cells, Moments, Text, as_text
from neurotab.tables.labels import GAP, tidy_label
from neurotab.tables.notes import CountedNote

_EXAMPLE_ROWS = 1000


class ColumnSummary(NamedTuple):
    """Its text is safe to print in a terminal."""

    name: str
    kind: str
    gaps: int
    detail: str  # the range, or the number of levels, or why the column is left out
    examples: tuple[str, ...]
    used: bool


def describe(column: Column, cells: Cells | None) -> ColumnSummary:
    if column.left_out:
        detail = f"left out: {column.left_out}"
    elif column.kind == "category":
        rare = column.distinct - len(set(column.levels) - {GAP})
        detail = counted(column.distinct, "level") + (f", {rare:,} seen only once" if rare else "")
    else:
        detail = "yes or no" if column.kind == "boolean" else _range(column)
    kind = "" if column.left_out == IGNORED else column.kind
    examples = () if cells is None else _examples(cells)
    name, detail = terminal_safe(column.name), terminal_safe(detail)
    return ColumnSummary(name, kind, column.gaps, detail, examples, not column.left_out)


def _range(column: Column) -> str:
    if column.kind == "date" or column.kind == "time":
        ends = as_text(Moments(column.kind, np.array([column.low, column.high]))).labels
        return f"{ends[0]} to {ends[-1]}"
    return f"{column.low:.6g} to {column.high:.6g}"


def _examples(cells: Cells) -> tuple[str, ...]:
    if isinstance(cells, Moments):
        cells = Moments(cells.kind, cells.seconds[:_EXAMPLE_ROWS])
    elif not isinstance(cells, Text):
        cells = cells[:_EXAMPLE_ROWS]
    text = as_text(cells)
    labels = (tidy_label(text.labels[i]) for i in dict.fromkeys(text.index[:_EXAMPLE_ROWS]))
    return tuple(quoted(label, 24)[1:-1] for label in labels if label != GAP)[:3]


def overview(columns: Sequence[Column]) -> list[str]:
    kinds = Counter(column.kind for column in columns if not column.left_out)
    shares = ", ".join(counted(n, kind).replace("ys", "ies") for kind, n in kinds.most_common())
    lines = [
        f"Using {counted(kinds.total(), 'column')}: {shares}." if kinds else "No column is usable."
    ]
    for reason in dict.fromkeys(column.left_out for column in columns if column.left_out):
        names = [column.name for column in columns if column.left_out == reason]
        lines.append(f"Left out {listed(names)}: {terminal_safe(reason)}.")
    return lines


def category_notes(column: Column, cells: Cells, codes: NDArray[np.int32]) -> list[str]:
    text = as_text(cells)
    counts = np.bincount(text.index[codes == 0], minlength=len(text.labels))
    unknown: Counter[str] = Counter()
    for position in np.flatnonzero(counts).tolist():
        unknown[tidy_label(text.labels[position])] += int(counts[position])
    notes = _new_gaps(column, unknown.pop(GAP, 0))
    if unknown:
        had_rare = column.distinct > len(set(column.levels) - {GAP})
        what = f"with a category {'rare or ' * had_rare}unseen in training"
        labels = [label for label, _ in unknown.most_common()]
        notes.append(_column_has(column.name, unknown.total(), "row", f" {what}", labels))
    return notes


def quantity_notes(column: Column, cells: Cells) -> list[str]:
    notes, strays = [], 0
    if isinstance(cells, Text):
        parsed = column.parse(cells, column.spelling)
        values, strays = parsed.values, parsed.stray_cells
        if strays:
            notes.append(stray_note(column.name, column.kind, strays, parsed.stray_words))
    else:
        values = column.values(cells).astype(np.float64)
    notes += _new_gaps(column, int(np.isnan(values).sum()) - strays)
    if column.kind in ("number", "date"):
        low, high = column.bounds
        far = int(((values < low) | (values > high)).sum())
        if far:
            what = f" far outside the training range of {_range(column)}"
            notes.append(_column_has(column.name, far, "row", what))
    return notes


def stray_note(name: str, kind: str, cells: int, words: Sequence[str]) -> str:
    what = f" that cannot be read as a {kind}, taken as gaps"
    return _column_has(name, cells, "value", what, words)


def _column_has(name: str, count: int, noun: str, what: str, examples: Sequence[str] = ()) -> str:
    def words(count: int, shown: str) -> str:
        return f"Column {quoted(name)} has {counted(count, noun)}{what}{shown and f' ({shown})'}."

    return CountedNote((name, what), count, words, examples)


def _new_gaps(column: Column, gaps: int) -> list[str]:
    if column.gaps or not gaps:
        return []
    return [_column_has(column.name, gaps, "gap", ", and had none in training")]
