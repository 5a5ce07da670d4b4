"""Taking the target out of a file's table, for the commands that learn or score."""

from collections.abc import Sequence

import polars as pl

from neurotab.cli.console import note
from neurotab.errors import NeurotabError
from neurotab.tables import find_column, target_gaps
from neurotab.tables.messages import counted, listed


def column_named(frame: pl.DataFrame, wanted: str) -> str:
    """The frame's own name for a column that the user gave by name or by position."""
    return frame.columns[find_column(frame.columns, wanted)]


def split_target(
    frame: pl.DataFrame, targets: Sequence[str]
) -> tuple[pl.DataFrame, pl.DataFrame | pl.Series]:
    """The other columns and the target, without the rows in which the target has a gap."""
    names = list(dict.fromkeys(column_named(frame, target) for target in targets))
    if len(names) == frame.width:
        raise NeurotabError(
            "The table has no column besides the target: if its fields were not told apart, "
            "pass --separator."
        )
    # Columns are picked one by one, as Polars reads a name such as "*" or "^a$" as a pattern.
    gaps = target_gaps(pl.DataFrame([frame[name] for name in names]))
    if gaps.all():
        raise NeurotabError(f"The target {listed(names)} has a gap in every row.")
    if gaps.any():
        note(f"Skipped {counted(int(gaps.sum()), 'row')} with a gap in the target.")
        frame = frame.filter(~gaps)
    y = frame[names[0]] if len(names) == 1 else pl.DataFrame([frame[name] for name in names])
    return pl.DataFrame([series for series in frame if series.name not in names]), y
