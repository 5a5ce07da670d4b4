"""Predictions that are amounts: in proportion to an exposure, and adding up to the true total."""

from dataclasses import replace

import numpy as np

from neurotab.data.problem import Problem
from neurotab.errors import NeurotabError
from neurotab.learners.base import Fitted, OutOfFold
from neurotab.learners.combining import add_affine
from neurotab.learners.features.derived import outputs_of
from neurotab.messages import counted, quoted
from neurotab.model.model import ROWS
from neurotab.network.nodes import Array, Product, Take


def _exposures(problem: Problem) -> Array:
    """(n, 1), as multiples of their mean."""
    store, place = problem.store, [problem.layout.exposure]
    return np.concatenate([store.matrix[chunk, place] for chunk in store.scan()], dtype=float)


def as_rates(problem: Problem) -> Problem:
    """The target for one unit of any exposure, each row weighted by its exposure.

    A total over e units has e times the variance of one. For counts, this is the same as an offset.
    """
    if problem.layout.exposure is None:
        return problem
    exposures = _exposures(problem)
    if wrong := np.count_nonzero(((exposures == 0) & (problem.targets != 0)).any(axis=1)):
        raise NeurotabError(
            f"The exposure {quoted(problem.layout.sources[problem.layout.exposure])} is 0 in "
            f"{counted(int(wrong), 'row')} whose target is not, which no rate can explain."
        )
    exposures = np.maximum(exposures, 1e-12)
    values = problem.spread * problem.targets / exposures
    weights = problem.weights * exposures[:, 0]
    centre, spread = problem.objective.target_scale(values, weights)
    spread, metric = np.where(spread > 0, spread, 1), problem.metric
    metric = metric and replace(
        metric, outputs=replace(metric.outputs, centre=centre, spread=spread)
    )
    own = {"targets": (values - centre) / spread, "weights": weights / weights.mean()}
    return replace(problem, centre=centre, spread=spread, metric=metric, **own)


def times_exposure(fitted: Fitted, rates: Problem, totals: Problem) -> Fitted:
    """A model of `as_rates(totals)`, as one of the `totals`."""
    if totals.layout.exposure is None:
        return fitted
    graph, oof = fitted.graph.copy(), fitted.oof
    factor, shift = rates.spread / totals.spread, rates.centre / totals.spread
    rate = add_affine(graph, "rate", fitted.graph.outputs[0], factor, shift)
    exposure = graph.add("exposure", Take((ROWS,), (totals.layout.exposure,) * graph.widths[rate]))
    graph.outputs = (graph.add("amount", Product((rate, exposure))),)
    oof = oof and OutOfFold(oof.rows, (factor * oof.scores + shift) * _exposures(totals)[oof.rows])
    return replace(fitted, graph=graph, oof=oof)


def balanced(fitted: Fitted, problem: Problem, rows: Array) -> Fitted:
    """Under a log link, scaled so that the predictions for `rows` add up to their targets.

    Only a Poisson fit that has converged does so by itself.
    """
    sums = np.zeros((2, problem.objective.width))
    for chunk in problem.policy.chunks(len(rows)):
        own = rows[chunk]
        both = problem.targets[own], outputs_of(fitted.graph, problem, own).clip(0)
        sums += np.einsum("r,brk->bk", problem.weights[own], both)
    sums[:, ~sums.all(axis=0)] = 1
    factor = sums[0] / sums[1]
    graph, oof = fitted.graph.copy(), fitted.oof
    graph.outputs = (add_affine(graph, "balanced", fitted.graph.outputs[0], factor, 0),)
    if oof and problem.policy.times is None:  # in time, the scores are those of earlier models
        oof = OutOfFold(oof.rows, oof.scores * factor)
    return replace(fitted, graph=graph, oof=oof)
