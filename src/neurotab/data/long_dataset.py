"""A training file that is too long to hold: what is kept of it, and how it is read again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from msgspec import structs

from neurotab.data.dataset import Dataset, Options
from neurotab.data.labelled import Roles, TargetRows, apart
from neurotab.data.problem import absurd_among
from neurotab.data.splits import SplitPolicy
from neurotab.data.weights import sample_weights
from neurotab.engine.matrices import Matrix
from neurotab.errors import NeurotabError
from neurotab.files import FilePath
from neurotab.model.model import encode_rows
from neurotab.network.nodes import Array
from neurotab.storage.disk import DiskStore
from neurotab.storage.interleaving import interleave, interleaved_order
from neurotab.storage.store import RowStore
from neurotab.tables import Encoding, Reading, take_rows
from neurotab.tables.encoding.survey import Survey
from neurotab.tables.frames.cells import as_text, from_polars
from neurotab.tables.io.stream import TableStream
from neurotab.tables.io.typed import tidy_labels
from neurotab.tables.notes import Notes, stray_subject
from neurotab.tables.parsing.spelling import Spelling


@dataclass(frozen=True, kw_only=True)
class LongDataset(Dataset):
    """`table` has only the columns that options name. No row has weight 0."""

    surveyed: Encoding
    frames: Callable[[], Iterator[pl.DataFrame]]
    sampled: tuple[pl.DataFrame, Array]  # some rows, and their numbers
    scratch: FilePath | None  # the folder for the encoded rows

    in_memory = False

    @classmethod
    def survey(
        cls,
        stream: TableStream,
        reading: Reading,
        roles: Roles,
        scratch: FilePath | None,
        notes: Notes,
    ) -> "LongDataset":
        """One pass. `roles` has the file's own names."""
        named = (*roles.targets, roles.group, roles.weight, roles.time)
        names = [name for name in dict.fromkeys(named) if name is not None]
        survey, chunks = Survey(roles.categorical, roles.text, roles.ignore), []
        for frame in _frames(stream, roles, notes):
            survey.add(frame)
            chunks.append(pl.DataFrame([frame[name].rechunk() for name in names]))
        if not chunks:
            raise NeurotabError("The row weights are all zero, so there is nothing to fit.")
        whole = pl.concat(chunks, how="vertical_relaxed")
        whole = pl.DataFrame([_tidied(series, roles.categorical, notes) for series in whole])
        encoding = survey.encoding(roles.targets, _with_all_strays(reading, notes))
        notes.add(survey.notes)
        sample, numbers = survey.sample.rows()
        # Numbers take far less memory than Python's strings.
        groups = roles.group and whole[roles.group].alias("group").rank("dense").fill_null(0)
        return cls(
            table=whole,
            y=apart(whole, roles.targets)[1],
            sample_weight=roles.weight and whole[roles.weight],
            groups=groups,
            surveyed=encoding,
            frames=partial(_frames, stream, roles, Notes()),
            sampled=(apart(sample, roles.targets)[0], numbers),
            scratch=scratch,
        )

    def arranged(
        self, truth: Array, policy: SplitPolicy
    ) -> tuple[Array, Array, Array, SplitPolicy]:
        """In the order that the rows will have on disk. Every byte kept for each row counts."""
        count, order = len(truth), interleaved_order(len(truth))
        weights, truth = np.broadcast_to(1.0, count), truth[order]
        if self.sample_weight is not None:
            weights = sample_weights(self.sample_weight, count)[order]
        policy = replace(policy.reordered(order, truth[:, 0]), chunk_rows=DiskStore.chunk_rows)
        return (
            np.arange(count, dtype=np.int32 if count < 2**30 else np.int64),
            truth,
            weights,
            policy,
        )

    def encoding(self, options: Options, threads: int) -> Encoding:
        return self.surveyed

    def stored(
        self, encoding: Encoding, dtype: str, more: Matrix | None, threads: int
    ) -> tuple[RowStore, Array]:
        count, absurd = len(self.table), list[int]()

        def encoded(left: int = count) -> Iterator[Array]:
            for frame in self.frames():
                left -= len(frame)
                yield encode_rows(encoding, frame, dtype)
            if left:
                raise NeurotabError("The file changed while it was being read.")

        def runs() -> Iterator[tuple[int, Array]]:
            below = [] if more is None else [(count, more)]
            for place, run in chain(interleave(encoded(), count), below):
                run = np.ascontiguousarray(run)
                absurd.extend(place + absurd_among(run, encoding.layout))
                yield place, run

        return DiskStore(runs(), self.scratch, count), np.sort(np.array(absurd, np.intp))

    def sample(self) -> tuple[Any, Any]:
        return self.sampled[0], take_rows(self.y, self.sampled[1])


def _frames(stream: TableStream, roles: Roles, notes: Notes) -> Iterator[pl.DataFrame]:
    """Without the rows that training leaves out."""
    rows = TargetRows(roles.targets)
    for chunk in stream:
        notes.add(chunk.notes)
        frame = rows.keep(chunk.frame)
        if roles.weight is not None and frame[roles.weight].dtype.is_numeric():
            frame = frame.filter(frame[roles.weight].ne_missing(0))
        if frame.height:
            yield frame
    notes.add(rows.finish())


def _with_all_strays(reading: Reading, notes: Notes) -> Reading:
    """The reading comes from a sample, which may have missed some stray words."""
    spellings = dict(reading.spellings)
    for name, kind in zip(reading.names, reading.kinds, strict=True):
        if cells := notes.count(stray_subject(name, kind)):
            spellings[name] = structs.replace(spellings.get(name, Spelling()), stray_cells=cells)
    return structs.replace(reading, spellings=spellings)


def _tidied(series: pl.Series, as_written: Sequence[str], notes: Notes) -> pl.Series:
    """Which spelling of a label is the slip shows only in the whole column."""
    if series.dtype != pl.String or series.name in as_written:
        return series
    typed = tidy_labels(series.name, as_text(from_polars(series)))
    notes.add(typed.notes)
    return typed.series
