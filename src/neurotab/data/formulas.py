"""A formula: the difference, sum or ratio of two numbers, as one more column."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neurotab.model.model import ROWS, new_graph
from neurotab.network.graph import Graph
from neurotab.network.nodes import Concat, Dense, Scale, Take
from neurotab.tables import Layout

LOG_FLOOR = 0.01  # spreads, added to a number so that 0 has a logarithm


@dataclass(frozen=True)
class Formula:
    first: int  # the numbers' places
    operator: str  # "+", "−" or "/", which gives the ratio's logarithm
    second: int
    centre: float = 0.0
    spread: float = 1.0

    def name(self, layout: Layout) -> str:
        return f"{layout.names[self.first]} {self.operator} {layout.names[self.second]}"


def formula_graph(formulas: Sequence[Formula], layout: Layout, activation: str = "squash") -> Graph:
    """From the encoded rows to (formula − centre)/spread, for each."""
    places = sorted({place for f in formulas for place in (f.first, f.second)})
    graph, count, spreads = new_graph(layout.width), len(places), layout.spread[places]
    numbers = graph.add("numbers", Take((ROWS,), tuple(places)))
    shifts = layout.centre[places] / spreads + LOG_FLOOR
    logs = graph.add("logs", Scale((numbers,), np.ones(count), shifts, activation="log", pace=0))
    weight = np.zeros((2 * count, len(formulas)))
    for own, formula in zip(weight.T, formulas, strict=True):
        pair = np.searchsorted(places, [formula.first, formula.second])
        if formula.operator == "/":
            own[count + pair] = 1, -1
        else:
            own[pair] = (
                spreads[pair] / spreads[pair].max() * (1, 1 if formula.operator == "+" else -1)
            )
    centre, spread = np.array([(formula.centre, formula.spread) for formula in formulas]).T
    both = graph.add("both", Concat((numbers, logs)))
    mixed = Dense((both,), weight / spread, -centre / spread, activation=activation, pace=0)
    graph.outputs = (graph.add("formulas", mixed),)
    return graph
