"""Taking the target out of a file's table, for the commands that learn or score."""

from collections.abc import Sequence

import polars as pl

from neurotab.cli.console import note
from neurotab.errors import NeurotabError
from neurotab.messages import counted, listed
from neurotab.tables import find_column, target_gaps

Y = pl.DataFrame | pl.Series


def column_named(frame: pl.DataFrame, wanted: str) -> str:
    """The frame's own name for a column that the user gave by name or by position."""
    return frame.columns[find_column(frame.columns, wanted)]


class TargetRows:
    """Drops the rows in which the target has a gap, from each chunk of a table."""

    def __init__(self, targets: Sequence[str]) -> None:
        self._targets, self._names = targets, list(targets)
        self.kept = self._skipped = 0

    def keep(self, frame: pl.DataFrame) -> pl.DataFrame:
        self._names = names = target_names(frame, self._targets)
        # Columns are picked one by one, as Polars reads a name such as "*" or "^a$" as a pattern.
        gaps = target_gaps(pl.DataFrame([frame[name] for name in names]))
        self._skipped += int(gaps.sum())
        self.kept += int((~gaps).sum())
        return frame.filter(~gaps) if gaps.any() else frame

    def finish(self) -> list[str]:
        """The note on the rows dropped, if there were any."""
        if not self.kept:
            raise NeurotabError(f"The target {listed(self._names)} has a gap in every row.")
        skipped = f"Skipped {counted(self._skipped, 'row')} with a gap in the target."
        return [skipped] if self._skipped else []


def target_names(frame: pl.DataFrame, targets: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(column_named(frame, target) for target in targets))
    if len(names) == frame.width:
        raise NeurotabError(
            "The table has no column besides the target: if its fields were not told apart, "
            "pass --separator."
        )
    return names


def apart(frame: pl.DataFrame, names: Sequence[str]) -> tuple[pl.DataFrame, Y]:
    """The other columns, and the target."""
    y = frame[names[0]] if len(names) == 1 else pl.DataFrame([frame[name] for name in names])
    return pl.DataFrame([series for series in frame if series.name not in names]), y


def split_target(frame: pl.DataFrame, targets: Sequence[str]) -> tuple[pl.DataFrame, Y]:
    """The other columns and the target, without the rows in which the target has a gap."""
    rows = TargetRows(targets)
    frame = rows.keep(frame)
    note(*rows.finish())
    return apart(frame, target_names(frame, targets))
