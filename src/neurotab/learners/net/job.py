"""Trains one network of a `Net`."""

import time

import numpy as np

from neurotab.learners.features.derived import Fold, outputs_of
from neurotab.learners.jobs import Job, Trained
from neurotab.learners.net.architecture import assemble
from neurotab.learners.net.parameters import NetParameters
from neurotab.training.epochs import TrainingData
from neurotab.training.separation import fit_unless_separable
from neurotab.training.watch import Watch

VALIDATION_ROWS = 20_000  # enough to choose an epoch
FEW_ABSURD_ROWS = 4


class NetJob(Job):
    learner: NetParameters

    def run(self, watch: Watch) -> Trained:
        began, net, problem = time.perf_counter(), self.learner, self.problem
        rows, scored = self.rows, self.rows[:0] if self.validation is None else self.validation
        validation = problem.store.sample(scored, VALIDATION_ROWS)
        # An absurd value sets a mean or a range alone. Squashed, it is harmless unless it is too
        # rare to learn from.
        most = {"robust": FEW_ABSURD_ROWS, "none": 0}.get(net.scaling, len(rows))
        if 0 < len(problem.absurd_rows) <= most:
            sane = rows[~np.isin(rows, problem.absurd_rows)]
            rows = sane if 2 * len(sane) > len(rows) else rows
            validation = validation[~np.isin(validation, problem.absurd_rows)]
        fold = Fold.of(problem, self.rows)
        network = assemble(net, problem, fold, rows, np.random.default_rng(self.scope.seed))
        problem.store.release()  # what its samples have mapped
        stops = net.early_stopping and len(validation)
        crossed = np.full((len(validation), problem.objective.width), np.nan, problem.store.dtype)
        data = TrainingData(
            problem.store, network.side, rows, validation if stops else None, crossed
        )
        descent, terms = net.descent(len(rows)), [network.term]
        graph, history = fit_unless_separable(
            network.graph, terms, data, descent, self.scope.seed, watch
        )
        graph = network.finish(graph)
        # The user's own validation table is scored by the very network that is kept.
        fair = len(crossed) == len(scored) > 0 and problem.policy.validation is None
        scores = (
            crossed if fair and np.isfinite(crossed).all() else outputs_of(graph, problem, scored)
        )
        return Trained(graph, history, time.perf_counter() - began, scores)
