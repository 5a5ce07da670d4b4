"""Makes a classifier as confident as its held-out rows say it may be."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from neurotab.data.problem import Problem
from neurotab.learners.base import Fitted, Fitting, OutOfFold
from neurotab.learners.jobs import Scope
from neurotab.network.nodes import Array, Sum

CALIBRATION_ROWS, CALIBRATION_VALUES = 30_000, 200_000
TEMPERATURE_PRIOR = 2.0  # a penalty on log(factor)², in rows' worth of loss


def calibrated(fitted: Fitted, problem: Problem) -> Fitted:
    """Multiply the logits by the factor that gives the held-out rows their lowest loss.

    It uses the weights of training and moves no boundary, so class weights stay in force.
    """
    assert fitted.oof is not None
    stride = (
        max(len(fitted.oof.rows) // CALIBRATION_ROWS, fitted.oof.scores.size // CALIBRATION_VALUES)
        + 1
    )
    rows, scores = fitted.oof.rows[::stride], fitted.oof.scores[::stride]

    def loss(power: float) -> float:
        penalty = TEMPERATURE_PRIOR * power**2 / len(rows)
        return problem.loss(rows, scores * float(np.exp(power))) + penalty

    factor = float(np.exp(minimize_scalar(loss, bounds=(-5, 2), options={"xatol": 0.005}).x))
    return _scaled(fitted, factor)


def _scaled(fitted: Fitted, factor: float) -> Fitted:
    def refit(problem: Problem, rows: Array, scope: Scope) -> Fitting:
        again = yield from fitted.refit(problem, rows, scope)
        return again and _scaled(again, factor)

    graph = fitted.graph.copy()
    graph.outputs = (graph.add("calibrated", Sum(fitted.graph.outputs, (factor,))),)
    validation = fitted.oof and OutOfFold(fitted.oof.rows, fitted.oof.scores * factor)
    return replace(fitted, graph=graph, oof=validation, refit=refit)


def comparable(fitted: Fitted, problem: Problem) -> Fitted:
    """A classifier is calibrated, or an overconfident one would be passed over."""
    return fitted if problem.objective.kind == "regression" else calibrated(fitted, problem)
