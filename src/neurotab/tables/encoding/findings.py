"""How a table differs from training: unseen categories, new gaps, values far out of range."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from neurotab.tables.encoding.column import Column
from neurotab.tables.encoding.summary import value_range
from neurotab.tables.frames.cells import Text
from neurotab.tables.labels import GAP, tidy_label
from neurotab.tables.notes import CountedNote, column_note, stray_subject


class Findings:
    """Numbers of rows, by the column's position among those used."""

    __slots__ = ("far", "gaps", "unknown")

    def __init__(self) -> None:
        self.gaps: dict[int, int] = {}
        self.far: dict[int, int] = {}
        self.unknown: dict[int, Counter[str]] = {}

    @staticmethod
    def add_counts(totals: dict[int, int], columns: Any, counts: Any) -> None:
        for i in np.flatnonzero(counts).tolist():
            totals[int(columns[i])] = totals.get(int(columns[i]), 0) + int(counts[i])

    def add_unknown(self, k: int, text: Text, codes: list[int]) -> None:
        unknown: Counter[str] = Counter()
        for label, code, count in zip(text.labels, codes, text.counts().tolist(), strict=True):
            if count and not code:
                unknown[tidy_label(label)] += count
        if GAP in unknown:
            self.gaps[k] = unknown.pop(GAP)
        if unknown:
            self.unknown[k] = unknown

    def notes(self, used: Sequence[Column], earlier: Sequence[str]) -> Iterator[str]:
        """Stray words are gaps by now, and the `earlier` notes have told of them."""
        told = {note.subject: note.number for note in earlier if isinstance(note, CountedNote)}
        for k in sorted({*self.gaps, *self.far, *self.unknown}):
            column, name = used[k], used[k].name
            gaps = self.gaps.get(k, 0) - told.get(stray_subject(name, column.kind), 0)
            if gaps > 0 and not column.gaps:
                yield column_note(name, gaps, "gap", ", and had none in training")
            if unknown := self.unknown.get(k):
                had_rare = column.distinct > len(column.levels) - bool(column.gaps)
                what = f" with a category {'rare or ' * had_rare}unseen in training"
                labels = [label for label, _ in unknown.most_common()]
                yield column_note(name, unknown.total(), "row", what, labels)
            if k in self.far:
                what = f" far outside the training range of {value_range(column)}"
                yield column_note(name, self.far[k], "row", what)
