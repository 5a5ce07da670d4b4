"""Cuts a graph in two where its columns first meet.

Before the cut every unit depends on one original column: a scaled number, its learned curves, a
category's embedding. So a straight line between two rows' embeddings passes through no meaningless
codes and up no steep ramps, and each of its coordinates still belongs to one column. Trees
and crosses lie before the cut too, and `jumps.py` shares their units out among the columns.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurotab.network import nodes
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array

MIXED = -1  # the owner of a unit that depends on several columns
JUMP = -2  # and of one that has no slope in them, such as a tree's or a cross's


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
        own = nodes.rule_for(OWNERS, name, node, "explanation")(node, sources, graph.widths[name])
        owners[name] = (
            np.full_like(own, MIXED) if node.activation in ("softmax", "hardmax") else own
        )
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


def _spread_evenly(node: nodes.Node, sources: list[Array], width: int) -> Array:
    return np.repeat(sources[0], width // len(sources[0]))


def _where_alike(node: nodes.Node, sources: list[Array], width: int) -> Array:
    return np.where(np.ptp(sources, axis=0), MIXED, sources[0])


# From the owners of each source's units to those of the node's.
OWNERS: dict[type[nodes.Node], Callable[[Any, list[Array], int], Array]] = {
    nodes.Dense: lambda node, sources, width: np.full(width, MIXED),
    **dict.fromkeys((nodes.Sum, nodes.Product), _where_alike),
    nodes.Cuts: lambda node, sources, width: np.full(width, JUMP),
    nodes.Levels: lambda node, sources, width: np.where(sources[0] == MIXED, JUMP, sources[0]),
    nodes.Pooled: lambda node, sources, width: np.full(
        width, JUMP if np.ptp(sources[0]) else sources[0][0]
    ),
    nodes.Concat: lambda node, sources, width: np.hstack(sources),
    nodes.Take: lambda node, sources, width: sources[0][list(node.columns)],
    nodes.OneHot: lambda node, sources, width: np.repeat(sources[0], node.sizes),
    **dict.fromkeys((nodes.Input, nodes.Scale, nodes.Dropout), _spread_evenly),
    **dict.fromkeys((nodes.Lookup, nodes.Waves, nodes.Ramps), _spread_evenly),
}
