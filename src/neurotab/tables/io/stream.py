"""A table file as a series of frames, for one that is too long to hold."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

import polars as pl

from neurotab.errors import NeurotabError
from neurotab.messages import quoted
from neurotab.tables.encoding.sampling import RowSample, rows_to_type_by
from neurotab.tables.io.conventions import Expectations
from neurotab.tables.io.grid import Grid
from neurotab.tables.io.readers import sources
from neurotab.tables.io.table_file import Chunk, RawTable, TableFile, columns_read, typed_chunk
from neurotab.tables.notes import CountedNote, stray_note
from neurotab.tables.parsing.spelling import Spelling

Sources = Callable[[list[str]], Iterator[Grid | pl.DataFrame]]  # given a list to put notes in


class TableStream:
    """Can be gone through several times. `long` is false if it comes as one chunk."""

    def __init__(self, request: TableFile, chunks: Sources, long: bool) -> None:
        self._request, self._chunks, self.long = request, chunks, long
        self._expected: Expectations | None = None
        self._settled: Chunk | None = None

    def _raw_chunks(self) -> Iterator[RawTable]:
        names, rows = None, 0
        notes: list[str] = []
        with self._request.naming_the_file(), sources.refusing_damage():
            for source in self._chunks(notes):
                raw = self._request.raw_table(source, notes)
                names = names or raw.frame.columns
                if raw.frame.columns != names:
                    raise NeurotabError(
                        f"A column without a name is empty in one part of the file and filled in "
                        f"another, past row {rows:,}: give it a name, or remove it."
                    )
                rows += raw.frame.height
                if raw.frame.height:
                    yield replace(raw, notes=notes.copy())
                    notes.clear()
            if not rows:
                raise NeurotabError("The file has column names but no rows of data.")

    def settle(self) -> Chunk:
        """Without a model to read it by: decide what each column holds, from a sample of it all."""
        chunks = self._raw_chunks()
        first = next(chunks)
        if pl.String in first.frame.dtypes:
            sample = RowSample(rows_to_type_by)
            for raw in chain([first], chunks):
                sample.add(raw.frame)
            first = replace(first, frame=sample.rows()[0])
        expected = self._request.expectations(first)
        self._settled = chunk = typed_chunk(replace(first, notes=[]), expected)
        columns = columns_read(chunk.reading)
        self._expected = replace(expected, columns=columns, needed=set(columns), sampled=True)
        return chunk

    def __iter__(self) -> Iterator[Chunk]:
        expected = self._expected and replace(self._expected, conventions={})
        for raw in self._raw_chunks():
            expected = expected or self._request.expectations(raw)
            chunk = typed_chunk(raw, expected)
            yield chunk if self._settled is None else _like(raw.frame, chunk, self._settled)


def _like(text: pl.DataFrame, chunk: Chunk, settled: Chunk) -> Chunk:
    """With each column of the kind that the sample showed, and with the sample's doubts."""
    columns = chunk.frame.get_columns()
    notes = chunk.notes + [note for note in settled.notes if not isinstance(note, CountedNote)]
    for position, (kind, usual) in enumerate(
        zip(chunk.reading.kinds, settled.reading.kinds, strict=True)
    ):
        series, dtype = columns[position], settled.frame.dtypes[position]
        # The sample's stray words are known gaps by now, which typing does not count.
        if strays := settled.reading.spellings.get(series.name, Spelling()).strays:
            words = text[:, position].alias("words")
            if len(words := words.filter(words.is_in(strays))):
                seen = words.unique(maintain_order=True).to_list()
                notes.append(stray_note(series.name, usual, len(words), seen))
        if kind != usual and series.null_count() < len(series):
            raise NeurotabError(
                f"Column {quoted(series.name)} holds {usual}s in most of the file but not in all: "
                "correct it, or name it with --categorical or --ignore."
            )
        if kind != usual:
            columns[position] = pl.Series(series.name, [None] * len(series), dtype)
    return replace(chunk, frame=pl.DataFrame(columns), notes=notes)
