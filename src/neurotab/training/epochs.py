"""Fits a network by first-order descent: the schedule, early stopping, the clock and divergence."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from neurotab.engine.matrices import Matrix
from neurotab.engine.runner import Runner
from neurotab.errors import NeurotabError
from neurotab.network.nodes import Array
from neurotab.network.updates import Rule
from neurotab.storage.store import RowStore
from neurotab.training.batches import Batches
from neurotab.training.descent import SCHEDULES, Descent
from neurotab.training.stopping import EarlyStopping
from neurotab.training.trainer import History, Trainer, mean_loss, steps_per_call
from neurotab.training.validation import CalibratedLoss
from neurotab.training.watch import Watch

FEWEST_CHECKS, MOST_CHECKS = 8, 32  # of the validation loss; between these, one for each epoch
MOST_RECORDS = 200  # of the training loss, where there is no validation
SAMPLE_ROWS = 512  # on which the starting loss is taken
BLOW_UP = 1e3  # a loss this many times the starting one has diverged
RETRIES = 40
COOLING = 0.7  # steps in which the step size falls to 0 after overfitting, for each up to the best


@dataclass(frozen=True)
class TrainingData:
    """The data of a fit, and the numbers of the rows to train and to validate on."""

    store: RowStore
    side: Array
    training: Array
    validation: Array | None = None
    crossed: Array | None = None  # for `CalibratedLoss` to fill, if it is used

    @property
    def inputs(self) -> Matrix:
        return self.store.matrix


def descend(
    trainer: Trainer, rows: TrainingData, descent: Descent, seed: int, watch: Watch
) -> History:
    """Train, and leave the best weights in `trainer`. A diverging fit starts again, more gently."""
    start = trainer.state.copy()
    for retries in range(RETRIES):
        history = _attempt(trainer, rows, descent, 0.1**retries, seed, watch)
        if history is not None:
            if retries:
                history.warnings.append(
                    f"Training diverged, so the step size was divided by {10**retries:,}."
                )
            return history
        trainer.state[:] = start
    raise NeurotabError("Training diverges at every step size: scale the inputs and the targets.")


def _validation_loss(
    trainer: Trainer, scorer: Runner, rows: TrainingData, descent: Descent
) -> Callable[[], float]:
    held = rows.training[:0] if rows.validation is None else rows.validation
    losses = [term.loss for term in trainer.terms]
    if descent.stop_on == "calibrated_loss" and losses == ["cross_entropy"]:
        return CalibratedLoss(trainer, rows.inputs, rows.side, held, rows.crossed)
    return partial(mean_loss, scorer, rows.side, held)


def _overfits(history: History, descent: Descent) -> bool:
    """Whether the validation loss has long been above its lowest, while the training loss fell.

    Without noise, large steps alone make the validation loss wander, and it stays the lower one.
    """
    if not history.validation_loss or not history.best_epoch:
        return False
    best, last = history.epochs.index(history.best_epoch), len(history.epochs) - 1
    if last - best < max(descent.cool_after or 0, best / 2):
        return False
    ceiling = min(history.training_loss[best + 1], max(history.validation_loss[best:]))
    return history.training_loss[last] < ceiling


def _attempt(
    trainer: Trainer, rows: TrainingData, descent: Descent, caution: float, seed: int, watch: Watch
) -> History | None:
    random = np.random.default_rng(seed) if descent.shuffle else None
    batches = Batches(rows.training, descent.batch_size, random, rows.store)
    data = rows.inputs, rows.side, watch.threads
    runner = trainer.runner(Rule[descent.optimizer], *data, descent.mixes(batches.size))
    scorer = trainer.runner(None, *data)
    planned = total = max(
        math.ceil(descent.epochs * batches.per_epoch - 1e-9), descent.min_steps, 1
    )
    most = MOST_RECORDS if rows.validation is None else MOST_CHECKS
    call = steps_per_call(runner, batches.size)
    sample = rows.store.nearby(rows.training, SAMPLE_ROWS)
    sample = sample[:: max(1, len(sample) // SAMPLE_ROWS)]
    ceiling = BLOW_UP * (abs(mean_loss(scorer, rows.side, sample)) + 1)
    validation_loss = _validation_loss(trainer, scorer, rows, descent)

    history = History(stopped="all epochs were run")
    kept = None if rows.validation is None else trainer.weights
    stopping = EarlyStopping(descent.patience, descent.tol, kept)
    done = checked = seen = cooling = 0
    summed, began = 0.0, time.perf_counter()
    while done < total:
        if not cooling:
            interval = math.ceil(min(max(batches.per_epoch, total / most), total / FEWEST_CHECKS))
        count = max(1, min(call, checked + interval - done, total - done))
        if math.isfinite(watch.deadline):
            count = min(count, done + 1)  # short calls until the speed is known
        order, bounds = batches.take(count)
        steps = np.arange(done, done + count)
        shares = 0.5 + 0.5 * (steps - cooling) / (total - cooling) if cooling else steps / total
        factors = SCHEDULES[descent.schedule](shares)
        ticks = descent.ticks(bounds, done, caution * factors, seed)
        ticks["dropout"] = np.where(shares > 0.5, factors, 1)  # it fades with the step size
        summed += runner.train(order, ticks)[0].sum()
        done, seen = done + count, seen + len(order)
        watch.report(done / total)
        # Short of time, the whole schedule is squeezed, so that it still ends on small steps.
        affordable = watch.seconds_left() * done / (time.perf_counter() - began)
        total = int(min(planned, done + max(0, affordable)))
        if done < min(total, checked + interval):
            continue

        loss = summed / seen
        if not (loss < ceiling and np.isfinite(trainer.weights).all()):
            return None
        history.epochs.append(done / batches.per_epoch)
        history.training_loss.append(float(loss))
        checked, summed, seen = done, 0.0, 0
        if rows.validation is not None:
            loss = validation_loss()
            history.validation_loss.append(loss)
        if stopping.check(loss):
            history.loss, history.best_epoch = loss, history.epochs[-1]
        if descent.cool_after and not cooling and 2 * done < total and _overfits(history, descent):
            stopping.restore()
            history.stopped = "it overfitted, so the step size was lowered early"
            best = history.best_epoch * batches.per_epoch
            cooling, planned = done, done + math.ceil(max(COOLING * best, 2 * interval))
            total = planned = min(planned, total)
        if stopping.levelled:
            kind = "training" if rows.validation is None else "validation"
            history.stopped = f"the {kind} loss stopped improving"
            break
    if total < planned:
        history.stopped = "the time limit was reached"
    if history.best_epoch and rows.validation is not None:  # else no such loss was finite
        stopping.restore()
        return history
    history.best_epoch = history.epochs[-1]
    history.loss = mean_loss(scorer, rows.side, rows.store.sample(rows.training, 50_000))
    return history if history.loss < ceiling else None
