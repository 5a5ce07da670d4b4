"""The settings of gradient descent, and the step sizes that follow from them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neurotab.checks import require_choice, require_number
from neurotab.engine.steps import TICK
from neurotab.errors import NeurotabError
from neurotab.network.nodes import Array
from neurotab.network.updates import adam_correction

OPTIMIZERS = ("sgd", "adam", "muon", "lbfgs")
MIXED_BATCH = 32  # rows that repay rounding the weights after each step

# The factor on the step size, given the share of training done, in [0, 1).
SCHEDULES: dict[str, Callable[[Array], Array]] = {
    "constant": lambda done: np.ones_like(done),
    "linear": lambda done: 1 - done,
    "inverse": lambda done: 1 / (1 + 10 * done),
    "trapezoid": lambda done: np.minimum(np.minimum(0.02 + 20 * done, 1), 2 - 2 * done),
}


@dataclass(frozen=True, kw_only=True)
class Descent:
    """How one network is trained.

    The objective of a batch is `loss_factor` times the mean or sum of its rows' losses, plus
    ½·`l2`·Σw². `weight_decay` is the decoupled kind. Neither touches biases.
    """

    optimizer: str = "adam"
    learning_rate: float | Callable[[int], float] = 0.01  # a function gets the step, from 0
    schedule: str = "constant"
    muon_ratio: float = 3.0  # Muon's step size over Adam's, which trains the other weights
    momentum: float = 0.0
    nesterov: bool = False
    betas: tuple[float, float] = (0.9, 0.999)
    epsilon: float = 1e-8
    weight_decay: float = 0.0
    l2: float = 0.0
    reduction: str = "mean"
    loss_factor: float = 1.0
    batch_size: int | None = None  # None is the full batch
    shuffle: bool = True
    epochs: float = 100  # for L-BFGS, iterations
    min_steps: int = 0
    patience: int | None = None  # checks without an improvement of `tol`, before stopping
    tol: float = 0.0
    cool_after: int | None = None  # checks of overfitting, before skipping to the schedule's end
    stop_on: str = "loss"  # or "calibrated_loss", which differs only for one cross-entropy output
    mixed_precision: bool = False  # bfloat16 products, where they are quicker; not for L-BFGS

    def __post_init__(self) -> None:
        require_choice("optimizer", self.optimizer, OPTIMIZERS)
        require_choice("schedule", self.schedule, SCHEDULES)
        require_choice("reduction", self.reduction, ("mean", "sum"))
        require_choice("stop_on", self.stop_on, ("loss", "calibrated_loss"))
        if not callable(self.learning_rate):
            require_number("learning_rate", self.learning_rate)
        for name in ("muon_ratio", "epsilon", "weight_decay", "l2", "loss_factor", "epochs", "tol"):
            require_number(name, getattr(self, name))
        require_number("momentum", self.momentum, 0, 1.000001)
        require_number("min_steps", self.min_steps, whole=True)
        if self.optimizer == "lbfgs" and self.weight_decay:
            raise NeurotabError("L-BFGS takes no steps to decay: use l2 instead of weight_decay.")
        for beta in self.betas:
            require_number("betas", beta, 0, 1)
        for name in ("batch_size", "patience", "cool_after"):
            if getattr(self, name) is not None:
                require_number(name, getattr(self, name), 1, whole=True)

    def mixes(self, batch: int) -> bool:
        """Whether batches of this many rows are to be multiplied in bfloat16."""
        return bool(self.mixed_precision) and batch >= MIXED_BATCH

    def ticks(self, bounds: Array, first_step: int, factors: Array | float, seed: int) -> Array:
        """The settings of the batches between `bounds`, whose step sizes `factors` multiply."""
        ticks, rate = self._blank_tick.repeat(len(bounds) - 1), self.learning_rate
        steps = np.arange(first_step, first_step + len(ticks))
        rates = factors * (np.array([*map(rate, steps.tolist())]) if callable(rate) else rate)
        ticks["start"], ticks["stop"], ticks["seed"] = bounds[:-1], bounds[1:], (seed << 30) + steps
        if self.reduction == "mean":
            ticks["scale"] /= bounds[1:] - bounds[:-1]
        ticks["rate"], ticks["muon_rate"] = rates, rates * self.muon_ratio
        if self.optimizer != "sgd":
            ticks["adam_rate"] = rates * adam_correction(steps + 1.0, *self.betas)
        return ticks

    @cached_property
    def _blank_tick(self) -> Array:
        """What is the same for every batch."""
        tick = np.zeros(1, TICK)
        tick[["momentum", "nesterov", "beta1", "beta2", "epsilon", "l2", "decay"]] = (
            *(self.momentum, self.nesterov, *self.betas),
            *(self.epsilon, self.l2, self.weight_decay),
        )
        tick["scale"], tick["dropout"] = self.loss_factor, 1
        return tick
