"""Runs a plan with a loss: batches that update the weights, or probes of the backward pass."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from neurotab.engine.cpu.compiler import entry_point
from neurotab.engine.cpu.optimizers import task_space
from neurotab.engine.cpu.tickets import COUNTERS
from neurotab.engine.cpu.tiles import bfloat16
from neurotab.engine.lowering.plan import Plan
from neurotab.engine.matrices import Matrix, checked, is_sparse
from neurotab.engine.steps import STRIP, TICK
from neurotab.engine.threads import run_together
from neurotab.engine.weights import WeightLayout, aligned_zeros
from neurotab.errors import NeurotabError
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array

GROUP = 8  # strips whose values are held at once
SHARED_BATCH_WORK = 2_000_000  # forward multiply-adds in a batch that repay sharing it out
SHARED_CALL_WORK = 20_000_000  # and in a call, to repay starting the threads


def new_state(graph: Graph, dtype: DTypeLike) -> Array:
    """(4, size): the graph's flat weights, their gradient and the optimiser's two memories."""
    layout = WeightLayout(graph)
    state = aligned_zeros(4 * layout.size, dtype).reshape(4, -1)
    state[0] = layout.pack(graph, dtype)
    return state


def has_bfloat16(dtype: DTypeLike) -> bool:
    """Whether plans in mixed precision can run here, on weights of this type."""
    return bfloat16.QUICK and np.dtype(dtype) == np.float32


class Runner:
    """A plan with its working memory. Plans of one graph may share a `state`."""

    def __init__(self, plan: Plan, state: Array, threads: int = 1) -> None:
        if state.shape != (4, plan.layout.size) or not state.flags.c_contiguous:
            raise NeurotabError("The weights do not belong to this network.")
        if plan.copies and not has_bfloat16(state.dtype):
            raise NeurotabError("This processor has no bfloat16 products for these weights.")
        self.plan, self.state, self.threads = plan, state, threads
        self._train = entry_point("train", state.dtype)
        self._arena = np.zeros(0, state.dtype)
        self._pairs = aligned_zeros(plan.copies, state.dtype)
        self._data: tuple[Array, ...] = ()
        self._spaces: list[Array] = []
        tasks = plan.tasks[["size", "inputs", "width", "rule"]].tolist()
        self._space_size = max((task_space(*task) for task in tasks), default=0)

    def bind(self, rows: Matrix, side: Array) -> "Runner":
        """Choose the data that later calls read."""
        plan, dtype = self.plan, self.state.dtype
        if is_sparse(rows) != plan.sparse or rows.shape[0] != len(side):
            raise NeurotabError(
                f"There are {rows.shape[0]} rows of inputs and {len(side)} of targets."
            )
        values, *sparse = checked(rows, plan.columns, dtype)
        self._data = (values, checked(side, plan.side_columns, dtype)[0], *sparse)
        return self

    def release(self) -> None:
        """Let go of the data, so that a fitted model does not keep it alive."""
        self._data = ()

    def train(self, order: Array, ticks: Array) -> tuple[Array, Array]:
        """Run a batch for each tick. Returns each one's summed loss and its weight penalty."""
        tallies = self._run(order, ticks, 0)[0]
        return tallies[:, 0], tallies[:, 1:].sum(axis=1)

    def read(self, order: Array) -> Sequence[Array]:
        """The plan's probes for the rows in `order`."""
        ticks = np.zeros(1, TICK)
        ticks["stop"], ticks["scale"] = len(order), 1
        result = self._run(order, ticks, len(order))[1]
        return np.split(result, np.cumsum(self.plan.widths)[:-1], axis=1)

    def _run(self, order: Array, ticks: Array, result_rows: int) -> tuple[Array, Array]:
        plan, dtype = self.plan, self.state.dtype
        order = np.ascontiguousarray(order, np.int64)
        starts, stops = ticks["start"], ticks["stop"]
        if order.view(np.uint64).max(initial=0) >= max(len(self._data[1]), not len(order)):
            raise NeurotabError("A row number lies outside the data.")
        if starts.min() < 0 or stops.max() > (result_rows if plan.widths else len(order)):
            raise NeurotabError("A batch lies outside the rows given.")
        batch = int((stops - starts).max())
        strips = max(1, min(GROUP, -(-batch // STRIP)))
        worthwhile = (
            batch * plan.work >= SHARED_BATCH_WORK and len(order) * plan.work >= SHARED_CALL_WORK
        )
        threads = min(self.threads, strips) if worthwhile else 1
        # On one thread, a strip's passing values may lie where the next strip's will.
        stride = STRIP * (plan.kept_slots if threads == 1 else plan.slots)
        if len(self._arena) < (size := (strips - 1) * stride + plan.slots * STRIP):
            self._arena = aligned_zeros(size, dtype)
        while len(self._spaces) < threads:
            self._spaces.append(aligned_zeros(self._space_size, dtype))

        tallies = np.zeros((len(ticks), len(plan.tasks)))
        result = np.empty((result_rows, sum(plan.widths)), dtype)
        counters = np.zeros(COUNTERS, np.int64)
        shared = (plan.steps, plan.tasks, ticks, order, *self._data, self.state, self._pairs)
        run = partial(self._train, *shared, self._arena, strips, stride, counters, tallies, result)
        run_together([partial(run, space) for space in self._spaces[:threads]])
        return tallies, result
