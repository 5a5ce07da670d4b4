"""Training by the rules of scikit-learn's MLP: its batches, its schedules and its records."""

import itertools
import math
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from operator import attrgetter
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from neurotab.engine.runner import Runner
from neurotab.errors import NeurotabWarning
from neurotab.estimators.mlp.parameters import batch_rows
from neurotab.estimators.mlp.shuffling import shuffles
from neurotab.network.nodes import Array
from neurotab.network.updates import Rule
from neurotab.training.descent import Descent
from neurotab.training.epochs import TrainingData
from neurotab.training.lbfgs import run_lbfgs
from neurotab.training.stopping import EarlyStopping
from neurotab.training.trainer import steps_per_call

SLOWDOWN = 5  # an adaptive step size is divided by this on each plateau,
SMALLEST_RATE = 1e-6  # until it is this small
# The attributes in which progress carries over from one call to the next.
RECORDS = (
    *("loss_curve_", "best_loss_", "validation_scores_", "best_validation_score_"),
    *("_no_improvement_count", "_stepper"),
)
_step_settings = attrgetter(
    *("solver", "learning_rate_init", "learning_rate", "power_t"),
    *("momentum", "nesterovs_momentum", "beta_1", "beta_2", "epsilon", "mixed_precision"),
)

Call = tuple[Array, Array, Array]  # a view of the order of rows, and its batches' bounds and sizes


class Stepper:
    """The settings of the update rule, and how far its schedule has come."""

    def __init__(self, mlp: Any) -> None:
        self.descent = Descent(
            optimizer=mlp.solver,
            learning_rate=1.0,  # `rate` multiplies it
            momentum=mlp.momentum,
            nesterov=mlp.nesterovs_momentum,
            betas=(float(mlp.beta_1), float(mlp.beta_2)),
            epsilon=mlp.epsilon,
            reduction="sum",
            mixed_precision=mlp.mixed_precision,
        )
        self.schedule = mlp.learning_rate if mlp.solver == "sgd" else "constant"
        self.rate = self.first_rate = float(mlp.learning_rate_init)
        self.power, self.steps, self.settings = float(mlp.power_t), 0, _step_settings(mlp)

    def resume(self, earlier: "Stepper", rows_seen: int) -> None:
        """Go on where the same rule, under other settings, left off."""
        self.steps = earlier.steps
        if (self.first_rate, self.schedule) == (earlier.first_rate, earlier.schedule):
            self.rate = earlier.rate
        self.end_epoch(rows_seen)

    def end_epoch(self, rows_seen: int) -> None:
        if self.schedule == "invscaling":
            self.rate = self.first_rate / (rows_seen + 1) ** self.power

    def slow_down(self) -> bool:
        """Answer a plateau with smaller steps, if the schedule has any left."""
        if self.schedule != "adaptive" or self.rate <= SMALLEST_RATE:
            return False
        self.rate /= SLOWDOWN
        return True


def converge(mlp: Any, rows: TrainingData, threads: int) -> None:
    """L-BFGS, until SciPy's own rules say stop."""
    scale, numbers = 1 / float(rows.side[:, -1].sum(dtype=np.float64)), itertools.count(1)
    settings = {"l2": mlp.alpha * scale, "epochs": mlp.max_iter, "tol": mlp.tol}
    descent = Descent(optimizer="lbfgs", reduction="sum", loss_factor=scale, **settings)

    def say(loss: float) -> None:
        print(f"Iteration {next(numbers)}: loss {loss:.8f}")

    trainer, report = mlp._layers.trainer, say if mlp.verbose else None
    result = run_lbfgs(trainer, rows, descent, threads, report, _share(mlp), maxfun=mlp.max_fun)
    mlp.loss_, mlp.n_iter_ = float(result.fun), int(result.nit)
    if result.status:
        advice = "scale the data, or raise max_iter or max_fun"
        note = f"L-BFGS stopped before converging ({result.message.strip(': ')}): {advice}."
        warnings.warn(note, ConvergenceWarning, stacklevel=4)


def descend(
    mlp: Any,
    rows: TrainingData,
    weights: Array | None,
    score: Callable[[], float] | None,
    threads: int,
    random: np.random.RandomState,
    partial: bool,
) -> None:
    """SGD or Adam, in whole epochs. With a validation `score`, the best weights are kept."""
    trainer, records = mlp._layers.trainer, vars(mlp)
    stepper, order = _stepper(mlp, partial), rows.training.copy()
    descent, batch = stepper.descent, batch_rows(mlp.batch_size, len(order))
    data = rows.inputs, rows.side, threads
    runner = trainer.runner(Rule[descent.optimizer], *data, descent.mixes(batch))
    calls = _calls(runner, order, batch)
    # Progress is read from the public attributes, so that resetting one takes effect.
    losses, scores = records.get("loss_curve_") or [], records.get("validation_scores_") or []
    earlier, sign = len(losses), -1 if score else 1  # a higher score is a lower loss
    best = records.get("best_validation_score_" if score else "best_loss_")
    stopping = EarlyStopping(
        mlp.n_iter_no_change + 1,
        mlp.tol,
        trainer.weights if score else None,
        inclusive=True,
        best=math.inf if best is None else sign * best,
        stale=records.get("_no_improvement_count", 0),
    )
    stack = ExitStack()
    try:
        shuffle = stack.enter_context(shuffles(random, order))
        for epoch in range(1, 2 if partial else mlp.max_iter + 1):
            if mlp.shuffle:
                shuffle()
            losses.append(_epoch(mlp, runner, calls, weights) / len(order))
            mlp.t_ += len(order)
            stepper.end_epoch(mlp.t_)
            if score:
                scores.append(score())
            stopping.check(-scores[-1] if score else losses[-1])
            if stopping.levelled and stepper.slow_down():
                stopping.stale = 0
            if mlp.verbose:
                line = f"Iteration {epoch}: loss {losses[-1]:.8f}"
                line += f", validation score {scores[-1]:.6f}" if score else ""
                line += f", step size {stepper.rate:.3g}" if stepper.schedule != "constant" else ""
                print(line + stopping.levelled * f". Stopping: gains stay below tol={mlp.tol:g}.")
            if stopping.levelled:
                break
        if not (partial or stopping.levelled):
            note = f"Training had not levelled off after max_iter={mlp.max_iter} epochs."
            warnings.warn(note, ConvergenceWarning, stacklevel=4)
    except KeyboardInterrupt:
        note = "Training was interrupted, and the weights reached so far are kept."
        warnings.warn(note, NeurotabWarning, stacklevel=4)
    finally:
        stack.close()
        if score and np.isfinite(trainer.weights).all():  # earlier weights would hide divergence
            stopping.restore()
        mlp.loss_curve_, mlp.best_loss_ = losses, None if score else stopping.best
        mlp.validation_scores_ = scores if score else None
        mlp.best_validation_score_ = -stopping.best if score else None
        mlp.n_iter_, mlp.loss_ = len(losses) - earlier, (losses or [np.nan])[-1]
        mlp._no_improvement_count = stopping.stale


def _stepper(mlp: Any, partial: bool) -> Stepper:
    """`partial_fit` keeps the optimiser's memory, and obeys any setting changed meanwhile."""
    earlier: Stepper | None = vars(mlp).get("_stepper")
    if partial and earlier and earlier.settings == _step_settings(mlp):
        return earlier
    stepper = mlp._stepper = Stepper(mlp)
    if partial and earlier and earlier.descent.optimizer == mlp.solver:
        stepper.resume(earlier, mlp.t_)
    elif earlier:
        mlp._layers.trainer.state[1:] = 0
    return stepper


def _calls(runner: Runner, order: Array, batch: int) -> list[Call]:
    calls, span = [], steps_per_call(runner, batch) * batch
    for first in range(0, len(order), span):
        chosen = order[first : first + span]
        bounds = np.minimum(np.arange(0, len(chosen) + batch, batch), len(chosen))
        calls.append((chosen, bounds, np.subtract(bounds[1:], bounds[:-1], dtype=float)))
    return calls


def _epoch(mlp: Any, runner: Runner, calls: list[Call], weights: Array | None) -> float:
    """The sum over rows of their batch's objective, (Σ weight·loss + ½·alpha·Σw²) / Σ weight."""
    stepper, summed = mlp._stepper, 0.0
    for chosen, bounds, sizes in calls:
        if weights is None:
            scales = 1 / sizes
        else:  # a batch that weighs nothing has no gradient
            totals = np.add.reduceat(weights[chosen], bounds[:-1], dtype=np.float64)
            scales = np.divide(1, totals, out=np.zeros(len(totals)), where=totals != 0)
        ticks = stepper.descent.ticks(bounds, stepper.steps, stepper.rate, 0)
        ticks["scale"], ticks["l2"] = scales, mlp.alpha * scales
        stepper.steps += len(ticks)
        losses, penalties = runner.train(chosen, ticks)
        summed += float(np.add.reduce((_share(mlp) * scales * losses + penalties) * sizes))
    return summed


def _share(mlp: Any) -> float:
    """scikit-learn reports the mean of the outputs' squared errors, and descends their sum."""
    return 1 / int(mlp.n_outputs_) if mlp.out_activation_ == "identity" else 1.0
