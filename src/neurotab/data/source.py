"""A source of rows, which is a frame or a file, opened for a fit or for a fitted model."""

import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields, replace
from numbers import Integral
from pathlib import Path
from typing import Any

from neurotab.data.dataset import Dataset, Options
from neurotab.data.labelled import Roles, TargetRows, apart, column_of, several
from neurotab.data.long_dataset import LongDataset
from neurotab.data.memory import memory_to_fit, memory_to_predict
from neurotab.errors import NeurotabError
from neurotab.files import FilePath
from neurotab.model.model import Model
from neurotab.model.settings import NotStored, Setting
from neurotab.network.nodes import Array
from neurotab.tables import Encoding, TableFile, as_table, read_file
from neurotab.tables.io.opening import open_stream
from neurotab.tables.io.table_file import TrainingFile
from neurotab.tables.notes import Notify, gathered_notes


def as_file(X: Any) -> TableFile | None:
    """None for a table in memory."""
    if isinstance(X, str | os.PathLike):
        return TableFile(X)
    return X if isinstance(X, TableFile) else None


@dataclass(frozen=True)
class Source:
    """What `fit` is given. `y`, `sample_weight` and `groups` are values, or name X's columns."""

    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None
    X_val: Any = None
    y_val: Any = None

    @contextmanager
    def opened(
        self, options: Options, memory: str | None, scratch: FilePath | None, notify: Notify
    ) -> Iterator[tuple[Dataset, Options]]:
        """The options come back with the table's own names. A long file stays open inside."""
        if scratch is not None and not Path(scratch).is_dir():
            raise NeurotabError(f"--scratch (scratch=) names {scratch}, which is not a folder.")
        file, roles = as_file(self.X), self._roles(options)
        with ExitStack() as stack:
            if file is not None:
                given = {field.name: getattr(file, field.name) for field in fields(TableFile)}
                given["text"] = [*several(file.text), *roles.as_written()]
                file = TrainingFile(**given, targets=roles.targets, task=options.task)
                stream = stack.enter_context(open_stream(file, memory_to_fit(memory)))
                chunk = stream.settle() if stream.long else next(iter(stream))
                roles = roles.in_frame(chunk.frame)
            if file is not None and stream.long:
                notify(
                    ["The table may not fit in memory, so it is trained on in chunks, from disk."]
                )
                with gathered_notes(notify) as notes:
                    data: Dataset = LongDataset.survey(stream, chunk.reading, roles, scratch, notes)
            elif file is not None:
                frame = _with_targets(chunk.frame, chunk.notes, roles.targets, notify)[0]
                data = replace(self._dataset(frame, roles), reading=chunk.reading)
            elif roles.targets or roles.group or roles.weight:
                roles = roles.in_frame(frame := as_table(self.X))
                data = self._dataset(frame, roles)
            else:
                data = self._dataset(as_table(self.X), roles)
            if roles.targets or roles.group or roles.weight:
                kinds = [name for name in roles.categorical if name not in roles.targets] or None
                ignore = roles.ignore or None
                options = replace(
                    options,
                    text=roles.text or None,
                    exposure=roles.exposure,
                    monotone=roles.monotone,
                )
                options = replace(options, categorical=kinds, ignore=ignore, time=roles.time)
            yield replace(data, validation=self._validation(roles, notify)), options

    def stored(self) -> dict[str, Setting]:
        """The columns of weights and of groups, for a refit."""
        given = {"sample_weight": self.sample_weight, "groups": self.groups}
        return {
            name: value if isinstance(value, str) else NotStored("list")
            for name, value in given.items()
            if value is not None
        }

    def _roles(self, options: Options) -> Roles:
        named = as_file(self.X) is not None
        given = {"y": self.y, "sample_weight": self.sample_weight, "groups": self.groups}
        for option, value in given.items() if named else ():
            if not _are_names(value if option == "y" else [] if value is None else [value]):
                raise NeurotabError(
                    f"With a file, {option} must be the name of one of its columns."
                )
        return Roles(
            targets=several(self.y) if named or isinstance(self.y, str) else (),
            categorical=several(options.categorical),
            text=several(options.text),
            ignore=several(options.ignore),
            group=self.groups if named or isinstance(self.groups, str) else None,
            weight=self.sample_weight if named or isinstance(self.sample_weight, str) else None,
            time=options.time,
            exposure=options.exposure,
            monotone=options.monotone,
        )

    def _dataset(self, frame: Any, roles: Roles) -> Dataset:
        table, y = apart(frame, roles.targets) if roles.targets else (frame, self.y)
        weights = self.sample_weight if roles.weight is None else column_of(frame, roles.weight)
        groups = self.groups if roles.group is None else column_of(frame, roles.group)
        return Dataset(table=table, y=y, sample_weight=weights, groups=groups)

    def _validation(self, roles: Roles, notify: Notify) -> Any:
        y = self.y if self.y_val is None and roles.targets else self.y_val
        if self.X_val is None and self.y_val is None:
            return None
        if self.X_val is None or y is None:
            raise NeurotabError("X_val and y_val must be given together.")
        return lambda encoding: labelled_table(encoding, self.X_val, y, notify)[:2]


def _are_names(value: Any) -> bool:
    names = value if isinstance(value, list | tuple) else [value]
    return all(isinstance(name, str | Integral) for name in names)


def _with_targets(
    frame: Any, notes: Sequence[str], targets: Sequence[str], notify: Notify
) -> tuple[Any, Array]:
    """A whole file's rows that have a target, and their positions."""
    notify(notes)
    rows = TargetRows(targets)
    frame = rows.keep(frame)
    notify(rows.finish())
    return frame, rows.positions


def whole_table(like: Model, X: Any, notify: Notify) -> Any:
    if (file := as_file(X)) is None:
        return X
    chunk = read_file(replace(file, like=like))
    notify(chunk.notes)
    return chunk.frame


def labelled_table(
    like: Model | Encoding, X: Any, y: Any, notify: Notify
) -> tuple[Any, Any, Array | None]:
    """A whole table, its target and, of a file, the positions of the rows that have a target.

    `y` may name the target's columns, and by default is the model's.
    """
    if (file := as_file(X)) is None and not isinstance(y, str | None):
        return X, y, None
    y = like.target.names if y is None and isinstance(like, Model) else y
    if not _are_names(y):
        raise NeurotabError("With a file, y must be the name of one of its columns.")
    names = several(y)
    if file is None:
        return *apart(as_table(X), names), None
    chunk = read_file(replace(file, like=like))
    frame, positions = _with_targets(chunk.frame, chunk.notes, names, notify)
    return *apart(frame, names), positions


def table_chunks(
    model: Model, X: Any, memory: str | None, notify: Notify, text: Sequence[str] = ()
) -> Generator[Any, None, None]:
    """A file in frames, read as the model's training file was. `text` columns stay as written."""
    if (file := as_file(X)) is None:
        yield as_table(X)
        return
    file = replace(file, like=model, text=[*several(file.text), *text])
    with open_stream(file, memory_to_predict(memory)) as stream:
        for chunk in stream:
            notify(chunk.notes)
            yield chunk.frame
