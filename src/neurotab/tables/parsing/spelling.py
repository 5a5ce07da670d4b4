"""The decisions made in reading text, which a model keeps so that later files are read alike."""

from typing import Literal

from msgspec import field

from neurotab.records import Count, Record

Kind = Literal["number", "boolean", "category", "date", "time"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]


class Spelling(Record, frozen=True):
    """How one column writes its numbers or dates. None means that nothing has shown it."""

    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    unit: str = ""  # such as "%", "$" or "kg"
    strays: tuple[str, ...] = ()  # words found among the numbers, and taken as gaps
    stray_cells: Count = 0  # in training, also of words that were too many to keep
    odd_cells: Count = 0  # in training, those with the other decimal mark or date order
    zone: str = ""  # times are read on this zone's clocks; without one, each on its own
    last_year: Count = 0  # the latest that two digits can mean


class Reading(Record, frozen=True):
    """How a file was read, over all its columns, the target included."""

    names: tuple[str, ...] = ()
    kinds: tuple[Kind, ...] = ()
    spellings: dict[str, Spelling] = field(default_factory=dict)
    header: bool = True
    missing: tuple[str, ...] = ()  # the user's own markers for a gap
    separator: str | None = None  # of delimited text, or "" for a workbook

    def __post_init__(self) -> None:
        if len(self.names) != len(self.kinds):
            raise ValueError("Each name needs a kind")
