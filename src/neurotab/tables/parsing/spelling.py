"""The decisions made in reading text, which a model keeps so that later files are read alike."""

from typing import Literal

from msgspec import field

from neurotab.errors import NeurotabError
from neurotab.records import Record

Kind = Literal["number", "boolean", "category", "date", "time"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]


class AmbiguousError(NeurotabError):
    """Text that can be read in two ways, with nothing to say which."""


class Spelling(Record, frozen=True):
    """How one column writes its numbers or dates. None means that nothing has shown it."""

    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    unit: str = ""  # such as "%", "$" or "kg"
    strays: tuple[str, ...] = ()  # words found among the numbers, and taken as gaps


class Reading(Record, frozen=True):
    """How a file was read, over all its columns, the target included."""

    names: tuple[str, ...] = ()
    kinds: tuple[Kind, ...] = ()
    spellings: dict[str, Spelling] = field(default_factory=dict)
    header: bool = True
    missing: tuple[str, ...] = ()  # the user's own markers for a gap

    def __post_init__(self) -> None:
        if len(self.names) != len(self.kinds):
            raise ValueError("Each name needs a kind")
