"""A chain of dense layers whose weights are lists of arrays, like `coefs_` and `intercepts_`."""

from collections.abc import Sequence
from itertools import pairwise
from operator import is_
from typing import Any, NamedTuple

import numpy as np

from neurotab.engine.predictor import Predictor
from neurotab.errors import NeurotabError
from neurotab.network.graph import Graph
from neurotab.network.losses import Term
from neurotab.network.nodes import Array, Dense, Input
from neurotab.training.trainer import Trainer

LOSSES = {"identity": "squared", "exp": "poisson"}  # by output unit; else cross-entropy


class Kind(NamedTuple):
    """All that tells two chains apart besides their arrays. Units have scikit-learn's names."""

    hidden: str
    output: str
    dtype: np.dtype[Any]


def starting_arrays(
    sizes: Sequence[int], hidden: str, random: np.random.RandomState
) -> list[Array]:
    """Glorot's start, drawn in scikit-learn's order. Returns the weights, then the biases."""
    weights, biases = [], []
    for inputs, units in pairwise(sizes):
        bound = ((2 if hidden == "logistic" else 6) / (inputs + units)) ** 0.5
        weights.append(random.uniform(-bound, bound, (inputs, units)))
        biases.append(random.uniform(-bound, bound, units))
    return weights + biases


def chain(arrays: Sequence[Any], kind: Kind) -> Graph:
    """The graph of the given weights and then biases, which it does not copy."""
    arrays, depth = [np.asarray(array) for array in arrays], len(arrays) // 2
    if not depth or [array.ndim for array in arrays] != [2] * depth + [1] * depth:
        raise NeurotabError("Each layer needs a matrix in coefs_ and a vector in intercepts_.")
    graph = Graph()
    source = graph.add("input", Input((), len(arrays[0])))
    for layer in range(1, depth + 1):
        name, unit = ("output", kind.output) if layer == depth else (f"hidden{layer}", kind.hidden)
        weight, bias = arrays[layer - 1], arrays[depth + layer - 1]
        unit = "sigmoid" if unit == "logistic" else unit
        source = graph.add(name, Dense((source,), weight, bias, activation=unit))
    graph.outputs = (source,)
    return graph


class Layers:
    """A chain on the engine. `arrays`, the weights and then the biases, are views of its buffer."""

    def __init__(self, arrays: Sequence[Any], kind: Kind) -> None:
        loss = LOSSES.get(kind.output, "cross_entropy")
        term = Term("output", loss, indexed=kind.output == "softmax")
        self.__setstate__((kind, Trainer(chain(arrays, kind), [term], kind.dtype)))

    def __getstate__(self) -> tuple[Kind, Trainer]:
        return self.kind, self.trainer

    def __setstate__(self, saved: tuple[Kind, Trainer]) -> None:
        self.kind, self.trainer = kind, trainer = saved
        views = list(trainer.layout.views(trainer.weights).values())
        self.arrays = views[0::2] + views[1::2]
        trainer.start = chain(self.arrays, kind)  # so that no second copy of the weights is kept
        self.predictor = Predictor(trainer.start, kind.dtype, trainer.weights)
        self._stand_in: Layers | None = None

    def owns(self, arrays: Sequence[Any]) -> bool:
        return len(arrays) == len(self.arrays) and all(map(is_, arrays, self.arrays))

    def fits(self, arrays: Sequence[Any]) -> bool:
        return list(map(np.shape, arrays)) == [array.shape for array in self.arrays]

    def for_predicting(self, arrays: Sequence[Any], kind: Kind) -> "Layers":
        """Layers that compute with `arrays`: these, or a stand-in that takes a copy each time.

        So arrays that a user assigned stay theirs to edit, and the ones replaced stay intact.
        """
        if kind == self.kind and self.owns(arrays):
            return self
        spare = self._stand_in
        if spare is None or spare.kind != kind or not spare.fits(arrays):
            spare = self._stand_in = Layers(arrays, kind)
        for own, given in zip(spare.arrays, arrays, strict=True):
            own[...] = given
        return spare

    def for_training(self, arrays: Sequence[Any], kind: Kind) -> "Layers":
        """Layers that start from `arrays`, with this optimiser's memory if the shapes allow."""
        if kind == self.kind and self.owns(arrays):
            return self
        layers = Layers(arrays, kind)
        if self.fits(arrays):
            layers.trainer.state[1:] = self.trainer.state[1:]
        return layers
