"""Plain words about columns: how they were read, and why any were left out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from neurotab.messages import counted, listed, quoted, terminal_safe
from neurotab.tables.encoding.column import Column
from neurotab.tables.encoding.profile import IGNORED
from neurotab.tables.frames.cells import Cells, Moments, Text, as_text
from neurotab.tables.labels import GAP, tidy, tidy_label
from neurotab.tables.notes import stray_note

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
    elif column.words:
        detail = f"{counted(column.distinct, 'text')}, {counted(len(column.words), 'known word')}"
    elif column.kind == "category":
        rare = column.distinct - len(set(column.levels) - {GAP})
        detail = counted(column.distinct, "level") + (f", {rare:,} seen only once" if rare else "")
    else:
        detail = "yes or no" if column.kind == "boolean" else value_range(column)
    kind = "" if column.left_out == IGNORED else "text" if column.words else column.kind
    examples = () if cells is None else _examples(cells)
    name, detail = terminal_safe(column.name), terminal_safe(detail)
    return ColumnSummary(name, kind, column.gaps, detail, examples, not column.left_out)


def value_range(column: Column) -> str:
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
    kinds = Counter(
        "text" if column.words else column.kind for column in columns if not column.left_out
    )
    shares = ", ".join(counted(n, kind).replace("ys", "ies") for kind, n in kinds.most_common())
    using = f"Using {counted(kinds.total(), 'column')}: {shares}."
    return [using if kinds else "No column is usable.", *left_out(columns)]


def left_out(columns: Sequence[Column]) -> list[str]:
    names: dict[str, list[str]] = {}
    for column in columns:
        if column.left_out:
            names.setdefault(column.left_out, []).append(column.name)
    return [f"Left out {listed(names[reason])}: {terminal_safe(reason)}." for reason in names]


def changed_cells(column: Column) -> list[str]:
    """Notes on a training column's words that were taken as gaps, or as other labels."""
    if column.spelling.stray_cells:
        cells, words = column.spelling.stray_cells, column.spelling.strays
        return [stray_note(column.name, column.kind, cells, words)]
    return slip_notes(column.name, column.aliases)


def slip_notes(name: str, level_of: Mapping[str, str]) -> list[str]:
    slips = [(old, new) for old, new in level_of.items() if new not in (GAP, old, tidy(old))]
    return [
        f"Column {quoted(name)} has {counted(len(slips), 'label')} taken as another spelling of a "
        f"commoner one ({quoted(old)} as {quoted(new)})."
        for old, new in slips[:1]
    ]
