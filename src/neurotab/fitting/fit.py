"""The whole fit: prepare the problem, run the learner, and make a model of what it returns."""

import math
import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neurotab.checks import require_choice, require_number
from neurotab.data.prepare import Dataset, Options, Prepared, prepare
from neurotab.data.problem import REGRESSION_LOSSES
from neurotab.engine.threads import thread_count
from neurotab.errors import NeurotabWarning
from neurotab.files import FilePath
from neurotab.fitting.intervals import with_noise
from neurotab.learners.bagging import Bagging
from neurotab.learners.base import Asks, Fitted, Learner, Member, Scope, judged, require_learner
from neurotab.learners.calibration import calibrated
from neurotab.learners.net.net import Net
from neurotab.learners.presets import PRESETS, preset
from neurotab.learners.stacking import Stacking
from neurotab.model.model import Model
from neurotab.model.running_metrics import Comparison
from neurotab.network.nodes import Array
from neurotab.scheduling.checkpoint import Checkpoint
from neurotab.scheduling.cluster import active_cluster
from neurotab.scheduling.scheduler import Scheduler
from neurotab.scheduling.worker import compile_for
from neurotab.tables import leak_warnings, take_rows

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
    data: Dataset,
    options: Options,
    *,
    seed: int = 0,
    threads: int | None = 1,
    time_limit: float | None = None,
    checkpoint: FilePath | None = None,
    on_progress: Callable[[float], None] = lambda done: None,
) -> Result:
    """`learner` may be the name of a preset. `on_progress` gets the share of the work done.

    `threads` is as `n_jobs`, and counts the cores of any Dask cluster that joblib is set to.
    """
    cluster = active_cluster()
    threads = thread_count(threads, cluster.cores() if cluster else None)
    if isinstance(learner, str):
        require_choice("model", learner, PRESETS)
    nets = [] if isinstance(learner, str) else require_learner("model", learner).networks()
    if time_limit is not None:
        require_number("time_limit", time_limit, 1e-9)
    dtype = "float64" if nets and all(net.dtype == "float64" for net in nets) else "float32"
    began = time.time()
    prepared = prepare(data, _with_own_loss(options, nets), dtype, seed)
    if isinstance(learner, str):
        learner = preset(learner, prepared.problem, len(prepared.kept))

    # Reading a file, compiling, and sending the table to a cluster are not counted.
    spent = 0 if data.chunks else time.time() - began
    kept = (
        None if checkpoint is None else Checkpoint(checkpoint, prepared, learner, seed, time_limit)
    )
    compile_for(dtype)
    limit, expected = time_limit or math.inf, len(learner.networks())
    with cluster.holding(prepared.problem.rows) if cluster else nullcontext():
        began = time.time() - spent

        def report(done: float) -> None:
            on_progress(min(1, max(done / expected, (time.time() - began) / limit)))

        scheduler = Scheduler(threads, report, cluster, kept)
        scope = Scope(seed, deadline=began + TRAINING_TIME * limit, split_seed=seed)
        fitted = scheduler.complete(_fit(learner, prepared, scope))
        problem, outputs, graph = prepared.problem, prepared.outputs, fitted.graph
        if fitted.held and problem.task.kind == "regression":
            scope = replace(scope, deadline=began + limit)
            graph, residuals = scheduler.complete(with_noise(fitted, problem, scope))
            outputs = replace(outputs, residuals=residuals)
    doubts = [message for member in fitted.members for message in member.history.warnings]
    if chunks := data.chunks:
        y = take_rows(data.y, chunks.sample_rows)
        doubts += leak_warnings(prepared.encoding, chunks.sample, prepared.target, y)
    elif prepared.encoding.named:
        doubts += leak_warnings(prepared.encoding, data.table, prepared.target, data.y)
    for message in dict.fromkeys(doubts):
        warnings.warn(message, NeurotabWarning, stacklevel=3)
    graph = graph.with_arrays({key: array.astype(dtype) for key, array in graph.arrays().items()})
    summary = _summary(fitted, prepared) | {"seconds": time.time() - began}
    model = Model(prepared.encoding, prepared.target, graph, outputs, dtype, summary)
    return Result(model, fitted.members, None if data.chunks else _held_out(fitted, prepared))


def _with_own_loss(options: Options, nets: list[Net]) -> Options:
    """If all the networks of a regression name one loss, the ensemble around them uses it too."""
    losses = {f"quantile:{net.quantile}" if net.loss == "quantile" else net.loss for net in nets}
    if options.task != "regression" or options.loss or len(losses) != 1:
        return options
    return replace(options, loss=losses.pop()) if nets[0].loss in REGRESSION_LOSSES else options


def _fit(learner: Learner, prepared: Prepared, scope: Scope) -> Asks[Fitted]:
    problem, rows, policy = prepared.problem, prepared.training_rows(), prepared.problem.policy
    forward, first = policy.times is not None, scope
    if forward:  # leave time to train again through the last row
        first = replace(scope, deadline=0.4 * scope.deadline + 0.6 * time.time())
    if policy.validation is None:
        fitted = yield from learner.fitting(problem, rows, None, first)
    else:
        fitted = yield from judged(learner, problem, rows, policy.validation, first)
    assert fitted is not None  # the first job always runs
    if forward and fitted.held:
        final = yield from fitted.refit(problem, rows, scope)
        fitted = replace(fitted, graph=(final or fitted).graph)
    # A learner that held out no rows, or only one of the user's splits, is scored through copies.
    partly = len(policy.given) > 1 and not isinstance(learner, Bagging | Stacking)
    if partly or (fitted.held is None and (policy.given or forward)):
        copies = yield from Bagging(learner, combine="logits").fitting(problem, rows, None, scope)
        fitted = replace(fitted, held=copies.held if copies else fitted.held)
    # A lone network is left exactly as its arguments describe it.
    if fitted.held and problem.task.kind != "regression" and not isinstance(learner, Net):
        fitted = calibrated(fitted, problem)
    return replace(fitted, board=fitted.board or [fitted.entry("net", problem, 1)])


def _summary(fitted: Fitted, prepared: Prepared) -> dict[str, Any]:
    plain = replace(prepared.problem, weights=prepared.sample_weights)
    constant = plain.constant_scores(prepared.training_rows())
    summary: dict[str, Any] = {
        "rows": len(prepared.kept),
        "loss": prepared.problem.task.loss,
        "quantile": prepared.problem.task.quantile,
        "constant_scores": constant.tolist(),
        "cv_score": None,
        "baseline_score": None,
        "leaderboard": fitted.board,
        "members": [_outline(member) for member in fitted.members],
    }
    if held := fitted.held:
        tally = Comparison(prepared.outputs, prepared.target.names, constant)
        for part in prepared.problem.policy.stretches(len(held.rows)):
            rows = held.rows[part]
            tally.add(held.scores[part], prepared.truth[rows], prepared.sample_weights[rows])
        summary["cv_score"], summary["baseline_score"] = tally.results()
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


def _held_out(fitted: Fitted, prepared: Prepared) -> Array | None:
    if fitted.held is None or prepared.problem.policy.validation is not None:
        return None
    outputs, scores = prepared.outputs, fitted.held.scores.astype(np.float64)
    regression = outputs.kind == "regression"
    values = outputs.values(scores) if regression else outputs.probabilities(scores)
    result = np.full((prepared.count, values.shape[1]), np.nan)
    result[prepared.kept[fitted.held.rows]] = values
    return prepared.target.decode(result) if regression else result
