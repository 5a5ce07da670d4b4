"""Wires a network by hand, one named node at a time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from neurotab.checks import require_choice, require_number
from neurotab.classical.arrays import finite_numbers, matrix
from neurotab.errors import NeurotabError
from neurotab.network import nodes
from neurotab.network.graph import Graph
from neurotab.training.initialisers import INITIALISERS, initial_weights
from neurotab.training.scaling import SCALINGS, scaling_of

Sources = str | Sequence[str]


class Builder:
    """Each method adds a node and returns its name, for later nodes to read.

    `init` names how weights that are not given are drawn, and `seed` makes the draws repeatable.
    """

    def __init__(self, *, init: str = "glorot", seed: int = 0) -> None:
        require_choice("init", init, INITIALISERS)
        require_number("seed", seed, whole=True)
        self._graph, self._init, self._random = Graph(), init, np.random.default_rng(seed)

    def input(self, name: str, units: int) -> str:
        require_number(f"Node {name!r}: units", units, 1, whole=True)
        return self.add(name, nodes.Input((), int(units)))

    def layer(
        self,
        name: str,
        sources: Sources,
        units: int,
        activation: str = "identity",
        *,
        weight: ArrayLike | None = None,
        bias: ArrayLike | bool = True,
        init: str | None = None,
        frozen: bool = False,
    ) -> str:
        """`units` units, each of which weighs every unit of every source.

        Naming an earlier node among the sources makes a skip connection. `weight[i][j]` leads from
        input i to unit j. `bias` is True (zeros), False (none) or the values. Training leaves a
        `frozen` layer as it is.
        """
        sources = self._existing(name, sources)
        require_number(f"Node {name!r}: units", units, 1, whole=True)
        inputs = sum(self._graph.widths[source] for source in sources)
        if weight is None:
            weight = initial_weights(init or self._init, inputs, units, self._random)
        weight = matrix(f"Node {name!r}: its weight", weight, units)
        if isinstance(bias, bool):
            biases = np.zeros(units) if bias else None
        else:
            biases = np.atleast_1d(finite_numbers(f"Node {name!r}: its bias", bias))

        graph = Graph(self._graph.nodes)  # a copy, so that a refused layer leaves nothing behind
        if len(sources) > 1:
            sources = (graph.add(f"{name}_inputs", nodes.Concat(sources)),)
        pace = 0.0 if frozen else 1.0
        graph.add(name, nodes.Dense(sources, weight, biases, activation=activation, pace=pace))
        self._graph = graph
        return name

    def sum(self, name: str, sources: Sources, activation: str = "identity") -> str:
        """Adds sources of one size, unit by unit: a residual connection."""
        return self.add(name, nodes.Sum(self._existing(name, sources), activation=activation))

    def join(self, name: str, sources: Sources) -> str:
        """The sources' units side by side."""
        return self.add(name, nodes.Concat(self._existing(name, sources)))

    def scale(self, name: str, source: str, sample: ArrayLike, scaling: str = "standard") -> str:
        """A fixed scaling, measured on `sample`, which holds rows of the source's values.

        "standard" gives zero mean and unit variance, and "range" gives [0, 1]. "robust" uses the
        median and the quartiles, and squashes what lies far out. "none" changes nothing.
        """
        require_choice("scaling", scaling, SCALINGS)
        width = self._graph.widths[self._existing(name, source)[0]]
        arrays = scaling_of(matrix(f"Node {name!r}: its sample", sample, width), scaling)
        activation = "squash" if scaling == "robust" else "identity"
        return self.add(name, nodes.Scale((source,), *arrays, activation=activation, pace=0))

    def add(self, name: str, node: nodes.Node) -> str:
        """A node of any kind, such as `Dropout` or `Take`."""
        _require_name(name)
        return self._graph.add(name, node)

    def build(self, *outputs: str) -> Graph:
        """The network so far. By default its outputs are the nodes that no other node reads."""
        found = self._graph.nodes
        if not found:
            raise NeurotabError("The network has no nodes: start with an input.")
        read = {source for node in found.values() for source in node.sources}
        return Graph(found, outputs or [name for name in found if name not in read])

    def _existing(self, name: str, sources: Sources) -> tuple[str, ...]:
        _require_name(name)
        names = tuple(sources) if isinstance(sources, list | tuple) else (sources,)
        if not names:
            raise NeurotabError(f"Node {name!r}: it has no sources.")
        for source in names:
            if not isinstance(source, str) or source not in self._graph.nodes:
                raise NeurotabError(
                    f"Node {name!r}: its source {source!r} has not been added. A node reads only "
                    "earlier nodes, since anything else could make a cycle."
                )
        return tuple(map(str, names))


def redrawn(graph: Graph, init: str, random: np.random.Generator) -> Graph:
    """With new weights and zero biases in every layer that is not frozen."""
    arrays = {}
    for name, node in graph.nodes.items():
        if isinstance(node, nodes.Dense) and node.pace:
            inputs, units = node.weight.shape
            arrays[name, "weight"] = initial_weights(init, inputs, units, random)
            if node.bias is not None:
                arrays[name, "bias"] = np.zeros(units)
    return graph.with_arrays(arrays)


def _require_name(name: object) -> None:
    if not isinstance(name, str) or not name:
        raise NeurotabError(f"A node's name must be some text, not {name!r}.")
