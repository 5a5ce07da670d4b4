"""The whole fit: pose the problem, run the learner, and make a model of what it returns."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neurotab.engine.cpu.compiler import entry_point
from neurotab.errors import NeurotabWarning
from neurotab.learners.bagging import Bagging
from neurotab.learners.base import Asks, Fitted, Learner, Member, Scope, judged, require_learner
from neurotab.learners.fanout import Fanout
from neurotab.learners.net import Net
from neurotab.learners.posing import Data, Options, Posed, pose
from neurotab.learners.presets import PRESETS, preset
from neurotab.learners.problem import REGRESSION_LOSSES
from neurotab.learners.scoring import measure, measure_constant
from neurotab.learners.uncertainty import calibrated, with_noise
from neurotab.model.model import Model
from neurotab.network.nodes import Array
from neurotab.tables import leak_warnings
from neurotab.training.descent import require_choice, require_number

CURVE_POINTS = 64  # of each learning curve that the model's summary keeps
TRAINING_TIME = 0.93  # of a time limit: the rest is for combining, calibrating and scoring


@dataclass(frozen=True)
class Result:
    """A model, and what is known of its fit but stays out of its file."""

    model: Model
    members: list[Member]
    held_out: Array | None  # predictions for the table's rows, NaN where a row was never held out


def fit_model(
    learner: Learner | str,
    data: Data,
    options: Options,
    *,
    seed: int = 0,
    threads: int = 1,
    time_limit: float | None = None,
    on_progress: Callable[[float], None] = lambda done: None,
) -> Result:
    """`learner` may be the name of a preset. `on_progress` gets the share of the work done."""
    if isinstance(learner, str):
        require_choice("model", learner, PRESETS)
    nets = [] if isinstance(learner, str) else require_learner("model", learner).networks()
    if time_limit is not None:
        require_number("time_limit", time_limit, 1e-9)
    dtype = "float64" if nets and all(net.dtype == "float64" for net in nets) else "float32"
    began = time.time()
    posed = pose(data, _with_own_loss(options, nets), dtype, seed)
    if isinstance(learner, str):
        learner = preset(learner, posed.problem, len(posed.kept))

    began -= time.time()  # compiling is not counted
    for name in ("train", "predict"):
        entry_point(name, np.dtype(dtype))
    began += time.time()
    limit, expected = time_limit or math.inf, len(learner.networks())
    fanout = Fanout(
        threads,
        lambda done: on_progress(min(1, max(done / expected, (time.time() - began) / limit))),
    )
    scope = Scope(seed, deadline=began + TRAINING_TIME * limit, split_seed=seed)
    fitted = fanout.complete(_fit(learner, posed, scope))
    problem, outputs, graph = posed.problem, posed.outputs, fitted.graph
    if fitted.held and problem.task.kind == "regression":
        scope = replace(scope, deadline=began + limit)
        graph, residuals = fanout.complete(with_noise(fitted, problem, scope))
        outputs = replace(outputs, residuals=residuals)
    doubts = [message for member in fitted.members for message in member.history.warnings]
    if posed.encoding.named:
        doubts += leak_warnings(posed.encoding, data.table, posed.target, data.y)
    for message in dict.fromkeys(doubts):
        warnings.warn(message, NeurotabWarning, stacklevel=3)
    graph = graph.with_arrays({key: array.astype(dtype) for key, array in graph.arrays().items()})
    summary = _summary(fitted, posed) | {"seconds": time.time() - began}
    model = Model(posed.encoding, posed.target, graph, outputs, dtype, summary)
    return Result(model, fitted.members, _held_out(fitted, posed))


def _with_own_loss(options: Options, nets: list[Net]) -> Options:
    """If all the networks of a regression name one loss, the ensemble around them uses it too."""
    losses = {f"quantile:{net.quantile}" if net.loss == "quantile" else net.loss for net in nets}
    if options.task != "regression" or options.loss or len(losses) != 1:
        return options
    return replace(options, loss=losses.pop()) if nets[0].loss in REGRESSION_LOSSES else options


def _fit(learner: Learner, posed: Posed, scope: Scope) -> Asks[Fitted]:
    problem, rows, policy = posed.problem, np.arange(len(posed.kept)), posed.problem.policy
    forward, first = policy.times is not None, scope
    if forward:  # leave time to train again through the last row
        first = replace(scope, deadline=0.4 * scope.deadline + 0.6 * time.time())
    if policy.validation is None:
        fitted = yield from learner.fitting(problem, rows, None, first)
    else:
        fitted = yield from judged(learner, problem, rows, policy.validation, first)
    assert fitted is not None  # the first job always runs
    if fitted.held is None and (policy.given or forward):  # it trained on all rows: score copies
        copies = yield from Bagging(learner, combine="logits").fitting(problem, rows, None, scope)
        fitted = replace(fitted, held=copies.held if copies else None)
    elif forward:
        final = yield from fitted.refit(problem, rows, scope)
        fitted = replace(fitted, graph=(final or fitted).graph)
    # A lone network is left exactly as its arguments describe it.
    if fitted.held and problem.task.kind != "regression" and not isinstance(learner, Net):
        fitted = calibrated(fitted, problem)
    return replace(fitted, board=fitted.board or [fitted.entry("net", problem, 1)])


def _summary(fitted: Fitted, posed: Posed) -> dict[str, Any]:
    plain = replace(posed.problem, weights=posed.sample_weights)
    constant = plain.constant_scores(np.arange(len(posed.kept)))
    summary: dict[str, Any] = {
        "rows": len(posed.kept),
        "loss": posed.problem.task.loss,
        "quantile": posed.problem.task.quantile,
        "constant_scores": constant.tolist(),
        "cv_score": None,
        "baseline_score": None,
        "leaderboard": fitted.board,
        "members": [_outline(member) for member in fitted.members],
    }
    if held := fitted.held:
        judge = (posed.truth[held.rows], posed.sample_weights[held.rows])
        names = posed.target.names
        summary["cv_score"] = measure(posed.outputs, names, held.scores, *judge)
        summary["baseline_score"] = measure_constant(posed.outputs, names, constant, *judge)
    return summary


def _outline(member: Member) -> dict[str, Any]:
    history, stride = vars(member.history), len(member.history.epochs) // CURVE_POINTS + 1
    curves = {
        name: [round(value, 6) for value in history[name][::-stride][::-1]]
        for name in ("epochs", "training_loss", "validation_loss")
    }
    return {
        "path": member.path,
        "stopped": history["stopped"],
        "best_epoch": history["best_epoch"],
    } | curves


def _held_out(fitted: Fitted, posed: Posed) -> Array | None:
    if fitted.held is None or posed.problem.policy.validation is not None:
        return None
    outputs, scores = posed.outputs, fitted.held.scores.astype(np.float64)
    regression = outputs.kind == "regression"
    values = outputs.values(scores) if regression else outputs.probabilities(scores)
    result = np.full((posed.count, values.shape[1]), np.nan)
    result[posed.kept[fitted.held.rows]] = values
    return posed.target.decode(result) if regression else result
