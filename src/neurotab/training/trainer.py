"""One network's weights and optimiser memory, and the plans that move and measure them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from neurotab.engine.lowering.plan import ROW_LOSS, shared_plan
from neurotab.engine.matrices import Matrix, is_sparse
from neurotab.engine.runner import Runner, has_bfloat16, new_state
from neurotab.engine.weights import Key, WeightLayout, aligned_zeros
from neurotab.network.graph import Graph
from neurotab.network.losses import Term
from neurotab.network.nodes import Array
from neurotab.network.updates import Rule

CALL_WORK = 2_000_000_000  # forward multiply-adds in one compiled call: about 100 ms
STEP_ROWS = 32  # an update costs about as much as this many rows
ROW_WORK = 2_000  # counted for each row, besides its products


@dataclass
class History:
    """How a fit went. The losses are means over rows, one for each entry of `epochs`."""

    stopped: str = ""  # why
    epochs: list[float] = field(default_factory=list)
    training_loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    best_epoch: float = 0
    loss: float = np.inf  # of the weights kept: on the validation rows if there are any
    warnings: list[str] = field(default_factory=list)


class Trainer:
    """Holds everything that training needs to go on, also after a pickle round trip.

    The columns of `rows` and then `side` are the graph's inputs, the targets and the row's weight.
    """

    def __init__(self, graph: Graph, terms: Sequence[Term], dtype: DTypeLike = np.float32) -> None:
        self.start, self.terms, self.layout = graph, tuple(terms), WeightLayout(graph)
        self.state = new_state(graph, dtype)
        self._runners: dict[Any, Runner] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("start", "terms", "layout", "state")}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved, _runners={})
        self.state = aligned_zeros(self.state.size, self.state.dtype).reshape(4, -1)
        self.state[:] = saved["state"]

    @property
    def weights(self) -> Array:
        """The live flat buffer."""
        return self.state[0]  # type: ignore[no-any-return]

    def graph(self) -> Graph:
        """The network with a copy of the present weights."""
        return self.start.with_arrays(self.layout.views(self.weights.copy()))

    def learned(self) -> list[Key]:
        nodes = self.start.nodes
        return [(n, f) for n, f in self.layout.offsets if nodes[n].pace and f in nodes[n].learned]

    def release(self) -> None:
        """Let go of the data, and keep the plans."""
        for runner in self._runners.values():
            runner.release()

    def runner(
        self, rule: Rule | None, rows: Matrix, side: Array, threads: int = 1, mixed: bool = False
    ) -> Runner:
        """For batches that apply `rule` or, without one, for reading each row's loss.

        `mixed` asks for bfloat16 products, where this processor has them.
        """
        mixed = mixed and has_bfloat16(self.state.dtype)
        key = rule, rows.shape[1], is_sparse(rows), mixed
        if key not in self._runners:
            plan = shared_plan(
                self.start,
                [ROW_LOSS] if rule is None else [],
                self.terms,
                rule=rule,
                dropout=rule not in (None, Rule.none),
                columns=rows.shape[1],
                sparse=is_sparse(rows),
                mixed=mixed,
            )
            self._runners[key] = Runner(plan, self.state)
        self._runners[key].threads = threads
        return self._runners[key].bind(rows, side)


def steps_per_call(runner: Runner, batch: int) -> int:
    """How many batches to run before returning to Python, for Ctrl-C, progress and the clock."""
    return max(1, CALL_WORK // ((batch + STEP_ROWS) * (runner.plan.work + ROW_WORK)))


def mean_loss(scorer: Runner, side: Array, rows: Array) -> float:
    total = scorer.read(rows)[0].sum(dtype=np.float64)
    return float(total / max(side[rows, -1].sum(dtype=np.float64), 1e-300))
