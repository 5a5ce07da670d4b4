"""What is said of a fit: its summary, and its out-of-fold predictions."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from neurotab.data.prepare import Prepared
from neurotab.data.problem import Problem
from neurotab.learners.base import Fitted, Member, OutOfFold
from neurotab.model.metrics import Evaluation, Metrics
from neurotab.model.summary import Outline, Period, Summary
from neurotab.model.thresholds import Curve
from neurotab.network.nodes import Array
from neurotab.tables.frames.cells import Moments, as_text

CURVE_POINTS = 64  # of each learning curve
CURVE_ROWS = 1_000_000  # for the curve of thresholds
USUAL_PERIODS = 5  # as a bag has folds


def summarise(fitted: Fitted, prepared: Prepared, searched: Problem, seconds: float) -> Summary:
    """`searched` is the problem with its crosses and formulas."""
    problem, oof = replace(prepared.problem, weights=prepared.sample_weights), fitted.oof
    rows = prepared.training_rows()
    constant = problem.objective.scores(problem.constant_nets(rows))
    score, guess = _scores(oof, prepared, constant) if oof else (None, None)
    return structs.replace(
        trained_summary(fitted, searched, seconds),
        rows=len(rows),
        constant_scores=tuple(constant.tolist()),
        cv_score=score,
        baseline_score=guess,
        periods=tuple(_periods(oof, prepared)) if oof and problem.policy.times is not None else (),
        curve=_curve(oof, prepared) if oof and prepared.target.kind == "binary" else None,
    )


def trained_summary(fitted: Fitted, searched: Problem, seconds: float) -> Summary:
    """The part that tells what was trained."""
    used = any(re.search("derived/(crosses|formulas)/", name) for name in fitted.graph.nodes)
    return Summary(
        seconds=seconds,
        leaderboard=tuple(fitted.board),
        members=tuple(map(_outline, fitted.members)),
        crosses=tuple(dict.fromkeys(cross.columns for cross in searched.crosses if used)),
        formulas=tuple(formula.name(searched.layout) for formula in searched.formulas if used),
    )


def _scores(
    oof: OutOfFold, prepared: Prepared, constant: Any = ()
) -> tuple[Metrics, Metrics | None]:
    problem = prepared.problem
    evaluation = Evaluation(problem.objective, prepared.outputs, prepared.target.names, constant)
    for chunk in problem.policy.chunks(len(oof.rows)):
        rows = oof.rows[chunk]
        evaluation.add(oof.scores[chunk], prepared.truth[rows], prepared.sample_weights[rows])
    return evaluation.results()


def _periods(oof: OutOfFold, prepared: Prepared) -> Iterator[Period]:
    policy = prepared.problem.policy
    assert policy.times is not None
    for _, later in policy.folds(prepared.training_rows(), USUAL_PERIODS, 0):
        if not (own := np.isin(oof.rows, later)).any():
            continue
        times = policy.times[oof.rows[own]]
        ends = np.array([times.min(), times.max()])
        text = as_text(Moments("date", ends) if policy.dated else ends)
        first, last = (text.labels[index] for index in text.index)
        score = _scores(OutOfFold(oof.rows[own], oof.scores[own]), prepared)[0]
        yield Period(first=first, last=last, rows=int(own.sum()), score=score)


def _curve(oof: OutOfFold, prepared: Prepared) -> Curve | None:
    stride = len(oof.rows) // CURVE_ROWS + 1
    rows = oof.rows[::stride]
    return Curve.of(oof.scores[::stride, 0], prepared.truth[rows, 0], prepared.sample_weights[rows])


def _outline(member: Member) -> Outline:
    history, stride = member.history, len(member.history.epochs) // CURVE_POINTS + 1
    epochs, training, validation = (
        [round(value, 6) for value in curve[::-stride][::-1]]
        for curve in (history.epochs, history.training_loss, history.validation_loss)
    )
    return Outline(member.path, history.stopped, history.best_epoch, epochs, training, validation)  # type: ignore[arg-type]


def oof_predictions(fitted: Fitted, prepared: Prepared) -> Array | None:
    """For the table's rows, with NaN where a row was never held out."""
    policy = prepared.problem.policy
    if fitted.oof is None or policy.validation is not None or policy.scored_share < 1:
        return None
    values = prepared.outputs.answers(fitted.oof.scores.astype(np.float64))
    result = np.full((prepared.count, values.shape[1]), np.nan)
    result[prepared.kept[fitted.oof.rows]] = values
    return prepared.target.decode(result) if prepared.target.kind == "regression" else result
