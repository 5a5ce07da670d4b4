"""The size of a regression's errors, learned from its held-out rows."""

from dataclasses import replace

import numpy as np

from neurotab.data.problem import Problem
from neurotab.engine.matrices import is_sparse
from neurotab.learners.bagging import Bagging
from neurotab.learners.base import Fitted, OutOfFold
from neurotab.learners.jobs import Asks, Scope, score_rows
from neurotab.learners.net.net import Net
from neurotab.model.model import ROWS
from neurotab.model.objective import Poisson
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array, Concat

NOISE_ROWS = 20_000
RESIDUAL_LEVELS = 401
# Two halves, so that each error is measured against a size that was not fitted to it.
NOISE = Bagging(Net((16,), epochs=6, min_steps=100, embedding=2, weight_decay=0.5), 2, folds=2)


def with_noise(fitted: Fitted, problem: Problem, scope: Scope) -> Asks[tuple[Graph, Array]]:
    """Add an output that predicts the size of a regression's error, from a row and its prediction.

    Also returns the quantiles of held-out errors over that size, which set an interval's ends.
    """
    assert fitted.oof is not None
    oof = fitted.oof
    chosen = problem.store.sample(np.arange(len(oof.rows), dtype=oof.rows.dtype), NOISE_ROWS)
    rows, scores = oof.rows[chosen], oof.scores[chosen]
    errors = problem.targets[rows] - scores
    typical = np.average(np.abs(errors), axis=0, weights=problem.weights[rows]) + 1e-12
    dense = not is_sparse(problem.store.matrix)
    inner = replace(
        problem.on_scores(rows, scores, dense),
        objective=Poisson(width=len(typical)),
        targets=np.abs(errors) / typical,
        centre=0.0,
        spread=1.0,
    )
    everyone = np.arange(len(rows))
    noise = yield from NOISE.fitting(inner, everyone, None, scope.child("noise"))
    assert noise is not None  # the first job of a round always runs

    graph, source = Graph(fitted.graph.nodes), fitted.graph.outputs[0]
    if dense:
        source = graph.add("noise_inputs", Concat((source, ROWS)))
    graph.outputs = (fitted.graph.outputs[0], graph.include(noise.graph, "noise", {ROWS: source}))
    sizes = noise.oof or OutOfFold(everyone, score_rows(noise.graph, inner, everyone))
    ratios = errors[sizes.rows] / np.maximum(sizes.scores, 1e-6)
    return graph, np.column_stack([_quantiles(own, inner.weights[sizes.rows]) for own in ratios.T])


def _quantiles(values: Array, weights: Array) -> Array:
    """With equal weights the i-th of n lies at i/(n + 1), so a new value is as likely to fall in
    any gap between them.
    """
    order = np.argsort(values)
    weights, one = weights[order], (weights**2).sum() / weights.sum()
    places = (np.cumsum(weights) + (one - weights) / 2) / (weights.sum() + one)
    return np.interp(np.linspace(0, 1, RESIDUAL_LEVELS), places, values[order])
