"""The outcome of training one network from several starts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neurotab.network.graph import Graph
from neurotab.network.nodes import Array
from neurotab.training.trainer import History


@dataclass(frozen=True, eq=False)
class Fit:
    """The trained network of the best start, how its training went, and how every start's did."""

    graph: Graph
    history: History
    starts: tuple[History, ...]

    @property
    def stopped(self) -> str:
        """Why training ended."""
        return self.history.stopped

    @property
    def start_losses(self) -> Array:
        """Each start's final loss: on the validation rows, if there were any."""
        return np.array([start.loss for start in self.starts])


def best_start(starts: Sequence[tuple[Graph, History]]) -> Fit:
    graph, history = min(starts, key=lambda start: start[1].loss)
    return Fit(graph, history, tuple(history for _, history in starts))
