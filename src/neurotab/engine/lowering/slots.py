"""Places the values of a plan in slots, reusing the slots of values that are no longer needed."""

from bisect import insort
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from neurotab.engine.steps import NONE, STEP
from neurotab.network.nodes import Array


@dataclass(eq=False)
class Block:
    """The slots of one value."""

    size: int
    first: int = NONE
    within: "Slot | None" = None  # its place in a larger block, which saves copying it there


@dataclass(frozen=True)
class Slot:
    """A position in a block that has not been placed yet."""

    block: Block
    offset: int = 0

    def __add__(self, offset: int) -> "Slot":
        return Slot(self.block, self.offset + offset)

    def outermost(self) -> "Slot":
        within = self.block.within
        return self if within is None else within.outermost() + self.offset


Draft: TypeAlias = dict[str, Any]  # the fields of a step, with Slots for slot numbers

_POSITIONS = {name: index for index, name in enumerate(STEP.names or ())}
_OPTIONAL = ("other", "bias", "forward_copy", "backward_copy")
_DEFAULTS = [NONE if name in _OPTIONAL else 0 for name in _POSITIONS]


def place(steps: list[Draft], tasks: list[Draft]) -> tuple[Array, Array, int, int]:
    """The steps and tasks as tables, the number of slots, and how many of the first tasks read."""
    drafts = steps + tasks
    slots = [
        {name: value.outermost() for name, value in draft.items() if isinstance(value, Slot)}
        for draft in drafts
    ]
    uses = [dict.fromkeys(slot.block for slot in own.values()) for own in slots]
    last_use = {block: index for index, blocks in enumerate(uses) for block in blocks}
    kept = 0
    for block, index in last_use.items():
        if index >= len(steps):
            block.first, kept = kept, kept + block.size
    taken, total = [(0, kept)], kept
    for index, blocks in enumerate(uses[: len(steps)]):
        for block in blocks:
            if block.first == NONE:
                block.first = _first_gap(taken, block.size)
                insort(taken, (block.first, block.size))
                total = max(total, block.first + block.size)
        for block in blocks:
            if last_use[block] == index:
                taken.remove((block.first, block.size))
    table = np.array([*map(_record, drafts, slots)], STEP)
    return table[: len(steps)], table[len(steps) :], total, kept


def _first_gap(taken: list[tuple[int, int]], size: int) -> int:
    start = 0
    for first, length in taken:
        if first - start >= size:
            break
        start = first + length
    return start


def _record(draft: Draft, slots: dict[str, Slot]) -> tuple[Any, ...]:
    record = list(_DEFAULTS)
    for name, value in draft.items():
        record[_POSITIONS[name]] = value
    for name, slot in slots.items():
        record[_POSITIONS[name]] = slot.block.first + slot.offset
    return tuple(record)
