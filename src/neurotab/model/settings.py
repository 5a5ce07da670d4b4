"""The estimator's parameters as a model keeps them: plain values, and nothing that can run."""

from typing import TypeAlias

from neurotab.records import Finite, Record


class Items(Record, frozen=True, tag=True):
    items: tuple["Setting", ...]
    mutable: bool = False  # a list, and otherwise a tuple


class Pairs(Record, frozen=True, tag=True):
    """A dict, whose keys may be labels of any type."""

    pairs: tuple[tuple[bool | int | Finite | str, "Setting"], ...]


class StoredLearner(Record, frozen=True, tag=True):
    name: str
    parameters: dict[str, "Setting"]


class NotStored(Record, frozen=True, tag=True):
    """Stands for a value that a file cannot hold, such as a function or a splitter."""

    what: str


Setting: TypeAlias = bool | int | Finite | str | Items | Pairs | StoredLearner | NotStored | None
