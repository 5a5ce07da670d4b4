"""The decisions made in reading text, which a model keeps so that later files are read alike."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from neurotab.errors import NeurotabError

Kind = Literal["number", "boolean", "category", "date", "time"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]


class AmbiguousError(NeurotabError):
    """Text that can be read in two ways, with nothing to say which."""


@dataclass(frozen=True, slots=True)
class Spelling:
    """How one column writes its numbers or dates. None means that nothing has shown it."""

    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    unit: str = ""  # such as "%", "$" or "kg"
    strays: tuple[str, ...] = ()  # words found among the numbers, and taken as gaps


@dataclass(frozen=True, slots=True)
class Reading:
    """How a file was read, over all its columns, the target included."""

    names: tuple[str, ...] = ()
    kinds: tuple[Kind, ...] = ()
    spellings: dict[str, Spelling] = field(default_factory=dict)
    header: bool = True
    missing: tuple[str, ...] = ()  # the user's own markers for a gap


# A frame has no place for a Reading that would survive dropping the target, splitting the rows
# or conversion to pandas. Its column names do survive, so the latest readings are found by them.
_recent: deque[Reading] = deque(maxlen=16)


def remember(reading: Reading) -> None:
    _recent.appendleft(reading)


def recall(names: Sequence[str]) -> Reading | None:
    """The latest reading of a file that had all these columns."""
    wanted = set(names)
    return next((reading for reading in list(_recent) if wanted.issubset(reading.names)), None)
