"""What a running fit hears from outside, and what it tells."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from neurotab.engine.threads import run_together

T = TypeVar("T")


class Cancelled(Exception):
    """Another thread asked this fit to stop."""


@dataclass
class Watch:
    deadline: float = math.inf  # on the clock of `time.time`
    threads: int = 1
    cancelled: threading.Event = field(default_factory=threading.Event)
    on_progress: Callable[[float], None] = lambda done: None

    def report(self, done: float) -> None:
        """Call about every 100 ms with the share of this fit that is done."""
        self.check()
        self.on_progress(done)

    def check(self) -> None:
        if self.cancelled.is_set():
            raise Cancelled

    def seconds_left(self) -> float:
        return self.deadline - time.time()


def side_by_side(
    fits: Sequence[Callable[[], T]], workers: int, cancelled: threading.Event
) -> list[T]:
    """After an error or Ctrl-C, `cancelled` ends the other fits at their next report."""
    return run_together(fits, workers, cancelled.set)
