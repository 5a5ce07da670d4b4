"""Nodes that make one set of scores out of several models'."""

from collections.abc import Mapping, Sequence

import numpy as np

from neurotab.engine.predictor import Predictor
from neurotab.errors import NeurotabError
from neurotab.model.model import ROWS, new_graph
from neurotab.model.objective import Objective
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array, Concat, Scale, Sum, Take

COMBINATIONS = ("probabilities", "logits", "vote")


def add_affine(
    graph: Graph,
    name: str,
    source: str,
    factor: Array | float,
    shift: Array | float,
    activation: str = "identity",
) -> str:
    arrays = (np.full(graph.widths[source], value, float) for value in (factor, shift))
    return graph.add(name, Scale((source,), *arrays, activation=activation, pace=0))


def side_by_side(graphs: Mapping[str, Graph]) -> tuple[Graph, list[str]]:
    """One graph that holds them all, under their names, and where each one's scores are."""
    graph = new_graph(next(iter(graphs.values())).widths[ROWS])
    return graph, [graph.include(member, name, {ROWS: ROWS}) for name, member in graphs.items()]


class Average:
    """Each model's scores become an opinion, and the mean opinion becomes scores again."""

    def __init__(self, objective: Objective, combine: str) -> None:
        if combine == "vote" and objective.kind == "regression":
            raise NeurotabError("A vote needs classes: numbers are always averaged.")
        self.kind, self.activation = objective.kind, "identity"
        if objective.kind != "regression" and combine != "logits":
            choices = (
                ("softmax", "hardmax") if objective.kind == "multiclass" else ("sigmoid", "step")
            )
            self.activation = choices[combine == "vote"]

    def _add_opinion(self, graph: Graph, scores: str) -> str:
        if self.activation == "identity":
            return scores
        yes = graph.add(f"{scores}_for", Sum((scores,), activation=self.activation))
        if self.kind == "multiclass":
            return yes
        # 1 − p would round to nothing for a confident row, so both sides are kept.
        no = graph.add(f"{scores}_against", Sum((scores,), (-1,), activation=self.activation))
        return graph.add(f"{scores}_opinion", Concat((yes, no)))

    def _add_verdict(self, graph: Graph, mean: str) -> str:
        if self.activation == "identity":
            return mean
        log = graph.add("log_mean", Sum((mean,), activation="log"))
        if self.kind == "multiclass":
            return log
        units = tuple(range(graph.widths[log]))
        yes = graph.add("log_for", Take((log,), units[: len(units) // 2]))
        no = graph.add("log_against", Take((log,), units[len(units) // 2 :]))
        return graph.add("logit", Sum((yes, no), (1, -1)))

    def graph(self, graphs: Mapping[str, Graph], weights: Sequence[float]) -> Graph:
        graph, scores = side_by_side(graphs)
        opinions = tuple(self._add_opinion(graph, name) for name in scores)
        mean = graph.add("mean", Sum(opinions, tuple(map(float, weights))))
        graph.outputs = (self._add_verdict(graph, mean),)
        return graph

    def opinions(self, scores: Array) -> Array:
        graph = new_graph(scores.shape[1])
        return _apply(graph, self._add_opinion(graph, ROWS), scores)

    def verdicts(self, means: Array) -> Array:
        graph = new_graph(means.shape[1])
        return _apply(graph, self._add_verdict(graph, ROWS), means)


def _apply(graph: Graph, output: str, values: Array) -> Array:
    return values if output == ROWS else Predictor(graph.upto([output]), values.dtype)(values)
