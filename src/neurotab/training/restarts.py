"""Trains one graph from several starts, side by side."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from neurotab.network.graph import Graph
from neurotab.network.losses import Term
from neurotab.network.nodes import Array, Dense
from neurotab.training.descent import Descent
from neurotab.training.epochs import TrainingData
from neurotab.training.initialisers import initial_weights
from neurotab.training.separation import fit_unless_separable
from neurotab.training.trainer import History
from neurotab.training.watch import Watch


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


def redrawn(graph: Graph, init: str, random: np.random.Generator) -> Graph:
    """With new weights and zero biases in every layer that is not frozen."""
    arrays = {}
    for name, node in graph.nodes.items():
        if isinstance(node, Dense) and node.pace:
            inputs, units = node.weight.shape
            arrays[name, "weight"] = initial_weights(init, inputs, units, random)
            if node.bias is not None:
                arrays[name, "bias"] = np.zeros(units)
    return graph.with_arrays(arrays)


def fit_starts(
    starts: Sequence[Graph],
    terms: Sequence[Term],
    rows: TrainingData,
    descent: Descent,
    seed: int,
    threads: int,
) -> Fit:
    workers, cancelled = min(threads, len(starts)), threading.Event()

    def fit(index: int) -> tuple[Graph, History]:
        watch = Watch(threads=threads // workers, cancelled=cancelled)
        return fit_unless_separable(starts[index], terms, rows, descent, seed + index, watch)

    with ThreadPoolExecutor(workers) as pool:
        try:
            results = list(pool.map(fit, range(len(starts))))
        finally:
            cancelled.set()  # after an error or Ctrl-C, the other starts end at their next report
    graph, history = min(results, key=lambda result: result[1].loss)
    return Fit(graph, history, tuple(history for _, history in results))
