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


@dataclass(frozen=True)
class Slot:
    """A position in a block that has not been placed yet."""

    block: Block
    offset: int = 0

    def __add__(self, offset: int) -> "Slot":
        return Slot(self.block, self.offset + offset)


Draft: TypeAlias = dict[str, Any]  # the fields of a step, with Slots for slot numbers

_POSITIONS = {name: index for index, name in enumerate(STEP.names or ())}
_DEFAULTS = [NONE if name in ("other", "bias") else 0 for name in _POSITIONS]


def place(steps: list[Draft], tasks: list[Draft]) -> tuple[Array, Array, int, int]:
    """The steps and tasks as tables, the number of slots, and how many of the first tasks read."""
    uses = [
        dict.fromkeys(value.block for value in draft.values() if isinstance(value, Slot))
        for draft in steps + tasks
    ]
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
    return _table(steps), _table(tasks), total, kept


def _first_gap(taken: list[tuple[int, int]], size: int) -> int:
    start = 0
    for first, length in taken:
        if first - start >= size:
            break
        start = first + length
    return start


def _table(drafts: list[Draft]) -> Array:
    records = []
    for draft in drafts:
        record = list(_DEFAULTS)
        for name, value in draft.items():
            placed = value.block.first + value.offset if isinstance(value, Slot) else value
            record[_POSITIONS[name]] = placed
        records.append(tuple(record))
    return np.array(records, STEP)
