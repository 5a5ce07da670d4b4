"""Rows of a table, read by their codes."""

import numpy as np

from neurotab.engine.cpu.embeddings.picking import pick, table_rows
from neurotab.engine.cpu.memory import indices, load, put, store, strip_of_vectors
from neurotab.engine.cpu.prefetch import address_of, prefetch
from neurotab.engine.cpu.tiles.products import transpose
from neurotab.engine.cpu.units import Step, operands
from neurotab.engine.cpu.vectors import Pointer, inlined, kernel, lanes, spread
from neurotab.engine.steps import STRIP
from neurotab.network.primitives import maximum, sqrt, where


@inlined
def _table_row(code: float, levels: int) -> int:
    return int(code) if 0 <= code < levels else 0


@kernel
def lookup(step: Step, slots: Pointer, rows: int, weights: Pointer) -> None:
    codes, _, target, _ = operands(step, slots)
    width, levels, table, size = step.width, step.inputs, weights + step.weight, lanes(slots)
    for row in range((rows + size - 1) // size * size):
        entry = table + _table_row(codes[row], levels) * width
        for unit in range(width):
            target[unit * STRIP + row] = entry[unit]


@kernel
def lookup_gradient(task: Step, slots: Pointer, rows: int, gradient: Pointer) -> None:
    codes, deltas, _, _ = operands(task, slots)
    width, levels = task.width, task.inputs
    for row in range(rows):
        entry = gradient + _table_row(codes[row], levels) * width
        for unit in range(width):
            entry[unit] += deltas[unit * STRIP + row]


@kernel
def mark_rows(task: Step, slots: Pointer, rows: int, flags: Pointer, listed: Pointer) -> None:
    """Add the table's rows that these codes read to a list, whose length follows the flags."""
    codes, levels = operands(task, slots)[0], task.inputs
    for row in range(rows):
        level = _table_row(codes[row], levels)
        if not flags[level]:
            flags[level], listed[int(flags[levels])] = 1, level
            flags[levels] += 1


@kernel
def pooled(step: Step, slots: Pointer, rows: int, weights: Pointer) -> None:
    codes, _, target, _ = operands(step, slots)
    width, size, table = step.width, step.size, weights + step.weight
    if width == 1 and not step.code:
        for lane in range(0, rows, lanes(slots)):
            summed = spread(slots, 0)
            for code in range(step.inputs):
                summed += pick(table + code * size, load(codes, code * STRIP + lane), size)
            store(target, lane, summed)
        return
    # sums[row] is one vector of units. Each code's table stays in the cache for all the rows.
    sums, stride = strip_of_vectors(slots), 0 if step.code else size * width
    places = indices()
    for first in range(0, width, lanes(slots)):
        for row in range(rows):
            store(sums, row * lanes(slots), 0)
        for code in range(step.inputs):
            own, entries = codes + code * STRIP, table + (code * stride + first)
            for row in range(STRIP):
                places[row] = np.int32(own[row] if 0 <= own[row] < np.float32(size) else 0) * width
            for row in range(rows):
                prefetch(address_of(entries + min(stride + row * lanes(slots), 2 * stride)))
                put(sums, row * lanes(slots), load(entries, places[row]), True)
        count = min(lanes(slots), width - first)
        transpose((sums, lanes(slots)), (target + first * STRIP, STRIP), rows, count)
    for lane in range(0, rows if step.code else 0, lanes(slots)):
        known = spread(slots, 0)
        for at in range(lane, step.inputs * STRIP, STRIP):
            known += where(table_rows(load(codes, at), size) < 1, 0, 1)
        for at in range(lane, width * STRIP, STRIP):
            store(target, at, load(target, at) / sqrt(maximum(known, 1)))
