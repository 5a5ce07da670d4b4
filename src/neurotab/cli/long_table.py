"""A training file that is too long to hold: what is kept of it, and how it is read again."""

from collections.abc import Iterator, Sequence

import polars as pl

from neurotab.cli.labelled import TargetRows
from neurotab.data.chunks import Chunks
from neurotab.errors import NeurotabError
from neurotab.tables import Chunk
from neurotab.tables.encoding.survey import Survey
from neurotab.tables.frames.cells import as_text, from_polars
from neurotab.tables.io.stream import TableStream
from neurotab.tables.io.typed import tidy_labels
from neurotab.tables.notes import Notes


class LongTable:
    """Every name is the file's own. `settled` is what `stream.settle` gave."""

    def __init__(
        self, stream: TableStream, settled: Chunk, targets: Sequence[str], weight: str | None
    ) -> None:
        self._stream, self._settled, self._targets, self._weight = stream, settled, targets, weight

    def _frames(self, notes: Notes) -> Iterator[pl.DataFrame]:
        """Without the rows that training leaves out."""
        rows = TargetRows(self._targets)
        for file in self._stream:
            notes.add(file.notes)
            frame = rows.keep(file.frame)
            if self._weight is not None and frame[self._weight].dtype.is_numeric():
                frame = frame.filter(frame[self._weight].ne_missing(0))
            if frame.height:
                yield frame
        notes.add(rows.finish())

    def study(
        self,
        held: Sequence[str],
        categorical: Sequence[str],
        ignore: Sequence[str],
        scratch: str | None,
        notes: Notes,
    ) -> tuple[pl.DataFrame, Chunks]:
        """One pass, which gives the whole of the targets and the `held` columns, and the rest."""
        targets, names = self._targets, list(dict.fromkeys([*self._targets, *held]))
        survey, parts = Survey(categorical, ignore), []
        for frame in self._frames(notes):
            survey.add(frame)
            parts.append(pl.DataFrame([frame[name].rechunk() for name in names]))
        if not parts:
            raise NeurotabError("The row weights are all zero, so there is nothing to fit.")
        whole = pl.concat(parts, how="vertical_relaxed")
        columns = [self._tidied(series, categorical, notes) for series in whole]
        encoding = survey.encoding(targets, self._settled.reading)
        notes.add(survey.notes)
        sample, numbers = survey.sample.rows()
        sample = pl.DataFrame([series for series in sample if series.name not in targets])
        chunks = Chunks(encoding, lambda: self._frames(Notes()), sample, numbers, scratch)
        return pl.DataFrame(columns), chunks

    def _tidied(self, series: pl.Series, as_written: Sequence[str], notes: Notes) -> pl.Series:
        """Which spelling of a label is the slip shows only in the whole column."""
        if series.dtype != pl.String or series.name in as_written:
            return series
        typed = tidy_labels(series.name, as_text(from_polars(series)))
        notes.add(typed.notes)
        return typed.series
