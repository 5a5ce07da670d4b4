"""Values that can be read in two ways, such as 1,234 and 01/02/2024, in a table given to a model.

A value that only one convention can read is always read by that one. Any other goes by the model's
convention, unless the whole column is plainly in the other. Between the two, it is refused.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurotab.errors import NeurotabError
from neurotab.messages import quoted
from neurotab.tables.frames.cells import Floats
from neurotab.tables.notes import column_note

_FEWEST_CELLS = 10  # in memory, where a few rows are a chance batch and not a whole file
_NAMES = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
    "ymd": "the year first",
}


class AmbiguousError(NeurotabError):
    """Text that can be read in two ways, with nothing to say which."""


def _options(convention: str) -> str:
    if convention in ".,":
        return "--decimal . or --decimal , (decimal= in read_table)"
    return "--date-order dmy or --date-order mdy (date_order= in read_table)"


def ambiguous(name: str, label: str, convention: str) -> AmbiguousError:
    """`convention` is either of the two."""
    ways = "decimals or thousands" if convention in ".," else "the day or the month first"
    return AmbiguousError(
        f"In column {quoted(name)}, values such as {quoted(label)} could have {ways}: say which "
        f"with {_options(convention)}, or write them all in one plain way."
    )


@dataclass(slots=True)
class Batch:
    """The rows of one call or one file, which may come in chunks, and what was found in them."""

    notes: list[str] = field(default_factory=list)
    conventions: dict[str, str] = field(default_factory=dict)  # by column, in the chunks so far
    in_file: bool = False
    given: bool = False  # the user named the convention
    doubted: str = ""  # marks that are not taken as the convention has them without evidence

    def agree(self, name: str, convention: str) -> None:
        if (earlier := self.conventions.setdefault(name, convention)) != convention:
            raise AmbiguousError(
                f"Column {quoted(name)} was read with {_NAMES[earlier]}, but later rows show "
                f"{_NAMES[convention]}: say which is right with {_options(convention)}."
            )


class Readings(NamedTuple):
    """A column's distinct labels as two conventions read them, with NaN where one cannot."""

    conventions: Sequence[str]
    values: Sequence[Floats]
    counts: NDArray[np.intp]

    def only(self, k: int) -> NDArray[np.bool_]:
        return np.isnan(self.values[1 - k]) & ~np.isnan(self.values[k])

    def cells_only(self, k: int) -> int:
        return int(self.counts[self.only(k)].sum())

    def two_way(self) -> NDArray[np.intp]:
        first, second = self.values
        return np.flatnonzero((first < second) | (first > second))

    def by(self, k: int) -> Floats:
        return np.where(np.isnan(self.values[k]), self.values[1 - k], self.values[k])


def choose(
    name: str,
    labels: list[str],
    readings: Readings,
    known: str | None,
    odd_cells: int,
    batch: Batch,
) -> int:
    """Which convention to read by. In training, `odd_cells` were not in the `known` one."""
    conventions = readings.conventions
    own = int(known == conventions[1])
    if known and not batch.doubted and not np.count_nonzero(np.isnan(readings.values[own])):
        if np.count_nonzero(readings.values[0] != readings.values[1]):
            batch.agree(name, known)
        return own
    for_own, for_other = readings.cells_only(own), readings.cells_only(1 - own)
    two_way = [labels[i] for i in readings.two_way().tolist()]
    if not (two_way or for_own or for_other):
        return own
    fewest = 1 if batch.in_file or not two_way else _FEWEST_CELLS
    tolerated = batch.given or for_other <= odd_cells
    is_most = known is None or for_other > readings.counts.sum() / 2
    chosen = own
    if not for_own and for_other >= fewest and (is_most or not (two_way or tolerated)):
        chosen = 1 - own
    elif two_way and not tolerated:
        raise ambiguous(name, two_way[0], conventions[0])
    elif for_own < (1 if conventions[0] == "." else fewest):
        for label in two_way:
            if any(mark in label for mark in batch.doubted):
                raise ambiguous(name, label, conventions[0])
    batch.agree(name, conventions[chosen])
    other = _NAMES[conventions[1 - own]]
    if chosen != own and known is not None:
        batch.notes.append(f"Column {quoted(name)} has {other}, and not {_NAMES[known]}.")
    elif chosen == own and for_other > odd_cells:
        odd = [labels[i] for i in np.flatnonzero(readings.only(1 - own)).tolist()]
        batch.notes.append(column_note(name, for_other, "value", f" read with {other}", odd))
    return chosen
