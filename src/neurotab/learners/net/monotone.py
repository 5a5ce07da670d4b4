"""Layers whose units rise with the monotone columns, whatever the other columns are.

They read the monotone units below through weights that stay at 0 or above, and the free units
through any weights. The free units never read them.
"""

from dataclasses import replace

import numpy as np

from neurotab.errors import NeurotabError
from neurotab.network.graph import Graph
from neurotab.network.nodes import Dense, Scale, Sum

RISING_UNITS = ("identity", "relu", "sigmoid", "tanh", "bipolar", "exp", "squash")


def add_rising(graph: Graph, name: str, layer: Dense, free: Dense | None) -> str:
    """`layer` reads the monotone units, and gives the bias and the activation."""
    if layer.activation not in RISING_UNITS:
        raise NeurotabError(f"A monotone network cannot end in {layer.activation} units.")
    # Weights of one sign add up, so they start at about 1/inputs and not at its root.
    layer = replace(layer, weight=np.abs(layer.weight) / len(layer.weight) ** 0.5, rising=True)
    if free is None:
        return graph.add(name, layer)
    own = graph.add(f"{name}_monotone", replace(layer, activation="identity"))
    other = graph.add(f"{name}_free", replace(free, bias=None))
    return graph.add(name, Sum((own, other), activation=layer.activation))


def add_hidden(graph: Graph, name: str, layer: Dense, free: Dense | None) -> str:
    """Half the units are max(t, 0) and half min(t, 0): one kind alone could bend only one way."""
    signs = np.resize([1.0, -1.0], layer.weight.shape[1])
    net = add_rising(graph, f"{name}_net", layer, free)
    size = graph.add(f"{name}_size", Scale((net,), signs, activation="relu", pace=0))
    return graph.add(name, Scale((size,), signs, pace=0))
