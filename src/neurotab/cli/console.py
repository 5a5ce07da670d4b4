"""All that the commands print. The user's text is never read as markup or as terminal escapes."""

import sys
from collections.abc import Iterable, Sequence

from neurotab.messages import terminal_safe

UNLIMITED_WIDTH = 100_000  # away from a terminal, no line is folded


def say(*lines: str) -> None:
    """Results, on standard output."""
    for line in lines:
        print(terminal_safe(line), flush=True)


def note(lines: Iterable[str]) -> None:
    """Notes, warnings and errors, on standard error."""
    for line in lines:
        print(terminal_safe(line), file=sys.stderr)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A result in columns. Numbers go to the right, and None leaves a cell empty."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table, rows = Table(box=None, pad_edge=False), list(rows)
    for position, heading in enumerate(headings):
        numeric = all(isinstance(row[position], int | float | None) for row in rows)
        table.add_column(
            Text(terminal_safe(heading)), justify="right" if numeric else "left", overflow="fold"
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
    return "" if value is None else f"{value:,}" if isinstance(value, int) else terminal_safe(value)
