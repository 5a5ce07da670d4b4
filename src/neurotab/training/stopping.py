"""The rule by which every kind of training stops early, and goes back to its best weights."""

import math
from dataclasses import dataclass

from neurotab.network.nodes import Array


@dataclass
class EarlyStopping:
    """Training has levelled off once `patience` checks in a row fail to beat `best` by `tol`."""

    patience: float | None
    tol: float = 0.0
    weights: Array | None = None  # the live buffer, if its best values are to be kept
    inclusive: bool = False  # a gain of exactly `tol` will do, as in scikit-learn
    best: float = math.inf
    stale: int = 0

    def __post_init__(self) -> None:
        self._kept = None if self.weights is None else self.weights.copy()

    def check(self, loss: float) -> bool:
        """Whether `loss`, that of the present weights, is the lowest so far."""
        needed = self.best - self.tol
        gained = not loss > needed if self.inclusive else loss < needed
        self.stale = 0 if gained else self.stale + 1
        if not loss < self.best:
            return False
        self.best, self._kept = loss, None if self.weights is None else self.weights.copy()
        return True

    @property
    def levelled(self) -> bool:
        return self.patience is not None and self.stale >= self.patience

    def restore(self) -> None:
        if self.weights is not None:
            self.weights[:] = self._kept
