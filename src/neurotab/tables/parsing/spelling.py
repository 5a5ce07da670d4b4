"""The decisions made in reading text, which a model keeps so that later files are read alike."""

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
