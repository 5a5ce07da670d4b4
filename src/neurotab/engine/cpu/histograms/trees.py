"""Rounds of gradient boosting with oblivious trees, on columns of bin numbers."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import types

from neurotab.engine.cpu.compiler import array, compiled
from neurotab.engine.cpu.histograms.cells import unpacked
from neurotab.engine.cpu.histograms.monotone import order_steps
from neurotab.engine.cpu.memory import load, pointer_to, put, store
from neurotab.engine.cpu.vectors import Pointer, inlined, kernel, lanes, spread, total
from neurotab.network.losses import curvature, measure, softmax_cross_entropy
from neurotab.network.nodes import Array
from neurotab.network.primitives import exp, log, maximum, where

COLUMN_GROUP = 4  # columns whose histograms are filled together
HEADROOM = 2.0**29  # what the sizes of all slopes, or of all curvatures, add up to

SETTINGS = np.dtype(
    [(name, np.int64) for name in ("loss", "softmax", "depth", "bins", "window")]
    + [(name, np.float64) for name in ("parameter", "flat", "rate", "l2", "noise")]
)

Strides = tuple[int, int]  # of histograms: between columns, and between leaves


class Window(NamedTuple):
    """The rows that choose one tree's cuts."""

    bins: Pointer  # of the first of them, in column 0
    stride: int  # between columns
    rows: int
    packed: Pointer  # each one's cell, and then room for a list of rows
    places: Pointer  # each one's leaf so far
    slope_unit: float
    curvature_unit: float


def booster() -> Callable[..., None]:
    real, whole = (partial(array, kind, readonly=False) for kind in (np.float32, np.int64))
    data = (
        array(np.uint8, 2),
        array(np.int64),
        array(np.int64),
        array(np.float32, 2),
        array(np.float32),
    )
    draws = array(np.int64, 2), array(np.float32, 3)
    results = whole(3), real(3), array(np.float64, 2, False)
    space = real(3), whole(2), whole(3), array(np.uint8, 1, False), real(2)
    signature = types.void(
        array(SETTINGS), *data, array(np.int64), real(2), *draws, *results, *space
    )
    return compiled(boost, signature, "tree")


def boost(
    settings: Array,
    bins: Array,  # (columns, rows)
    sizes: Array,  # (columns,): the bins in use
    directions: Array,  # (columns,): 1 or −1 where the steps may only rise or fall, and else 0
    targets: Array,  # (outputs, rows)
    weights: Array,
    ends: Array,  # of the training rows and of each part of the others, in whole vectors
    nets: Array,  # (outputs, rows), which is added to
    choices: Array,  # (rounds, 2 + tried): the output, the window's first row, and the columns
    jitter: Array,  # (rounds, depth, tried): standard normal draws
    cuts: Array,  # (rounds, depth, 2): the column, and the last bin below the cut
    tables: Array,  # (rounds, leaves, outputs)
    losses: Array,  # (rounds, parts): summed, before each round
    derivatives: Array,  # (2, outputs, rows). This and the rest are working space.
    lists: Array,  # (2, window)
    histograms: Array,  # (tried, leaves / 2, bins)
    leaves: Array,  # (rows,)
    sums: Array,  # (3, at least 256 and 4·leaves)
) -> None:
    rule, (outputs, rows) = settings[0], nets.shape
    slopes, leaf_of = pointer_to(derivatives), pointer_to(leaves)
    curvatures, training, size = slopes + outputs * rows, ends[0], 1 << rule.depth
    for tree in range(len(choices)):
        for part in range(len(ends)):
            span = (ends[part - 1] if part else 0, ends[part], rows, outputs)
            given = pointer_to(nets), pointer_to(targets), pointer_to(weights)
            losses[tree, part] = _derive(rule, given, span, slopes, curvatures)
        first = choices[tree, 0] * rows + choices[tree, 1]
        g, h, packed = slopes + first, curvatures + first, pointer_to(lists)
        slope_unit, curvature_unit, energy = _pack(g, h, rule.window, packed)
        start = pointer_to(bins) + choices[tree, 1]
        window = Window(start, rows, rule.window, packed, leaf_of, slope_unit, curvature_unit)
        columns = pointer_to(choices) + (tree * choices.shape[1] + 2)
        own = pointer_to(cuts) + tree * rule.depth * 2
        noise = pointer_to(jitter) + tree * rule.depth * jitter.shape[2]
        space = pointer_to(histograms), pointer_to(sums), sums.shape[1]
        tried = columns, jitter.shape[2], pointer_to(sizes), pointer_to(directions)
        _grow(rule, window, tried, noise, energy, own, space)

        for row in range(rows):
            leaf_of[row] = 0
        ordered = falling = 0  # bits of a leaf's number
        for level in range(rule.depth):
            ordered |= (directions[own[2 * level]] != 0) << level
            falling |= (directions[own[2 * level]] < 0) << level
            column = pointer_to(bins) + own[2 * level] * rows
            cut, bit = np.uint8(own[2 * level + 1]), np.uint8(1 << level)
            for row in range(rows):
                leaf_of[row] |= bit if column[row] > cut else np.uint8(0)
        for output in range(outputs):
            g, h = slopes + output * rows, curvatures + output * rows
            steps = _newton_steps(rule, g, h, leaf_of, training, space[1], space[2])
            if ordered:
                order_steps(steps, steps + 2 * space[2], steps + space[2], size, ordered, falling)
            net = pointer_to(nets) + output * rows
            for row in range(rows):
                net[row] += steps[leaf_of[row]]
            for leaf in range(size):
                tables[tree, leaf, output] = steps[leaf]


@kernel
def _derive(
    rule: Any,
    given: tuple[Pointer, Pointer, Pointer],
    span: tuple[int, int, int, int],
    slopes: Pointer,
    curvatures: Pointer,
) -> float:
    """Weighted slopes and curvatures of some rows. Returns their summed loss."""
    (nets, targets, weights), (start, stop, stride, outputs) = given, span
    parameter, flat, summed = spread(nets, rule.parameter), spread(nets, rule.flat), 0.0
    for block in range(start, stop, 1024):  # float32 sums stay short
        loss = spread(nets, 0)
        for row in range(block, min(block + 1024, stop), lanes(nets)):
            weight, top, rest = load(weights, row), load(nets, row), spread(nets, 0)
            if rule.softmax:
                for at in range(row, outputs * stride, stride):
                    top = maximum(top, load(nets, at))
                for at in range(row, outputs * stride, stride):
                    rest += exp(load(nets, at) - top)
                rest = log(rest)
            for at in range(row, outputs * stride, stride):
                net, y = load(nets, at), load(targets, at)
                if rule.softmax:
                    value, slope = softmax_cross_entropy(net - top, y, rest)
                else:
                    value, slope = measure(rule.loss, net, y, parameter)
                loss += weight * value
                store(slopes, at, weight * slope)
                second = curvature(rule.loss, net, y, slope, parameter, flat)
                store(curvatures, at, weight * second)
        summed += total(loss)
    return summed


@kernel
def _pack(g: Pointer, h: Pointer, count: int, packed: Pointer) -> tuple[float, float, float]:
    """Returns the worth of one unit of each half, and Σg²/Σh: the gain of a cut by chance."""
    size = square = mass = spread(g, 1e-30)
    for row in range(0, count, lanes(g)):
        slope = load(g, row)
        size += maximum(slope, -slope)
        square += slope * slope
        mass += load(h, row)
    per_slope = np.float32(HEADROOM / total(size))
    per_curvature = np.float32(HEADROOM / total(mass))
    for row in range(count):
        high, low = np.int32(g[row] * per_slope), np.int32(h[row] * per_curvature)
        packed[row] = (np.int64(high) << 32) + low
    return float(1 / per_slope), float(1 / per_curvature), total(square) / total(mass)


@kernel
def _grow(
    rule: Any,
    window: Window,
    tried: tuple[Pointer, int, Pointer, Pointer],
    jitter: Pointer,
    energy: float,
    cuts: Pointer,
    space: tuple[Pointer, Pointer, int],
) -> None:
    """Each level's cut is the best over all the leaves so far. Only its smaller side is summed."""
    (columns, count, sizes, directions), rows, width = tried, window.rows, rule.bins
    histograms, each, length = space[0], width << (rule.depth - 1), rows
    for row in range(rows):
        window.places[row], window.packed[rows + row] = 0, row
    for level in range(rule.depth):
        new, best, below = (width << level) // 2 if level else 0, -np.inf, 0.0
        for index in range(0, count, COLUMN_GROUP):
            group, cells = min(COLUMN_GROUP, count - index), histograms + index * each
            for own in range(group):
                for cell in range(own * each + new, own * each + new + (new or width)):
                    cells[cell] = 0
            _fill(window, columns + index, group, length, cells, (each, width))
        for index in range(count):
            cells = histograms + index * each
            size, direction = sizes[columns[index]], directions[columns[index]]
            _accumulate(cells, new, width, size)
            gain, cut, share = _best_cut(rule, window, cells, 1 << level, size, direction, space)
            gain += rule.noise * energy * jitter[level * count + index]
            if not gain <= best:
                best, below, cuts[2 * level], cuts[2 * level + 1] = gain, share, columns[index], cut
        if level + 1 == rule.depth:
            return
        column = window.bins + cuts[2 * level] * window.stride
        length = _split(window, column, cuts[2 * level + 1], below > 0.5, level)


@kernel
def _split(window: Window, column: Pointer, cut: int, upper: bool, level: int) -> int:
    """Move the rows on one side of a cut to new leaves. Lists them, and returns their number."""
    places, listed, length = window.places, window.packed + window.rows, 0
    last, bit = np.uint8(cut), np.uint8(1 << level)
    for row in range(window.rows):
        places[row] |= bit if (column[row] > last) == upper else np.uint8(0)
    for row in range(window.rows):
        listed[length] = row
        length += int(places[row]) >> level
    return length


@kernel
def _fill(
    window: Window, columns: Pointer, count: int, length: int, cells: Pointer, strides: Strides
) -> None:
    """Add the listed rows to the histograms of `count` columns."""
    listed, stride, (each, width) = window.packed + window.rows, window.stride, strides
    if count == COLUMN_GROUP:
        a, b = window.bins + columns[0] * stride, window.bins + columns[1] * stride
        c, d = window.bins + columns[2] * stride, window.bins + columns[3] * stride
        for at in range(length):
            row = listed[at]
            leaf, value = cells + window.places[row] * width, window.packed[row]
            first, second, third, fourth = a[row], b[row], c[row], d[row]
            leaf[first] += value
            leaf[each + second] += value
            leaf[2 * each + third] += value
            leaf[3 * each + fourth] += value
        return
    for index in range(count):
        a, own = window.bins + columns[index] * stride, cells + index * each
        for at in range(length):
            row = listed[at]
            own[window.places[row] * width + a[row]] += window.packed[row]


@inlined
def _accumulate(cells: Pointer, new: int, width: int, size: int) -> None:
    """Turn the leaves from cell `new` on into running sums, and take each from its parent's."""
    for first in range(0, new or width, width):
        parent, own, running = cells + first, cells + (new + first), 0
        for at in range(size):
            running += own[at]
            parent[at] -= running  # the root is its own parent, and is overwritten
            own[at] = running


@kernel
def _best_cut(
    rule: Any,
    window: Window,
    cells: Pointer,
    leaves: int,
    size: int,
    direction: int,
    space: tuple[Pointer, Pointer, int],
) -> tuple[float, int, float]:
    """The largest Σ over leaves and sides of G²/(H + l2), its bin, and the share of H up to it.

    A leaf whose step would go against the `direction` gains nothing from the cut.
    """
    gains = space[1]
    l2 = spread(gains, rule.l2 / window.curvature_unit + 1)
    for at in range(0, size, lanes(gains)):
        store(gains, at, 0)
    for leaf in range(leaves):
        own = cells + leaf * rule.bins
        slope, mass = np.float32(np.int32(own[size - 1] >> 32)), np.float32(np.int32(own[size - 1]))
        for at in range(0, max(size - 1, 1) if own[size - 1] else 0, lanes(gains)):
            left, up_to = unpacked(own + at, rule.bins - at)
            left_mass, right, right_mass = up_to + l2, slope - left, mass - up_to + l2
            below_step, above_step = left / left_mass, right / right_mass  # both negated
            gain = left * below_step + right * above_step
            if direction:
                uncut = (left + right) * ((left + right) / (left_mass + right_mass))
                gain = where(direction * (below_step - above_step) > 0, gain, uncut)
            put(gains, at, gain, True)
    cut, below, best = 0, 0, gains[0]
    for at in range(1, size - 1):
        if gains[at] > best:
            cut, best = at, gains[at]
    for leaf in range(leaves):
        below += cells[leaf * rule.bins + cut]
    unit = window.slope_unit**2 / window.curvature_unit
    return best * unit, cut, np.int32(below) / HEADROOM


@kernel
def _newton_steps(
    rule: Any, g: Pointer, h: Pointer, leaf_of: Pointer, rows: int, sums: Pointer, stride: int
) -> Pointer:
    """Each leaf's step. The penalty pulls a node's step towards its parent's, and not towards 0,
    so a leaf that few or no rows reach still has a fair one.
    """
    slope, mass, size = sums + stride, sums + 2 * stride, 1 << rule.depth
    for at in range(4 * size):
        slope[at] = mass[at] = 0
    for row in range(rows):  # neighbouring rows add to different sums, and need not wait
        at = np.int64(leaf_of[row]) + (row & 3) * size
        slope[at] += g[row]
        mass[at] += h[row]
    for leaf in range(size):  # node i of the level with n nodes lies at n + i
        slope[size + leaf] += slope[leaf] + slope[2 * size + leaf] + slope[3 * size + leaf]
        mass[size + leaf] += mass[leaf] + mass[2 * size + leaf] + mass[3 * size + leaf]
    for level in range(rule.depth - 1, -1, -1):
        for at in range(1 << level, 2 << level):
            slope[at] = slope[at + (1 << level)] + slope[at + (2 << level)]
            mass[at] = mass[at + (1 << level)] + mass[at + (2 << level)]
    sums[1] = -rule.rate * slope[1] / (mass[1] + rule.l2 + 1e-30)
    for level in range(1, rule.depth + 1):
        for node in range(1 << level):
            at, half = (1 << level) + node, 1 << (level - 1)
            pull = rule.l2 * sums[half + node % half]
            sums[at] = (pull - rule.rate * slope[at]) / (mass[at] + rule.l2 + 1e-30)
    return sums + size
