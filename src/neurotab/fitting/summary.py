"""What is said of a fit: its summary, and its out-of-fold predictions."""

from dataclasses import replace

import numpy as np

from neurotab.data.prepare import Prepared
from neurotab.learners.base import Fitted, Member
from neurotab.model.metrics import Evaluation
from neurotab.model.summary import Outline, Summary
from neurotab.network.nodes import Array

CURVE_POINTS = 64  # of each learning curve


def summarise(fitted: Fitted, prepared: Prepared, seconds: float) -> Summary:
    problem = replace(prepared.problem, weights=prepared.sample_weights)
    constant = problem.constant_scores(prepared.training_rows())
    evaluation = Evaluation(problem.objective, prepared.outputs, prepared.target.names, constant)
    for chunk in problem.policy.chunks(len(fitted.oof.rows)) if fitted.oof else ():
        rows, scores = fitted.oof.rows[chunk], fitted.oof.scores[chunk]  # type: ignore[union-attr]
        evaluation.add(scores, prepared.truth[rows], problem.weights[rows])
    score, guess = evaluation.results() if fitted.oof else (None, None)
    board, members = tuple(fitted.board), tuple(map(_outline, fitted.members))
    used = any("derived/crosses/" in name for name in fitted.graph.nodes)
    crosses = tuple(dict.fromkeys(cross.columns for cross in problem.crosses if used))
    return Summary(
        len(prepared.kept), seconds, tuple(constant.tolist()), score, guess, board, members, crosses
    )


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
