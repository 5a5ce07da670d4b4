"""The arithmetic of the two kinds of boosting: what a round is asked, and how it is added."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from neurotab.data.problem import Problem
from neurotab.errors import NeurotabError
from neurotab.learners.combining import add_affine, side_by_side
from neurotab.model.objective import Squared
from neurotab.model.outputs import Outputs
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array, Sum


class Booster:
    """Keeps `total`, (n, width): a constant plus the weighted sum of the rounds so far."""

    vote = "identity"  # what is applied to a round's scores before they are summed
    link = "identity"  # and to the total

    def __init__(self, problem: Problem, rows: Array, shrinkage: float) -> None:
        self.problem, self.rows, self.shrinkage = problem, rows, shrinkage
        self.weights: list[float] = []
        self.constant = self._start()
        self.total = np.tile(self.constant, (len(problem.targets), 1))

    def _start(self) -> Array:
        raise NotImplementedError

    def next_problem(self) -> Problem:
        raise NotImplementedError

    def add(self, rows: Array, scores: Array) -> bool:
        """Take in a round's scores for `rows`. False if it is of no use and boosting must end."""
        raise NotImplementedError

    def scores(self, rows: Array) -> Array:
        return self.problem.objective.scores(self.total[rows]).astype(self.problem.store.dtype)

    def loss(self, rows: Array) -> float:
        return self.problem.loss(rows, self.scores(rows))

    def graph(self, rounds: Mapping[str, Graph]) -> Graph:
        graph, names = side_by_side(rounds)
        if self.vote != "identity":
            names = [graph.add(f"{n}_vote", Sum((n,), activation=self.vote)) for n in names]
        total = graph.add("sum", Sum(tuple(names), tuple(self.weights[: len(names)])))
        graph.outputs = (add_affine(graph, "total", total, 1, self.constant, self.link),)
        return graph


class GradientBooster(Booster):
    """Each round is a regression on −g/h with row weights h, for the loss's derivatives g and h."""

    def _start(self) -> Array:
        self.link = self.problem.objective.inverse_link
        return self.problem.constant_nets(self.rows)

    def next_problem(self) -> Problem:
        objective, targets = self.problem.objective, self.problem.targets
        gradient, curvature = objective.derivatives(self.total, targets, self.rows)
        curvature = curvature.max(axis=1, keepdims=True)  # a row has one weight for all outputs
        steps, weights = -gradient / curvature, self.problem.weights * curvature[:, 0]
        weights /= weights[self.rows].mean()
        squares = (steps[self.rows] ** 2).mean(axis=1)
        self._unit = float(np.sqrt(np.average(squares, weights=weights[self.rows]))) + 1e-12
        own = {"targets": steps / self._unit, "weights": weights, "centre": 0.0, "spread": 1.0}
        squared = Squared(width=objective.width)
        return replace(self.problem, objective=squared, metric=None, residual=True, **own)

    def add(self, rows: Array, scores: Array) -> bool:
        self.weights.append(self.shrinkage * self._unit)
        self.total[rows] += self.weights[-1] * scores
        return True


class ReweightingBooster(Booster):
    """SAMME (Zhu and others, 2009), which for two classes is AdaBoost."""

    def _start(self) -> Array:
        objective = self.problem.objective
        if objective.kind not in ("binary", "multiclass"):
            raise NeurotabError('AdaBoost needs one column of classes: use method="gradient".')
        self.vote = "sign" if objective.kind == "binary" else "hardmax"
        self._emphasis = self.problem.weights.copy()
        self._perfect = False
        return np.zeros(objective.width)

    def _wrong(self, rows: Array, scores: Array) -> Array:
        decisions = Outputs(self.problem.objective.kind).decisions(scores)
        return decisions[:, 0] != self.problem.targets[rows, 0]  # type: ignore[no-any-return]

    def next_problem(self) -> Problem:
        self._emphasis /= self._emphasis[self.rows].mean()
        return replace(self.problem, weights=self._emphasis.copy())

    def add(self, rows: Array, scores: Array) -> bool:
        wrong, objective = np.zeros(len(self.total)), self.problem.objective
        wrong[rows] = self._wrong(rows, scores)
        error = float(np.average(wrong[self.rows], weights=self._emphasis[self.rows]))
        floor, classes = 0.5 / len(self.rows), max(2, objective.width)
        say = np.log(max(1 - error, floor) / max(error, floor)) + np.log(classes - 1)
        if self._perfect or (say <= 0 and self.weights):
            return False
        self._perfect = error == 0
        self.weights.append(self.shrinkage * max(float(say), 1e-3))
        self._emphasis *= np.exp(self.weights[-1] * wrong)
        decisions = Outputs(objective.kind).decisions(scores)
        votes = objective.dense(decisions) if objective.kind == "multiclass" else 2 * decisions - 1
        self.total[rows] += self.weights[-1] * votes
        return True

    def loss(self, rows: Array) -> float:
        """The error rate: a sum of votes is no logit until it is calibrated."""
        wrong = self._wrong(rows, self.total[rows])
        return float(np.average(wrong, weights=self.problem.weights[rows]))
