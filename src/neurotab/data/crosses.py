"""A cross: a category made of several columns' codes, exact values or bins."""

from dataclasses import dataclass

import numpy as np

from neurotab.model.model import ROWS, new_graph
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array, Cuts, Levels, Node, Sum, Take
from neurotab.tables import Layout


@dataclass(frozen=True)
class Cross:
    graph: Graph  # from the encoded rows to one code
    size: int  # of codes. Where cells can be unknown, 0 stands for those.
    columns: tuple[str, ...]  # such as "store", or "sold: month"
    exact: bool = False  # it is the exact values of one number


def _graph(layout: Layout, *chain: Node) -> Graph:
    graph = new_graph(layout.width)
    for name, node in zip(("column", "code")[-len(chain) :], chain, strict=True):
        graph.outputs = (graph.add(name, node),)
    return graph


def code_factor(layout: Layout, column: int, levels: int) -> Cross:
    return Cross(_graph(layout, Take((ROWS,), (column,))), levels + 1, (layout.names[column],))


def exact_factor(layout: Layout, column: int, values: Array) -> Cross:
    graph = _graph(layout, Take((ROWS,), (column,)), Levels(("column",), values))
    return Cross(graph, len(values) + 1, (layout.names[column],), exact=True)


def binned_factor(layout: Layout, column: int, edges: Array) -> Cross:
    return _cut(layout, [(column, edge, 1) for edge in edges], layout.names[column])


def season_factor(layout: Layout, sine: int, periods: int) -> Cross:
    """The time of year, from the side of its sine and the size of its cosine, which lies next."""
    half, cosine = periods // 2, sine + 1
    edges = (np.cos(np.pi * np.arange(1, half) / half) - layout.centre[cosine]) / layout.spread[
        cosine
    ]
    units = [
        (sine, -layout.centre[sine] / layout.spread[sine], half),
        *((cosine, e, 1) for e in edges),
    ]
    return _cut(layout, units, f"{layout.sources[sine]}: time of year")


def _cut(layout: Layout, units: list[tuple[int, float, int]], name: str) -> Cross:
    cuts = Cuts((ROWS,), np.array(units, float), np.array([float(len(units))]))
    return Cross(_graph(layout, cuts), 1 + sum(step for _, _, step in units), (name,))


def crossed(a: Cross, b: Cross, cells: Array) -> Cross:
    """`cells` lists a·b.size + b for the pairs of codes that are known, in rising order."""
    graph = new_graph(a.graph.widths[ROWS])
    codes = tuple(
        graph.include(own.graph, name, {ROWS: ROWS}) for name, own in (("a", a), ("b", b))
    )
    cell = graph.add("cell", Sum(codes, (b.size, 1)))
    graph.outputs = (graph.add("code", Levels((cell,), cells.astype(float))),)
    return Cross(graph, len(cells) + 1, a.columns + b.columns)
