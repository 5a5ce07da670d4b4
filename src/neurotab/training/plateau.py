"""Descent in whole epochs until progress levels off, by the rules of scikit-learn's MLP."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from neurotab.engine.runner import Runner
from neurotab.engine.steps import TICK
from neurotab.network.nodes import Array
from neurotab.network.updates import Rule, adam_correction
from neurotab.training.epochs import TrainingData
from neurotab.training.trainer import Trainer, steps_per_call

SLOWDOWN = 5  # an adaptive step size is divided by this on each plateau,
SMALLEST_RATE = 1e-6  # until it is this small


@dataclass(kw_only=True)
class Stepper:
    """An update rule, its settings, and how far its schedule has come."""

    rule: Rule
    schedule: str  # "constant", "invscaling" or "adaptive"
    first_rate: float
    power: float
    constants: dict[str, float]  # the fields of a tick that never change
    rate: float = field(init=False)
    steps: int = 0

    def __post_init__(self) -> None:
        self.rate = self.first_rate

    def blank_ticks(self, count: int) -> Array:
        tick = np.array([tuple(self.constants.get(name, 0) for name in TICK.names or ())], TICK)
        return tick.repeat(count)

    def set_rates(self, ticks: Array) -> None:
        """Give `ticks` the step sizes of the next steps."""
        ticks["rate"] = self.rate
        if self.rule == Rule.adam:
            steps = np.arange(self.steps + 1.0, self.steps + 1 + len(ticks))
            betas = self.constants["beta1"], self.constants["beta2"]
            ticks["adam_rate"] = self.rate * adam_correction(steps, *betas)
        self.steps += len(ticks)

    def end_epoch(self, rows_seen: int) -> None:
        if self.schedule == "invscaling":
            self.rate = self.first_rate / (rows_seen + 1) ** self.power

    def slow_down(self) -> bool:
        """Answer a plateau with smaller steps, if the schedule has any left."""
        if self.schedule != "adaptive" or self.rate <= SMALLEST_RATE:
            return False
        self.rate /= SLOWDOWN
        return True


@dataclass
class Progress:
    """What the epochs so far have reached. It carries over from one call to the next."""

    losses: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)  # on the validation rows
    best_loss: float = math.inf
    best_score: float = -math.inf
    rows_seen: int = 0
    stale: int = 0  # epochs in a row that gained less than the tolerance

    def judge_loss(self, tol: float) -> None:
        loss = self.losses[-1]
        self.stale = self.stale + 1 if loss > self.best_loss - tol else 0
        self.best_loss = min(self.best_loss, loss)

    def judge_score(self, score: float, tol: float) -> bool:
        """Whether `score` is the best so far."""
        self.scores.append(score)
        self.stale = self.stale + 1 if score < self.best_score + tol else 0
        best = score > self.best_score
        self.best_score = max(self.best_score, score)
        return best


@dataclass(frozen=True, kw_only=True)
class Course:
    """One call's epochs. A batch descends (Σ weight·loss + ½·alpha·Σw²) / Σ weight."""

    epochs: int
    batch_size: int
    alpha: float
    row_weights: Array | None
    loss_share: float  # multiplies the losses that are recorded, and not their gradient
    tol: float
    patience: float  # stale epochs that are put up with
    shuffle: Callable[[Array], None] | None  # in place
    score: Callable[[], float] | None  # of the present weights; higher is better
    threads: int
    say: Callable[[str], None] | None


def descend_to_plateau(
    trainer: Trainer, rows: TrainingData, course: Course, stepper: Stepper, progress: Progress
) -> str:
    """Train, and return why it stopped: "plateau", "epochs" or "interrupt".

    With a validation score, the weights left in `trainer` are those that scored best.
    """
    runner = trainer.runner(stepper.rule, rows.inputs, rows.side, course.threads)
    order, batches = rows.training.copy(), -(-len(rows.training) // course.batch_size)
    ticks = stepper.blank_ticks(min(batches, steps_per_call(runner, course.batch_size)))
    best = trainer.weights.copy() if course.score else None
    try:
        for epoch in range(1, course.epochs + 1):
            if course.shuffle:
                course.shuffle(order)
            progress.losses.append(_run_epoch(runner, order, ticks, course, stepper))
            progress.rows_seen += len(order)
            stepper.end_epoch(progress.rows_seen)
            if course.score is None:
                progress.judge_loss(course.tol)
            elif progress.judge_score(course.score(), course.tol):
                best = trainer.weights.copy()
            levelled = progress.stale > course.patience
            if levelled and stepper.slow_down():
                progress.stale, levelled = 0, False
            if course.say:
                score = f", validation score {progress.scores[-1]:.6f}" if course.score else ""
                rate = f", step size {stepper.rate:.3g}" if stepper.schedule != "constant" else ""
                end = f". Stopping: gains stay below tol={course.tol:g}." if levelled else ""
                course.say(f"Iteration {epoch}: loss {progress.losses[-1]:.8f}{score}{rate}{end}")
            if levelled:
                return "plateau"
    except KeyboardInterrupt:
        return "interrupt"
    finally:
        if best is not None:
            trainer.weights[:] = best
    return "epochs"


def _run_epoch(
    runner: Runner, order: Array, blank: Array, course: Course, stepper: Stepper
) -> float:
    """The mean over rows of their batch's objective. `blank` has the ticks for one call."""
    summed, span = 0.0, len(blank) * course.batch_size
    for first in range(0, len(order), span):
        chosen = order[first : first + span]
        starts = np.arange(0, len(chosen), course.batch_size)
        sizes = np.minimum(course.batch_size, len(chosen) - starts)
        if course.row_weights is None:
            scales = 1 / sizes
        else:  # a batch that weighs nothing has no gradient
            totals = np.add.reduceat(course.row_weights[chosen], starts, dtype=np.float64)
            scales = np.divide(1, totals, out=np.zeros(len(totals)), where=totals != 0)
        ticks = blank[: len(starts)]
        ticks["start"], ticks["stop"] = starts, starts + sizes
        ticks["scale"], ticks["l2"] = scales, course.alpha * scales
        stepper.set_rates(ticks)
        losses, penalties = runner.train(chosen, ticks)
        summed += float(((course.loss_share * scales * losses + penalties) * sizes).sum())
    return summed / len(order)
