"""A table that holds its own target, weights or groups, and taking those columns out of it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurotab.errors import NeurotabError
from neurotab.messages import counted, listed, quoted
from neurotab.network.nodes import Array
from neurotab.tables import column_names, find_column, take_columns, take_rows, target_gaps


@dataclass(frozen=True, kw_only=True)
class Roles:
    """Columns as the user named them."""

    targets: Sequence[str]
    categorical: Sequence[str] = ()
    text: Sequence[str] = ()
    ignore: Sequence[str] = ()
    group: str | None = None
    weight: str | None = None
    time: str | None = None
    exposure: str | None = None
    monotone: Any = None

    def as_written(self) -> list[str]:
        """The columns whose text is not read as numbers or dates."""
        idle = [name for name in self.ignore if name not in (self.weight, self.time)]
        return [*self.categorical, *self.text, *idle]

    def in_frame(self, frame: Any) -> "Roles":
        """With the frame's own names. The group and the weight are ignored as inputs."""
        targets = target_names(frame, self.targets)

        def other(wanted: str | None, option: str) -> str | None:
            name = None if wanted is None else column_named(frame, wanted)
            if name in targets:
                raise NeurotabError(f"{quoted(name)} is the target, so {option} cannot name it.")
            return name

        group = other(self.group, "--group (groups=)")
        weight = other(self.weight, "--weight (sample_weight=)")
        ignore = [other(name, "--ignore (ignore=)") for name in self.ignore] + [group, weight]
        return Roles(
            targets=targets,
            categorical=[column_named(frame, name) for name in self.categorical],
            text=[str(other(name, "--text (text=)")) for name in self.text],
            ignore=[name for name in dict.fromkeys(ignore) if name is not None],
            group=group,
            weight=weight,
            time=other(self.time, "--time (time=)"),
            exposure=other(self.exposure, "--exposure (exposure=)"),
            monotone={other(name, "--monotone (monotone=)"): v for name, v in self.monotone.items()}
            if isinstance(self.monotone, Mapping)
            else self.monotone,
        )


def several(columns: Any) -> list[Any]:
    """None, a column or several, as a list."""
    if isinstance(columns, Iterable) and not isinstance(columns, str):
        return list(columns)
    return [] if columns is None else [columns]


def _names(frame: Any) -> list[str]:
    if (names := column_names(frame)) is None:
        raise NeurotabError("An array's columns have no names: give the values themselves.")
    return names


def column_named(frame: Any, wanted: str | int) -> str:
    """The frame's own name for a column that the user gave by name or by position."""
    names = _names(frame)
    return names[find_column(names, wanted)]


def column_of(frame: Any, wanted: str | int) -> Any:
    return take_columns(frame, find_column(_names(frame), wanted))


def target_names(frame: Any, targets: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(column_named(frame, target) for target in targets))
    if len(names) == frame.shape[1]:
        raise NeurotabError(
            "The table has no column besides the target: if its fields were not told apart, "
            "pass --separator (separator=)."
        )
    return names


def apart(frame: Any, targets: Sequence[str]) -> tuple[Any, Any]:
    """The other columns, and the target."""
    names = _names(frame)
    places = list(dict.fromkeys(find_column(names, target) for target in targets))
    others = take_columns(frame, [i for i in range(len(names)) if i not in places])
    return others, take_columns(frame, places[0] if len(places) == 1 else places)


class TargetRows:
    """Drops the rows in which the target has a gap, from each chunk of a file."""

    def __init__(self, targets: Sequence[str]) -> None:
        self._targets, self._names = targets, list(targets)
        self.kept = self._skipped = 0
        self.positions: Array = np.zeros(0, np.intp)  # of the rows kept, in the latest chunk

    def keep(self, frame: Any) -> Any:
        self._names = target_names(frame, self._targets)
        self.positions = np.flatnonzero(~target_gaps(apart(frame, self._names)[1]))
        self._skipped += len(frame) - len(self.positions)
        self.kept += len(self.positions)
        return frame if len(self.positions) == len(frame) else take_rows(frame, self.positions)

    def finish(self) -> list[str]:
        """The note on the rows dropped, if there were any."""
        if not self.kept:
            raise NeurotabError(f"The target {listed(self._names)} has a gap in every row.")
        skipped = f"Skipped {counted(self._skipped, 'row')} with a gap in the target."
        return [skipped] if self._skipped else []
