"""The two compiled entry points. They walk a plan's tables, so no network compiles anything."""

from neurotab.engine.cpu import gradients, layers, units
from neurotab.engine.cpu.embeddings import codes, curves, lookups
from neurotab.engine.cpu.memory import indices, load, pointer_to, store_some
from neurotab.engine.cpu.optimizers import State, Tick, after_gradient, update
from neurotab.engine.cpu.prefetch import CACHED, enqueue, new_queue
from neurotab.engine.cpu.strips import Matrices, Strip, emit, gather, matrix
from neurotab.engine.cpu.tickets import DONE, DRAWN, advance, wait_for
from neurotab.engine.cpu.units import Step
from neurotab.engine.cpu.vectors import Pointer, inlined, kernel, lanes, spread, total
from neurotab.engine.steps import NONE, STRIP, Op
from neurotab.network.nodes import Array
from neurotab.network.updates import Rule


@inlined
def _forward(step: Step, slots: Pointer, strip: Strip, weights: Pointer) -> None:
    op, rows = step.op, strip.rows
    if op == Op.DENSE:
        layers.dense(step, slots, strip, weights, False)
    elif op == Op.ACTIVATE:
        units.activation(step, slots, rows)
    elif op == Op.GATHER:
        gather(step, slots, strip)
    elif op == Op.COPY:
        units.copy(step, slots, rows)
    elif op == Op.FILL:
        units.fill(step, slots, rows)
    elif op == Op.SCALE:
        units.scale(step, slots, rows, weights)
    elif op == Op.MULTIPLY:
        units.multiply(step, slots, rows)
    elif op == Op.ONE_HOT:
        units.one_hot(step, slots, rows)
    elif op == Op.LOOKUP:
        lookups.lookup(step, slots, rows, weights)
    elif op == Op.CURVES:
        curves.curves(step, slots, rows, weights)
    elif op == Op.CUTS:
        codes.cuts(step, slots, rows, weights)
    elif op == Op.TREES:
        codes.trees(step, slots, rows, weights)
    elif op == Op.LEVELS:
        codes.levels(step, slots, rows, weights)
    elif op == Op.POOLED:
        lookups.pooled(step, slots, rows, weights)
    elif op == Op.SOFTMAX:
        units.softmax(step, slots, rows)
    elif op == Op.HARDMAX:
        units.hardmax(step, slots, rows)
    elif op == Op.SPARSE_DENSE:
        layers.sparse_dense(step, slots, strip, weights)
    elif op == Op.EMIT:
        emit(step, slots, strip)


@inlined
def _any_step(
    step: Step, slots: Pointer, strip: Strip, weights: Pointer, tick: Tick, key: int
) -> None:
    op, rows = step.op, strip.rows
    if op == Op.DENSE or op == Op.DENSE_BACK:
        layers.dense(step, slots, strip, weights, step.paired != 0)
    elif op == Op.PAIR_UNITS or op == Op.PAIR_ROWS:
        layers.pair_slots(step, slots, rows)
    elif op == Op.TRANSPOSE:
        gradients.transpose_deltas(step, slots, rows)
    elif op == Op.LOSS or op == Op.SOFTMAX_LOSS:
        units.loss(step, slots, rows, op == Op.SOFTMAX_LOSS)
    elif op == Op.DROPOUT:
        units.dropout(step, slots, rows, tick.dropout, key)
    elif op == Op.SOFTMAX_BACK:
        units.softmax_back(step, slots, rows)
    elif op == Op.CURVES_BACK:
        curves.curves_back(step, slots, rows, weights)
    else:
        _forward(step, slots, strip, weights)


@kernel
def _gradient(
    task: Step,
    slots: Pointer,
    stride: int,
    group: Strip,
    weights: Pointer,
    out: Pointer,
    fresh: bool,
) -> None:
    """Add the gradient over a group of strips to `out`, or replace `out` if it is `fresh`."""
    op, rows = task.op, group.rows
    if op == Op.DENSE_GRADIENT:
        gradients.dense_gradient(task, slots, stride, rows, out, fresh)
        return
    if fresh:
        for at in range(0, task.size, lanes(slots)):
            store_some(out, at, spread(slots, 0), task.size - at)
    if op == Op.UNIT_GRADIENT:
        gradients.unit_gradient(task, slots, stride, rows, out)
    elif op == Op.CURVES_GRADIENT:
        curves.curves_gradient(task, slots, stride, rows, weights, out + -task.first)
    else:
        for row in range(0, rows, STRIP):
            own, count = slots + row // STRIP * stride, min(STRIP, rows - row)
            if op == Op.LOOKUP_GRADIENT:
                lookups.lookup_gradient(task, own, count, out)
            else:
                strip = Strip(group.data, group.order + row, count, *group[3:])
                gradients.sparse_gradient(task, own, strip, out)


@kernel
def _update_rows(
    task: Step, tick: Tick, state: State, group: tuple[Pointer, int, int], last: bool
) -> float:
    """Of a large table, only the rows that the batch read. Between batches its gradient is 0."""
    (slots, stride, rows), gradient = group, state.gradients + task.first
    flags, listed, penalty = state.means + task.bias, state.squares + task.bias, 0.0
    for row in range(0, rows, STRIP):
        own, count = slots + row // STRIP * stride, min(STRIP, rows - row)
        lookups.mark_rows(task, own, count, flags, listed)
        lookups.lookup_gradient(task, own, count, gradient)
    for index in range(int(flags[task.inputs]) if last else 0):
        first = int(listed[index]) * task.width
        penalty += update(task, tick, state, gradient + first, gradient, first, task.width)
        for at in range(first, first + task.width):
            gradient[at] = 0
        flags[int(listed[index])] = flags[task.inputs] = 0
    return penalty


@inlined
def _summed(values: Pointer, stride: int, rows: int) -> float:
    summed = spread(values, 0)
    for row in range(0, rows, lanes(values)):
        summed += load(values, row // STRIP * stride + row % STRIP)
    return float(total(summed))


@inlined
def _scrambled(x: int) -> int:
    x = (x ^ (x >> 31)) * 0x2545F4914F6CDD1D
    return (x ^ (x >> 29)) * 0x2545F4914F6CDD1D >> 32


def train(
    steps: Array,
    tasks: Array,
    ticks: Array,
    order: Array,
    rows: Array,
    side: Array,
    entry_columns: Array,
    row_starts: Array,
    state: Array,
    pairs: Array,
    arena: Array,
    strips_held: int,
    stride: int,
    counters: Array,
    tallies: Array,
    result: Array,
    space: Array,
) -> None:
    """Run one batch for each tick. Threads share everything but `space`.

    `arena` has slots, `stride` apart, for each strip of a group, and a larger batch is several
    groups. Each group has two phases: the steps, strip by strip, and then the tasks. No sum's order
    depends on who does which job.

    `pairs` is room for the bfloat16 copies of weights, which a first job makes and tasks renew.
    `tallies` (ticks, tasks) gets the summed loss, then each task's penalty.
    """
    data = Matrices(matrix(rows), matrix(side), pointer_to(entry_columns), pointer_to(row_starts))
    weights, size = matrix(state)
    memory = State(weights, weights + size, weights + 2 * size, weights + 3 * size)
    slots, (out, width), shared = pointer_to(arena), matrix(result), pointer_to(counters)
    most, queue = strips_held * STRIP, new_queue()
    copies, distant = pointer_to(pairs), rows.size >= CACHED and not len(row_starts)
    ticket, passed = advance(shared, DRAWN), 1
    if ticket == 0:
        for position in range(len(steps) if len(pairs) else 0):
            layers.pair_weights(steps[position], weights, copies)
        advance(shared, DONE)
        ticket = advance(shared, DRAWN)
    for index in range(len(ticks)):
        tick = ticks[index]
        for start in range(tick.start, tick.stop, most):
            count = min(most, tick.stop - start)
            strips = (count + STRIP - 1) // STRIP
            while ticket < passed + strips:
                wait_for(shared, passed)
                first, own = start + (ticket - passed) * STRIP, slots + (ticket - passed) * stride
                chosen, length = pointer_to(order) + first, min(STRIP, tick.stop - first)
                strip = Strip(data, chosen, length, (out + first * width, width), queue, copies)
                coming = min(STRIP, len(order) - first - length) if distant else 0
                enqueue(queue, data.rows[0], data.rows[1], chosen + length, coming)
                key = _scrambled(tick.seed + _scrambled(first - tick.start))
                for position in range(len(steps)):
                    _any_step(steps[position], own, strip, weights, tick, key)
                advance(shared, DONE)
                ticket = advance(shared, DRAWN)
            passed += strips

            group = Strip(data, pointer_to(order) + start, count, (out, width), queue, copies)
            fresh, last = start == tick.start, start + count == tick.stop
            while ticket < passed + len(tasks):
                wait_for(shared, passed)
                task = tasks[ticket - passed]
                if task.op == Op.TOTAL:
                    tallies[index, 0] += _summed(slots + task.source * STRIP, stride, count)
                elif task.op == Op.LOOKUP_GRADIENT and task.bias != NONE:
                    penalty = _update_rows(task, tick, memory, (slots, stride, count), last)
                    tallies[index, ticket - passed] = penalty
                else:
                    # A gradient that is used at once never needs to leave the cache.
                    passing = fresh and last and task.rule != Rule.none
                    gradient = pointer_to(space) if passing else memory.gradients + task.first
                    _gradient(task, slots, stride, group, weights, gradient, fresh)
                    if last:
                        spare = pointer_to(space) + after_gradient(task.size)
                        tallies[index, ticket - passed] = update(
                            task, tick, memory, gradient, spare, 0, task.size
                        )
                        layers.pair_weights(task, weights, copies)
                advance(shared, DONE)
                ticket = advance(shared, DRAWN)
            passed += len(tasks)


def predict(
    steps: Array,
    rows: Array,
    entry_columns: Array,
    row_starts: Array,
    weights: Array,
    slots: Array,
    result: Array,
    start: int,
    stop: int,
) -> bool:
    """Take each strip of rows through the whole plan, while its values are in the cache.

    Returns whether the dense rows were all finite, which costs far less here than in a pass of
    its own.
    """
    data = Matrices(matrix(rows), matrix(rows), pointer_to(entry_columns), pointer_to(row_starts))
    out, width = matrix(result)
    order, own, queue = indices(), pointer_to(slots), new_queue()
    zero = spread(own, 0)
    for first in range(start, stop, STRIP):
        count = min(STRIP, stop - first)
        for row in range(count):
            order[row] = first + row
        coming = 0 if len(row_starts) else min(count, stop - first - count)
        enqueue(queue, data.rows[0] + count * data.rows[1], data.rows[1], order, coming)
        strip = Strip(data, order, count, (out + first * width, width), queue, own)
        for position in range(len(steps)):
            step = steps[position]
            _forward(step, own, strip, pointer_to(weights))
            if step.op == Op.GATHER:
                zero += units.times_zero(step, own, count)
    return bool(total(zero) == 0)
