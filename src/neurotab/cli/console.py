"""All that the commands print. The user's text is never read as markup or as terminal escapes."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from neurotab.tables.notes import Notes

UNLIMITED_WIDTH = 100_000  # away from a terminal, no line is folded


def _safe(text: object) -> str:
    from neurotab.messages import terminal_safe

    return terminal_safe(text)


def say(*lines: str) -> None:
    """Results, on standard output."""
    for line in lines:
        print(_safe(line), flush=True)


def note(*lines: str) -> None:
    """Notes, warnings and errors, on standard error."""
    for line in lines:
        print(_safe(line), file=sys.stderr)


@contextmanager
def gathered_notes() -> Iterator["Notes"]:
    """Adds up the notes on a file's chunks, and prints them at the end or before an error."""
    from neurotab.tables.notes import Notes

    notes = Notes()
    try:
        yield notes
    except BrokenPipeError:  # which ends quietly
        notes = Notes()
        raise
    finally:
        note(*notes.lines())


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A result in columns. Numbers go to the right, and None leaves a cell empty."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table, rows = Table(box=None, pad_edge=False), list(rows)
    for position, heading in enumerate(headings):
        numeric = all(isinstance(row[position], int | float | None) for row in rows)
        table.add_column(
            Text(_safe(heading)), justify="right" if numeric else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    console = Console(width=None if sys.stdout.isatty() else UNLIMITED_WIDTH)
    with console.capture() as captured:
        console.print(table)
    print(*map(str.rstrip, captured.get().splitlines()), sep="\n", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else _safe(value)
