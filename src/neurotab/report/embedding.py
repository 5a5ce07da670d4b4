"""Cuts a graph in two where its columns first meet.

Before the cut every unit depends on one original column: a scaled number, its learned curves, a
category's embedding. So a straight line between two rows' embeddings passes through no meaningless
codes and up no steep ramps, and each of its coordinates still belongs to one column.
"""

from dataclasses import dataclass

import numpy as np

from neurotab.network import nodes
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array

MIXED = -1  # the owner of a unit that depends on several columns


@dataclass(frozen=True)
class Cut:
    embed: Graph  # from the encoded rows to the embedding: its outputs side by side
    rest: Graph  # from the embedding, its inputs side by side, to the scores
    owners: Array  # for each unit of the embedding, its original column


def cut_graph(graph: Graph, input_owners: Array) -> Cut:
    """`graph` has one input and one output. `input_owners` gives each input unit's column."""
    owners: dict[str, Array] = {}
    for name, node in graph.nodes.items():
        sources = [owners[source] for source in node.sources] or [input_owners]
        owners[name] = _unit_owners(node, sources, graph.widths[name])
    separate = {name for name, units in owners.items() if (units != MIXED).all()}
    needed = set(graph.outputs)
    for name in reversed(graph.nodes):
        if name in needed and name not in separate:
            needed.update(graph.nodes[name].sources)
    rest = {
        name: nodes.Input((), graph.widths[name]) if name in separate else node
        for name, node in graph.nodes.items()
        if name in needed
    }
    edge = [name for name in rest if name in separate]
    return Cut(graph.upto(edge), Graph(rest, graph.outputs), np.hstack([owners[n] for n in edge]))


def _unit_owners(node: nodes.Node, sources: list[Array], width: int) -> Array:
    first = sources[0]
    if node.activation in ("softmax", "hardmax"):
        return np.full(width, MIXED)
    match node:
        case nodes.Input() | nodes.Scale() | nodes.Dropout():
            return first
        case nodes.Sum():
            return np.where((np.array(sources) == first).all(axis=0), first, MIXED)
        case nodes.Concat():
            return np.hstack(sources)
        case nodes.Take():
            return first[list(node.columns)]
        case nodes.OneHot():
            return np.repeat(first, node.sizes)
        case nodes.Lookup() | nodes.Curves():
            return np.repeat(first, width // len(first))
    return np.full(width, MIXED)
