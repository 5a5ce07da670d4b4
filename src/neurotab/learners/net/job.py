"""The unit of work that goes to a core: train one network."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from neurotab.data.problem import Problem
from neurotab.learners.base import Scope, score_rows
from neurotab.learners.net.architecture import assemble
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array
from neurotab.storage.disk import release
from neurotab.storage.interleaving import thinned
from neurotab.training.epochs import TrainingData
from neurotab.training.separation import fit_unless_separable
from neurotab.training.trainer import History
from neurotab.training.watch import Watch

if TYPE_CHECKING:
    from neurotab.learners.net.net import Net

VALIDATION_ROWS = 20_000  # enough to choose an epoch
FEW_ABSURD_ROWS = 4


@dataclass(frozen=True)
class Trained:
    graph: Graph
    history: History
    seconds: float
    scores: Array  # of the held rows


@dataclass(frozen=True)
class Job:
    net: "Net"  # settled
    problem: Problem
    rows: Array
    held: Array | None
    scope: Scope

    def run(self, watch: Watch) -> Trained:
        began, net, problem = time.perf_counter(), self.net, self.problem
        rows, held = self.rows, self.rows[:0] if self.held is None else self.held
        validation = thinned(problem.rows, held, VALIDATION_ROWS)
        # An absurd value sets a mean or a range alone. Squashed, it is harmless unless it is too
        # rare to learn from.
        most = {"robust": FEW_ABSURD_ROWS, "none": 0}.get(net.scaling, len(rows))
        if 0 < len(problem.absurd_rows) <= most:
            sane = rows[~np.isin(rows, problem.absurd_rows)]
            rows = sane if 2 * len(sane) > len(rows) else rows
            validation = validation[~np.isin(validation, problem.absurd_rows)]
        network = assemble(net, problem, rows, np.random.default_rng(self.scope.seed))
        release(problem.rows, 0, problem.rows.shape[0] - 1)  # what its samples have mapped
        stops = net.early_stopping and len(validation)
        crossed = np.full((len(validation), problem.task.width), np.nan, problem.rows.dtype)
        data = TrainingData(
            problem.rows, network.side, rows, validation if stops else None, crossed
        )
        descent, terms = net.descent(len(rows)), [network.term]
        graph, history = fit_unless_separable(
            network.graph, terms, data, descent, self.scope.seed, watch
        )
        graph = network.finish(graph)
        # The user's own validation table is scored by the very network that is kept.
        fair = len(crossed) == len(held) > 0 and problem.policy.validation is None
        scores = (
            crossed if fair and np.isfinite(crossed).all() else score_rows(graph, problem, held)
        )
        return Trained(graph, history, time.perf_counter() - began, scores)
