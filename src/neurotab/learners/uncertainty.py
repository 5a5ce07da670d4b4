"""What held-out scores say about a model's confidence: calibration, and the size of its errors."""

from dataclasses import replace

import numpy as np

from neurotab.engine.data import is_sparse
from neurotab.learners.bagging import Bagging
from neurotab.learners.base import Asks, Fitted, Held, Scope, score_rows
from neurotab.learners.net import Net
from neurotab.learners.problem import Problem, Task
from neurotab.model.model import ROWS
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array, Concat, Sum
from neurotab.training.disk import thinned

CALIBRATION_VALUES = 200_000
TEMPERATURE_PRIOR = 2.0  # a penalty on log(factor)², in rows' worth of loss
NOISE_ROWS = 20_000
RESIDUAL_LEVELS = 401
# Two halves, so that each error is measured against a size that was not fitted to it.
NOISE = Bagging(
    Net((16,), loss="poisson", epochs=6, min_steps=100, embedding=2, weight_decay=0.5), 2, folds=2
)


def calibrated(fitted: Fitted, problem: Problem) -> Fitted:
    """Multiply the logits by the factor that gives the held-out rows their lowest loss.

    It uses the weights of training and moves no boundary, so class weights stay in force.
    """
    from scipy.optimize import minimize_scalar

    assert fitted.held is not None
    stride = fitted.held.scores.size // CALIBRATION_VALUES + 1
    rows, scores = fitted.held.rows[::stride], fitted.held.scores[::stride]

    def loss(power: float) -> float:
        penalty = TEMPERATURE_PRIOR * power**2 / len(rows)
        return problem.loss(rows, scores * float(np.exp(power))) + penalty

    factor = float(np.exp(minimize_scalar(loss, bounds=(-5, 2), options={"xatol": 0.005}).x))
    graph = Graph(fitted.graph.nodes)
    graph.outputs = (graph.add("calibrated", Sum(fitted.graph.outputs, (factor,))),)
    return replace(fitted, graph=graph, held=Held(fitted.held.rows, fitted.held.scores * factor))


def with_noise(fitted: Fitted, problem: Problem, scope: Scope) -> Asks[tuple[Graph, Array]]:
    """Add an output that predicts the size of a regression's error, from a row and its prediction.

    Also returns the quantiles of held-out errors over that size, which set an interval's ends.
    """
    assert fitted.held is not None
    held = fitted.held
    chosen = thinned(problem.rows, np.arange(len(held.rows), dtype=held.rows.dtype), NOISE_ROWS)
    rows, scores = held.rows[chosen], held.scores[chosen]
    errors = problem.targets[rows] - scores
    typical = np.abs(errors).mean(axis=0) + 1e-12
    dense = not is_sparse(problem.rows)
    task = Task("regression", len(typical), "poisson")
    inner = replace(
        problem.on_scores(rows, scores, dense), task=task, targets=np.abs(errors) / typical
    )
    everyone = np.arange(len(rows))
    noise = yield from NOISE.fitting(inner, everyone, None, scope.child("noise"))
    assert noise is not None  # the first job of a round always runs

    graph, source = Graph(fitted.graph.nodes), fitted.graph.outputs[0]
    if dense:
        source = graph.add("noise_inputs", Concat((source, ROWS)))
    graph.outputs = (fitted.graph.outputs[0], graph.include(noise.graph, "noise", {ROWS: source}))
    sizes = noise.held or Held(everyone, score_rows(noise.graph, inner, everyone))
    ratios = errors[sizes.rows] / np.maximum(sizes.scores, 1e-6)
    # The plotting position that makes a new error as likely to fall in any gap between old ones.
    levels = np.linspace(0, 1, RESIDUAL_LEVELS)
    return graph, np.quantile(ratios, levels, axis=0, method="weibull")
