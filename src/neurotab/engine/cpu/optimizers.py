"""Applies an update rule to one task's weights, while their gradient is still in the cache."""

import math
from typing import Any, NamedTuple, TypeAlias

from neurotab.engine.cpu.memory import load, load_some, store, store_some
from neurotab.engine.cpu.tiles.bfloat16 import can_pair, pair_along, pair_down
from neurotab.engine.cpu.tiles.products import ZERO, just, product, transpose
from neurotab.engine.cpu.units import Step
from neurotab.engine.cpu.vectors import Pointer, inlined, kernel, lane_numbers, lanes, spread, total
from neurotab.engine.steps import ALIGNMENT
from neurotab.network.primitives import maximum, where
from neurotab.network.updates import (
    NEWTON_SCHULZ,
    NEWTON_SCHULZ_ROUNDS,
    Rule,
    adam_step,
    momentum_step,
    moved,
    penalised,
)

Tick: TypeAlias = Any  # a record of dtype TICK


class State(NamedTuple):
    weights: Pointer
    gradients: Pointer
    means: Pointer  # or velocities
    squares: Pointer


@inlined
def _padded(count: int) -> int:
    return (count + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT


@inlined
def after_gradient(size: int) -> int:
    return _padded(size) + ALIGNMENT


def task_space(size: int, inputs: int, width: int, rule: int) -> int:
    """A thread's room for a gradient and, for Muon, three copies of it and three Gram matrices."""
    short, long = _padded(min(inputs, width)), _padded(max(inputs, width))
    return after_gradient(size) + (3 * short * (long + short) if rule == Rule.muon else 0)


@kernel
def update(
    task: Step, tick: Tick, state: State, gradient: Pointer, space: Pointer, start: int, size: int
) -> float:
    """Of `size` of the task's weights from `start`. Returns their ½·l2·Σw² before the update."""
    first, rule = task.first + start, task.rule
    weights, means, squares = state.weights + first, state.means + first, state.squares + first
    scale, l2 = spread(weights, tick.scale), spread(weights, tick.l2 * task.decayed)
    rate = spread(weights, task.value * (tick.adam_rate if rule == Rule.adam else tick.rate))
    shrink = spread(weights, task.value * tick.rate * tick.decay * task.decayed)
    beta1, beta2 = spread(weights, tick.beta1), spread(weights, tick.beta2)
    epsilon, momentum = spread(weights, tick.epsilon), spread(weights, tick.momentum)
    nesterov = tick.nesterov != 0 or rule == Rule.muon
    floor = spread(weights, 0 if task.floored else -math.inf)
    norm = step_norm = spread(weights, 0)
    for at in range(0, size, lanes(weights)):
        left = size - at
        weight = load_some(weights, at, left)
        slope = penalised(load_some(gradient, at, left), weight, scale, l2)
        norm += weight * weight
        if rule == Rule.none:
            store_some(gradient, at, slope, left)
            continue
        mean = load_some(means, at, left)
        if rule == Rule.adam:
            square = load_some(squares, at, left)
            change, mean, square = adam_step(slope, mean, square, rate, beta1, beta2, epsilon)
            store_some(squares, at, square, left)
        else:
            step_size = spread(weights, 1) if rule == Rule.muon else rate
            change, mean = momentum_step(slope, mean, step_size, momentum, nesterov)
        store_some(means, at, mean, left)
        if rule == Rule.muon:
            store_some(gradient, at, change, left)
            step_norm += change * change
        else:
            store_some(weights, at, maximum(moved(weight, change, shrink), floor), left)
    if rule == Rule.muon:
        _orthogonalise(task, gradient, 1 / (math.sqrt(total(step_norm)) + 1e-18), space)
        stretch = math.sqrt(max(1, task.width / task.inputs))
        rate = spread(weights, task.value * tick.muon_rate * stretch)
        for at in range(0, size, lanes(weights)):
            change = rate * load_some(gradient, at, size - at)
            store_some(
                weights, at, moved(load_some(weights, at, size - at), change, shrink), size - at
            )
    return float(0.5 * tick.l2 * task.decayed * total(norm))


@kernel
def _gram(x: Pointer, rows: int, size: int, out: Pointer, pairs: Pointer, paired: bool) -> None:
    """out = XᵀX. Only the upper bands are multiplied out, and then mirrored."""
    stride, top = _padded(size), 0
    if paired:
        pair_down((x, stride), (pairs, stride), rows, stride)
        x = pairs
    while top < size:
        band = ALIGNMENT if size - top > 2 * ALIGNMENT else size - top  # narrow tiles are slow
        left, right, corner = (x + top, 1, stride), (x + top, stride), out + (top * stride + top)
        product(left, right, (corner, stride), (band, stride - top, rows), just(ZERO, x), paired)
        top += band
        if top < size:
            transpose((corner + band, stride), (corner + band * stride, stride), band, size - top)


@kernel
def _orthogonalise(task: Step, matrix: Pointer, scale: float, space: Pointer) -> None:
    """Bring the singular values of scale·matrix near 1, working on it as a tall matrix X."""
    inputs, width, paired = task.inputs, task.width, can_pair(matrix) and task.paired != 0
    short, long, size = min(inputs, width), max(inputs, width), lanes(matrix)
    stride = _padded(short)
    tall, square = stride * _padded(long), stride * stride
    x, spare, pairs, gram = space, space + tall, space + 2 * tall, space + 3 * tall
    factor, paired_factor = gram + square, gram + 2 * square
    if inputs < width:
        transpose((matrix, width), (x, stride), inputs, width)
    source, source_stride = (x, stride) if inputs < width else (matrix, width)
    for row in range(long):
        for j in range(0, stride, size):
            store(
                x, row * stride + j, scale * load_some(source, row * source_stride + j, short - j)
            )

    a, b, c = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_ROUNDS):
        _gram(x, long, short, gram, pairs, paired)
        _gram(gram, short, short, factor, pairs, paired)  # A is symmetric, so AᵀA = A²
        for row in range(short):
            for j in range(0, stride, size):
                at, diagonal = row * stride + j, where(lane_numbers(x) == row - j, a, 0)
                store(factor, at, diagonal + b * load(gram, at) + c * load(factor, at))
        left, right = (x, stride, 1), (factor, stride)
        if paired:
            left, right = (pairs, _padded(stride // 2), 1), (paired_factor, stride)
            pair_along((x, stride), (pairs, left[1]), long, stride)
            pair_down((factor, stride), right, short, stride)
        product(left, right, (spare, stride), (long, stride, short), just(ZERO, x), paired)
        x, spare = spare, x

    x_stride = stride
    if inputs < width:
        transpose((x, stride), (spare, _padded(long)), long, short)
        x, x_stride = spare, _padded(long)
    for row in range(inputs):
        for j in range(0, width, size):
            store_some(matrix, row * width + j, load(x, row * x_stride + j), width - j)
