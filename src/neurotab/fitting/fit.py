"""The whole fit: open the source, prepare the problem, run the learner, and make a model."""

import math
import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace

from neurotab.checks import require_choice, require_number
from neurotab.data.prepare import prepare
from neurotab.data.problem import Problem
from neurotab.data.source import Source
from neurotab.engine.threads import thread_count
from neurotab.errors import NeurotabWarning
from neurotab.files import FilePath
from neurotab.fitting.diagnostics import checked_task, doubts
from neurotab.fitting.intervals import with_noise
from neurotab.fitting.settings import Settings
from neurotab.fitting.summary import oof_predictions, summarise
from neurotab.fitting.totals import as_rates, balanced, times_exposure
from neurotab.learners.bagging import Bagging
from neurotab.learners.base import Fitted, Learner, Member, require_learner, validated
from neurotab.learners.calibration import calibrated
from neurotab.learners.features.derived import without_repeats
from neurotab.learners.jobs import Asks, Scope
from neurotab.learners.net.net import Net
from neurotab.learners.presets import PRESETS, portfolio
from neurotab.learners.search.residuals import with_crosses
from neurotab.learners.stacking import Stacking
from neurotab.learners.trees.trees import Trees
from neurotab.model.background import background_of, sample_size
from neurotab.model.model import Model
from neurotab.network.nodes import Array
from neurotab.scheduling.checkpoint import Checkpoint, check_folder
from neurotab.scheduling.cluster import active_cluster
from neurotab.scheduling.scheduler import Scheduler
from neurotab.scheduling.worker import compile_for
from neurotab.tables import leak_warnings
from neurotab.tables.notes import Notify

TRAINING_TIME = 0.93  # of a time limit: the rest is for combining, calibrating and scoring
SEARCH_TIME = 0.15  # of that, the most for finding crosses


@dataclass(frozen=True)
class Result:
    """A model, and what is known of its fit but stays out of its file."""

    model: Model
    members: list[Member]
    oof_predictions: Array | None
    learner: Learner  # a preset, as it was sized for the table


def fit_model(
    source: Source,
    settings: Settings,
    *,
    n_jobs: int | None = 1,
    checkpoint: FilePath | None = None,
    memory: str | None = None,
    scratch: FilePath | None = None,
    notify: Notify = lambda notes: None,
    on_progress: Callable[[float], None] = lambda done: None,
) -> Result:
    """`n_jobs` counts the cores of any Dask cluster that joblib is set to. `notify` gets notes on
    the table, and `on_progress` the share of the work done.
    """
    learner, seed, limit = settings.model, settings.random_state, settings.time_limit or math.inf
    dtype, own_loss = _check(settings, checkpoint)
    cluster = active_cluster()
    threads = thread_count(n_jobs, cluster.cores() if cluster else None)
    local = 1 if cluster else threads
    with source.opened(settings, memory, scratch, notify) as (data, options):
        began, stored = time.time(), replace(settings, **vars(options)).stored()
        options = replace(options, task=checked_task(data, options, notify))
        if options.task == "regression":
            options = replace(options, loss=options.loss or own_loss)
        prepared = prepare(data, options, dtype, seed, notify, local)
    # Reading a file, compiling, and sending the table to a cluster are not counted.
    problem, spent = as_rates(prepared.problem), time.time() - began if data.in_memory else 0
    rows = prepared.training_rows()
    kept = checkpoint and Checkpoint(checkpoint, prepared, learner, seed, settings.time_limit)
    given = [] if isinstance(learner, str) else learner.networks()
    crosses = not given or any(getattr(each, "crosses", False) for each in given)
    compile_for(dtype, trees=crosses or any(isinstance(each, Trees) for each in given))
    with cluster.holding(problem.store) if cluster else nullcontext():
        began, expected = time.time() - spent, math.inf

        def report(done: float) -> None:
            on_progress(min(1, max(done / expected, (time.time() - began) / limit)))

        scheduler = Scheduler(threads, report, cluster, kept or None)
        scope = Scope(seed, deadline=began + TRAINING_TIME * limit, split_seed=seed, cores=threads)
        if crosses:
            spare = SEARCH_TIME * (scope.deadline - time.time())
            search = replace(scope.child("crosses"), deadline=time.time() + spare)
            problem = scheduler.complete(with_crosses(problem, rows, search, local))
        if isinstance(learner, str):
            learner = portfolio(PRESETS[learner], problem, rows)
        expected = len(learner.networks())
        fitted = scheduler.complete(_fit(learner, problem, rows, scope))
        fitted = times_exposure(fitted, problem, prepared.problem)
        # A generalised linear model is left at its maximum of the likelihood.
        if problem.objective.link == "log" and not (
            isinstance(learner, Net) and not learner.hidden
        ):
            fitted = balanced(fitted, prepared.problem, rows)
        outputs, graph = prepared.outputs, fitted.graph
        if fitted.oof and outputs.kind == "regression":
            scope = replace(scope, deadline=began + limit)
            graph, outputs = scheduler.complete(with_noise(fitted, prepared, scope))

    encoding, target = prepared.encoding, prepared.target
    troubles = [message for member in fitted.members for message in member.history.warnings]
    some = problem.store.sample(rows, sample_size(problem.layout))
    sample = problem.store.matrix[some]
    if encoding.named:
        troubles += leak_warnings(encoding, sample, target, prepared.truth[some])
    for message in dict.fromkeys(troubles):
        warnings.warn(message, NeurotabWarning, stacklevel=3)
    graph = without_repeats(graph, dtype)
    summary = summarise(fitted, prepared, problem, time.time() - began)
    parts = encoding, target, graph, outputs, str(problem.objective), dtype, summary
    model = Model(*parts, stored | source.stored(), background_of(sample, problem.layout))
    notify(doubts(model, data, options))
    oof = oof_predictions(fitted, prepared) if data.in_memory else None
    return Result(model, fitted.members, oof, learner)


def _check(settings: Settings, checkpoint: FilePath | None) -> tuple[str, str | None]:
    """Refuses bad settings before any long work. Returns the precision and the learner's loss."""
    settings.stored()
    if settings.time_limit is not None:
        require_number("time_limit", settings.time_limit, 1e-9)
    if checkpoint is not None:
        check_folder(checkpoint)
    if isinstance(settings.model, str):
        require_choice("model", settings.model, PRESETS)
        return "float32", None
    nets = require_learner("model", settings.model).networks()
    double = all(getattr(net, "dtype", None) == "float64" for net in nets)
    return "float64" if double else "float32", settings.model.own_loss()


def _fit(learner: Learner, problem: Problem, rows: Array, scope: Scope) -> Asks[Fitted]:
    policy = problem.policy
    forward, first = policy.times is not None, scope
    if forward:  # leave time to train again through the last row
        first = replace(scope, deadline=0.4 * scope.deadline + 0.6 * time.time())
    if policy.validation is None:
        fitted = yield from learner.fitting(problem, rows, None, first)
    else:
        fitted = yield from validated(learner, problem, rows, policy.validation, first)
    assert fitted is not None  # the first job always runs
    if forward and fitted.oof:
        final = yield from fitted.refit(problem, rows, scope)
        fitted = replace(fitted, graph=(final or fitted).graph)
    # A learner that held out no rows, or only one of the user's splits, is scored through copies.
    partly = len(policy.given) > 1 and not isinstance(learner, Bagging | Stacking)
    if partly or (fitted.oof is None and (policy.given or forward)):
        copies = yield from Bagging(learner, combine="logits").fitting(problem, rows, None, scope)
        fitted = replace(fitted, oof=copies.oof if copies else fitted.oof)
    # A lone network is left exactly as its arguments describe it.
    if fitted.oof and problem.objective.kind != "regression" and not isinstance(learner, Net):
        fitted = calibrated(fitted, problem)
    return replace(fitted, board=fitted.board or [fitted.entry("net", problem, 1)])
