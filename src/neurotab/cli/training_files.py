"""From the files and column names on the command line to what a fit is given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from neurotab.cli.console import gathered_notes, note
from neurotab.cli.labelled import apart, column_named, split_target, target_names
from neurotab.cli.long_table import LongTable
from neurotab.cli.options import Reader
from neurotab.data.prepare import Dataset, Options, encoding_of
from neurotab.errors import NeurotabError
from neurotab.messages import quoted
from neurotab.model.model import Model
from neurotab.tables import infer_task, shuffled_dates_note, target_marker_problems
from neurotab.tables.io.stream import TableStream
from neurotab.tables.labels import is_number_gap


@dataclass(frozen=True, kw_only=True)
class Roles:
    """Columns as the user named them."""

    targets: Sequence[str]
    categorical: Sequence[str] = ()
    ignore: Sequence[str] = ()
    group: str | None = None
    weight: str | None = None
    time: str | None = None

    def as_written(self) -> list[str]:
        """The columns whose text is not read as numbers or dates."""
        idle = [name for name in self.ignore if name not in (self.weight, self.time)]
        return [*self.categorical, *idle]

    def in_frame(self, frame: pl.DataFrame) -> "Roles":
        """With the frame's own names. The group and the weight are ignored as inputs."""
        targets = target_names(frame, self.targets)

        def other(wanted: str | None, flag: str) -> str | None:
            name = None if wanted is None else column_named(frame, wanted)
            if name in targets:
                raise NeurotabError(f"{quoted(name)} is the target, so {flag} cannot name it.")
            return name

        group, weight = other(self.group, "--group"), other(self.weight, "--weight")
        ignore = [other(name, "--ignore") for name in self.ignore] + [group, weight]
        return Roles(
            targets=targets,
            categorical=[column_named(frame, name) for name in self.categorical],
            ignore=[name for name in ignore if name is not None],
            group=group,
            weight=weight,
            time=other(self.time, "--time"),
        )


def read_training(
    stream: TableStream, roles: Roles, task: str | None, scratch: str | None
) -> tuple[Dataset, Options]:
    """A long file is read again during the fit, so `stream` must stay open."""
    file, chunks = stream.settle() if stream.long else next(iter(stream)), None
    note(*([] if stream.long else file.notes))
    roles = roles.in_frame(file.frame)
    categorical = [name for name in roles.categorical if name not in roles.targets]
    if stream.long:
        note("The table may not fit in memory, so it is read in chunks and trained on from disk.")
        with gathered_notes() as notes:
            table = LongTable(stream, file, roles.targets, roles.weight)
            held = [name for name in (roles.group, roles.weight, roles.time) if name is not None]
            whole, chunks = table.study(held, roles.categorical, roles.ignore, scratch, notes)
        frame, y = apart(whole, roles.targets)
        frame = frame if held else whole  # a frame without columns would have no rows
    else:
        frame, y = split_target(file.frame, roles.targets)
    groups = None if roles.group is None else frame[roles.group]
    if chunks and groups is not None:  # numbers take far less memory than Python's strings
        groups = groups.alias("group").rank("dense").fill_null(0)
    options = Options(
        task=task or _inferred_task(y),
        categorical=categorical,
        ignore=roles.ignore,
        time=roles.time,
    )
    data = Dataset(
        table=frame,
        y=y,
        sample_weight=None if roles.weight is None else frame[roles.weight],
        groups=groups,
        reading=file.reading,
        chunks=chunks,
    )
    return data, options


def with_validation(
    data: Dataset, options: Options, reader: Reader, path: str, roles: Roles
) -> Dataset:
    file = replace(reader, sheet=None).read(path, like=encoding_of(data, options))
    held, held_y = split_target(file.frame, roles.targets)
    return replace(data, validation_table=held, validation_y=held_y)


def _inferred_task(y: Any) -> str:
    inferred = infer_task(y)
    if inferred.doubtful:
        note("The target has a few whole numbers: if they are classes, use --task classification.")
    return inferred.task


def refuse_gap_markers(data: Dataset, options: Options) -> None:
    if options.task == "regression" and (problems := target_marker_problems(data.y)):
        raise NeurotabError(problems[0])


def note_doubts(model: Model, data: Dataset, options: Options) -> None:
    """Reasons why the score may not mean what it seems to."""
    for label in model.target.classes.ravel().tolist():
        if isinstance(label, str) and is_number_gap(label):
            note(f"The target has a class {quoted(label)}: if it marks a gap, use --missing.")
    shuffled = options.time is None and data.validation_table is None
    if shuffled and model.summary["cv_score"] and (dates := shuffled_dates_note(model.encoding)):
        note(dates)
