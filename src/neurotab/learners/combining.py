"""Nodes that make one set of scores out of several models'."""

from collections.abc import Mapping, Sequence

from neurotab.engine.predictor import Predictor
from neurotab.errors import NeurotabError
from neurotab.learners.architecture import add_logits
from neurotab.learners.base import new_graph
from neurotab.learners.problem import Task
from neurotab.model.model import ROWS
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array, Sum

COMBINATIONS = ("probabilities", "logits", "vote")


def side_by_side(graphs: Mapping[str, Graph]) -> tuple[Graph, list[str]]:
    """One graph that holds them all, under their names, and where each one's scores are."""
    graph = new_graph(next(iter(graphs.values())).widths[ROWS])
    return graph, [graph.include(member, name, {ROWS: ROWS}) for name, member in graphs.items()]


class Average:
    """Each model's scores become an opinion, and the mean opinion becomes scores again."""

    def __init__(self, task: Task, combine: str) -> None:
        if combine == "vote" and task.kind == "regression":
            raise NeurotabError("A vote needs classes: numbers are always averaged.")
        self.kind, self.activation = task.kind, "identity"
        if task.kind != "regression" and combine != "logits":
            choices = ("softmax", "hardmax") if task.kind == "multiclass" else ("sigmoid", "step")
            self.activation = choices[combine == "vote"]

    def _add_opinion(self, graph: Graph, scores: str) -> str:
        if self.activation == "identity":
            return scores
        return graph.add(f"{scores}_opinion", Sum((scores,), activation=self.activation))

    def _add_verdict(self, graph: Graph, mean: str) -> str:
        return mean if self.activation == "identity" else add_logits(graph, mean, self.kind)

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
