"""From the files and column names on the command line to what a fit is given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from neurotab.cli.console import note
from neurotab.cli.labelled import column_named, split_target
from neurotab.cli.options import Reader
from neurotab.errors import NeurotabError
from neurotab.learners.posing import Data, Options
from neurotab.model.model import Model
from neurotab.tables import Encoding, infer_task, shuffled_dates_note, target_marker_problems
from neurotab.tables.labels import is_number_gap
from neurotab.tables.messages import quoted


@dataclass(frozen=True, kw_only=True)
class Roles:
    """Columns as the user named them."""

    targets: Sequence[str]
    categorical: Sequence[str] = ()
    ignore: Sequence[str] = ()
    group: str | None = None
    weight: str | None = None
    time: str | None = None


def read_training(
    reader: Reader, table: str, validation: str | None, roles: Roles, task: str | None
) -> tuple[Data, Options]:
    idle = [name for name in roles.ignore if name not in (roles.weight, roles.time)]
    file = reader.read(table, text=[*roles.categorical, *idle])
    frame, y = split_target(file.frame, roles.targets)

    def other(wanted: str | None, flag: str) -> str | None:
        name = None if wanted is None else column_named(file.frame, wanted)
        if name is not None and name not in frame.columns:
            raise NeurotabError(f"{quoted(name)} is the target, so {flag} cannot name it.")
        return name

    group, weight = other(roles.group, "--group"), other(roles.weight, "--weight")
    ignore = [other(name, "--ignore") for name in roles.ignore] + [group, weight]
    categorical = [column_named(file.frame, name) for name in roles.categorical]
    options = Options(
        task=task or _inferred_task(y),
        categorical=[name for name in categorical if name in frame.columns],
        ignore=[name for name in ignore if name is not None],
        time=other(roles.time, "--time"),
    )
    data = Data(
        table=frame,
        y=y,
        sample_weight=None if weight is None else frame[weight],
        groups=None if group is None else frame[group],
        reading=file.reading,
    )
    if validation is not None:
        like = Encoding.fit(
            frame, categorical=options.categorical, ignore=options.ignore, reading=file.reading
        )
        held, held_y = split_target(
            replace(reader, sheet=None).read(validation, like=like).frame, roles.targets
        )
        data = replace(data, validation_table=held, validation_y=held_y)
    return data, options


def _inferred_task(y: Any) -> str:
    inferred = infer_task(y)
    if inferred.doubtful:
        note("The target has a few whole numbers: if they are classes, use --task classification.")
    return inferred.task


def refuse_gap_markers(data: Data, options: Options) -> None:
    if options.task == "regression" and (problems := target_marker_problems(data.y)):
        raise NeurotabError(problems[0])


def note_doubts(model: Model, data: Data, options: Options) -> None:
    """Reasons why the score may not mean what it seems to."""
    for label in model.target.classes.ravel().tolist():
        if isinstance(label, str) and is_number_gap(label):
            note(f"The target has a class {quoted(label)}: if it marks a gap, use --missing.")
    shuffled = options.time is None and data.validation_table is None
    if shuffled and model.summary["cv_score"] and (dates := shuffled_dates_note(model.encoding)):
        note(dates)
