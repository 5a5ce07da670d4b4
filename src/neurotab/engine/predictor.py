"""Computes a graph's outputs for many rows or for one."""

import threading
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from neurotab.engine.cpu.compiler import entry_point
from neurotab.engine.lowering.plan import Plan, make_plan
from neurotab.engine.matrices import Matrix, checked, is_sparse
from neurotab.engine.steps import STRIP
from neurotab.engine.threads import run_together
from neurotab.engine.weights import WeightLayout, aligned_zeros, round_up
from neurotab.errors import NeurotabError
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array

THREAD_WORK = 30_000_000  # multiply-adds that repay starting a thread
CALL_WORK = 10_000_000_000  # per thread, between chances for Ctrl-C
ROW_WORK = 1_000  # counted for each row, besides its products


class Predictor:
    """A graph, ready to run. Any number of threads may call it at once.

    `weights`, if given, is the graph's flat buffer, and later changes to it take effect.
    """

    def __init__(
        self, graph: Graph, dtype: DTypeLike = np.float32, weights: Array | None = None
    ) -> None:
        self.graph, self.dtype = graph, np.dtype(dtype)
        layout = WeightLayout(graph)
        self.weights = (
            layout.pack(graph, dtype) if weights is None else layout.checked(weights, dtype)
        )
        self._plans: dict[bool, Plan] = {}
        self._local = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.graph, self.dtype, self.weights)

    def __call__(self, rows: Matrix, threads: int = 1) -> Array:
        """The outputs side by side, (n, width), for `rows` that hold the inputs side by side."""
        sparse = is_sparse(rows)
        if sparse not in self._plans:
            probes = [(name, "output") for name in self.graph.outputs]
            self._plans[sparse] = make_plan(self.graph, probes, sparse=sparse)  # type: ignore[arg-type]
        plan, count = self._plans[sparse], rows.shape[0]
        data = checked(rows, plan.columns, self.dtype)
        result = np.empty((count, sum(plan.widths)), self.dtype)
        work = plan.work + ROW_WORK
        if count * work < 2 * THREAD_WORK:
            finite = [self._run(plan, data, result, 0, count)]
        else:
            threads = max(1, min(threads, count * work // THREAD_WORK))
            share = round_up(min(-(-count // threads), CALL_WORK // work + 1), STRIP)
            run, starts = partial(self._run, plan, data, result), range(0, count, share)
            jobs, finite = [partial(run, start, min(start + share, count)) for start in starts], []
            for first in range(0, len(jobs), threads):
                finite += run_together(jobs[first : first + threads])
        if not all(finite):
            raise NeurotabError("The rows hold NaN or infinity, which a network cannot read.")
        return result

    def _run(
        self, plan: Plan, data: tuple[Array, ...], result: Array, start: int, stop: int
    ) -> bool:
        slots = getattr(self._local, "slots", None)
        if slots is None or len(slots) < plan.slots * STRIP:
            slots = self._local.slots = aligned_zeros(plan.slots * STRIP, self.dtype)
        predict = entry_point("predict", self.dtype)
        return bool(predict(plan.steps, *data, self.weights, slots, result, start, stop))
