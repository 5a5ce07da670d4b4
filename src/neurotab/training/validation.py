"""A validation loss that forgives overconfidence."""

import numpy as np

from neurotab.engine.lowering.plan import ROW_LOSS, shared_plan
from neurotab.engine.matrices import Matrix, is_sparse
from neurotab.engine.runner import Runner, new_state
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array, Input
from neurotab.training.trainer import Trainer

FACTORS = (1.0, 0.75, 0.55, 0.4)


class CalibratedLoss:
    """The cross-entropy of a network's one output, with its logits shrunk as suits them best.

    A network grows overconfident long before it stops learning which class is likelier. Where
    calibration will follow, that is no reason to stop (Berta and others, 2025).

    The best of many epochs flatters the rows that chose it. So `crossed`, (rows, units), gets each
    half's logits from the epoch that the other half found best.
    """

    def __init__(
        self, trainer: Trainer, inputs: Matrix, side: Array, rows: Array, crossed: Array | None
    ) -> None:
        self._crossed, self._lowest = crossed, [np.inf, np.inf]
        (term,), graph, dtype = trainer.terms, trainer.start, trainer.state.dtype
        logits = graph.nodes[term.node]
        sparse = is_sparse(inputs)
        plan = shared_plan(
            graph, [(term.node, "net")], [term], columns=inputs.shape[1], sparse=sparse
        )
        self._logits, self._rows = Runner(plan, trainer.state).bind(inputs, side), rows
        width = graph.widths[term.node]
        alone = Graph({term.node: Input((), width, activation=logits.activation)})
        self._losses = Runner(shared_plan(alone, [ROW_LOSS], [term]), new_state(alone, dtype))
        targets = side[rows, -1 - (1 if term.indexed else width) :]
        self._targets, self._weight = np.tile(targets, (len(FACTORS), 1)), targets[:, -1].sum()

    def __call__(self) -> float:
        logits = self._logits.read(self._rows)[0]
        copies = np.concatenate([factor * logits for factor in FACTORS])
        losses = self._losses.bind(copies, self._targets).read(np.arange(len(copies)))[0]
        losses = losses.reshape(len(FACTORS), -1)
        halves = [losses[:, half::2].sum(axis=1) for half in (0, 1)]
        for half, sums in enumerate(halves):
            if self._crossed is not None and sums.min() <= self._lowest[half]:
                self._lowest[half] = sums.min()
                self._crossed[1 - half :: 2] = logits[1 - half :: 2]
        return float((halves[0] + halves[1]).min() / self._weight)
