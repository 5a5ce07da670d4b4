"""Which encoded column is what: [numbers | flags | codes | words]."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from neurotab.tables.encoding.column import Column
from neurotab.tables.encoding.parts import Part
from neurotab.tables.frames.cells import Floats

CLIP = 1e6  # an encoded number is held within ±CLIP


@dataclass(frozen=True, eq=False)
class Layout:
    """Numbers are number columns and then the parts of dates and times; flags are booleans and
    then "is a gap" flags; codes are categories. Within each group the table's order is kept.
    """

    numbers: int
    flags: int
    levels: tuple[int, ...]  # per code column, not counting the unknown code 0
    centre: Floats  # (numbers,)
    spread: Floats  # (numbers,)
    names: tuple[str, ...]  # (width,)
    sources: tuple[str, ...]  # (width,) the original column
    parts: tuple[str, ...]  # (width,) a Part for a number, else "boolean", "gap", "code" or "word"
    level_names: tuple[tuple[str, ...], ...]  # per code column, for codes 1, 2...; "" is the gap
    words: tuple[tuple[int, int], ...] = ()  # per text column, its slots and its vocabulary's size
    directions: dict[int, int] = field(default_factory=dict)  # of the monotone columns, by place
    exposure: int | None = None  # its place

    @property
    def plain(self) -> NDArray[np.intp]:
        """The places of the numbers and flags that learners read."""
        places = np.arange(self.numbers + self.flags)
        return places if self.exposure is None else np.delete(places, self.exposure)

    @property
    def first_word(self) -> int:
        return self.numbers + self.flags + len(self.levels)

    @property
    def width(self) -> int:
        return self.first_word + sum(slots for slots, _ in self.words)

    @property
    def code_levels(self) -> dict[int, int]:
        """For each column of codes, by its place, the number of levels."""
        return dict(enumerate(self.levels, self.numbers + self.flags))

    @property
    def gap_flags(self) -> dict[int, int]:
        """For each number that had gaps in training, where its flag is."""
        places = enumerate(zip(self.sources, self.parts, strict=True))
        flags = {source: place for place, (source, part) in places if part == "gap"}
        numbers = enumerate(self.sources[: self.numbers])
        return {place: flags[source] for place, source in numbers if source in flags}

    def groups(self) -> list[list[int]]:
        """The places that come from one column, such as a date's parts."""
        groups: dict[str, list[int]] = {}
        for place, source in enumerate(self.sources):
            groups.setdefault(source, []).append(place)
        return list(groups.values())

    @classmethod
    def of(cls, columns: Sequence[Column]) -> "Layout":
        used = [column for column in columns if column.left_out is None]
        scaled = sorted((c for c in used if c.parts), key=lambda c: c.kind != "number")
        numbers: list[tuple[Column, Part]] = [(c, part) for c in scaled for part in c.parts]
        flags = [(c, "boolean") for c in used if c.kind == "boolean"]
        flags += [(c, "gap") for c in used if c.has_gap_flag]
        codes = [(c, "code") for c in used if c.levels]
        words = [(c, "word") for c in used for _ in range(c.slots)]
        everything = [*numbers, *flags, *codes, *words]
        return cls(
            numbers=len(numbers),
            flags=len(flags),
            levels=tuple(len(c.levels) for c, _ in codes),
            centre=np.array([value for c in scaled for value in c.centre], dtype=np.float64),
            spread=np.array([value for c in scaled for value in c.spread], dtype=np.float64),
            names=tuple(_readable(c.name, part) for c, part in everything),
            sources=tuple(c.name for c, _ in everything),
            parts=tuple(part for _, part in everything),
            level_names=tuple(c.levels for c, _ in codes),
            words=tuple((c.slots, len(c.words)) for c in used if c.words),
            directions={
                place: c.direction
                for place, (c, part) in enumerate(everything)
                if c.direction and part != "gap"
            },
            exposure=next((place for place, (c, _) in enumerate(numbers) if c.exposure), None),
        )


def _readable(name: str, part: str) -> str:
    if part in ("value", "boolean", "code", "word"):
        return name
    return f"{name} is a gap" if part == "gap" else f"{name}: {part.replace('_', ' ')}"
