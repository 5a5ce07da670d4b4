"""What an encoding knows about one column, and how it reads that column in any later table."""

from collections.abc import Container
from typing import Literal

import numpy as np
from msgspec import field
from msgspec.structs import replace

from neurotab.errors import NeurotabError
from neurotab.messages import quoted
from neurotab.records import Count, Finite, Record
from neurotab.tables.encoding.parts import Part
from neurotab.tables.frames.cells import Cells, Moments, Numbers, Text
from neurotab.tables.labels import GAP
from neurotab.tables.parsing.ambiguity import Batch
from neurotab.tables.parsing.dates import DAY, numbered_dates
from neurotab.tables.parsing.inference import Parsed, read_as
from neurotab.tables.parsing.numbers import marked_numbers
from neurotab.tables.parsing.spelling import Kind, Spelling


class Column(Record, frozen=True):
    name: str
    kind: Kind
    left_out: str | None = None  # the reason
    gaps: Count = 0  # in training
    distinct: Count = 0

    # Numbers, dates and times give (part − centre) / spread for each part.
    low: Finite = 0.0  # the finite training range
    high: Finite = 0.0
    parts: tuple[Part, ...] = ()
    centre: tuple[Finite, ...] = ()
    spread: tuple[Finite, ...] = ()
    spelling: Spelling = field(default=Spelling())
    direction: Literal[-1, 0, 1] = 0  # the only way that the scores may move as the column rises
    exposure: bool = False  # it multiplies the prediction, and no learner reads it

    # Booleans give 0 or 1, and this for a gap: the commoner value.
    usual: bool = False

    # Categories give 1 + the position in `levels`, or 0. The level "" is the gap.
    levels: tuple[str, ...] = ()
    aliases: dict[str, str] = field(default_factory=dict)  # other spellings seen, to their level
    case_matters: bool = False
    # Text also gives the codes of its first `slots` words. Its levels are words joined by spaces.
    words: tuple[str, ...] = ()
    slots: Count = 0

    markers: tuple[str, ...] = ()  # the user's own for a gap, such as -200

    @property
    def has_gap_flag(self) -> bool:
        return self.gaps > 0 and self.kind != "category"

    @property
    def bounds(self) -> tuple[float, float]:
        """Beyond these is far out: half the range past its ends, unless an outlier stretched it."""
        if self.exposure:
            return 0, np.inf
        margin = min((self.high - self.low) / 2, 10 * max(self.spread, default=0.0))
        return self.low - margin, self.high + margin

    def values(self, cells: Cells, batch: Batch) -> Numbers:
        """The cells of a column that is not categories, as numbers with NaN for a gap."""
        if isinstance(cells, Text):
            values = self.parse(self.unmarked(cells), self.spelling, batch).values
            return self._unmarked_numbers(values) if self.kind == "number" else values
        if isinstance(cells, Moments):
            seconds = cells.in_zone(self.spelling.zone)
            if cells.kind == self.kind or (cells.kind, self.kind) == ("duration", "number"):
                return seconds
            if self.kind == "time" and (cells.kind == "date" or not (seconds // DAY > 0).any()):
                return seconds % DAY
            return self._only_gaps(seconds, f"{cells.kind}s")
        if self.markers:
            cells = self._unmarked_numbers(cells)
        if self.kind == "number":
            return cells
        if self.kind == "boolean":
            return np.where((cells == 0) | (cells == 1), cells, np.nan)
        if self.kind == "date":
            seconds = numbered_dates(cells.astype(np.float64))
            if (np.isnan(seconds) == np.isnan(cells)).all():
                return seconds
        return self._only_gaps(cells, "plain numbers")

    def require_exposures(self, values: Numbers) -> None:
        if not (fit := (values >= 0) & (values < np.inf)).all():
            found = values[~fit][0]
            raise NeurotabError(
                f"The exposure {quoted(self.name)} must be a number of at least 0 in every row, "
                f"but it has {'a gap' if np.isnan(found) else f'the value {found:g}'}."
            )

    def with_parts(self, parts: Container[str]) -> "Column":
        """With those of its parts that are among these."""
        kept = [i for i, part in enumerate(self.parts) if part in parts]
        names = ("parts", "centre", "spread")
        return replace(self, **{f: tuple(getattr(self, f)[i] for i in kept) for f in names})

    def unmarked(self, text: Text) -> Text:
        if not self.markers:
            return text
        return Text([GAP if x.strip() in self.markers else x for x in text.labels], text.index)

    def _unmarked_numbers(self, values: Numbers) -> Numbers:
        for marker in marked_numbers(self.markers):
            values = np.where(values == marker, np.nan, values)
        return values

    def parse(self, text: Text, spelling: Spelling, batch: Batch) -> Parsed:
        # Where training had no percent signs, 12% is 0.12 among shares and 12 among percentages.
        size = 0 if self.spelling.unit == "%" else max(self.high, -self.low)
        percent = 100 if size <= 2 else 1 if size >= 10 else np.nan
        binary = (self.low, self.high, self.distinct) == (0, 1, 2)
        return read_as(text, self.kind, self.name, spelling, batch, percent=percent, binary=binary)

    def _only_gaps(self, values: Numbers, found: str) -> Numbers:
        if not np.isnan(values).all():
            raise NeurotabError(
                f"Column {quoted(self.name)} held {self.kind}s in training but now holds {found}: "
                f"write them as {self.kind}s."
            )
        return values
