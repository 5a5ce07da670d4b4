"""The arithmetic of the two kinds of boosting: what a round is asked, and how it is added."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from neurotab.data.problem import Problem, Task
from neurotab.errors import NeurotabError
from neurotab.learners.combining import side_by_side
from neurotab.learners.net.architecture import add_affine
from neurotab.model.outputs import Outputs
from neurotab.network import losses
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array, Sum

LARGEST_STEP = 4.0  # a Newton step on a logit, where the curvature is nearly zero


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
        total = self.total[rows]
        return (np.exp(total) if self.link == "exp" else total).astype(self.problem.rows.dtype)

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
        problem, task = self.problem, self.problem.task
        if task.loss == "quantile":
            return np.quantile(problem.targets[self.rows], task.quantile, axis=0)
        if task.loss == "poisson":
            self.link = "exp"
            return np.log(np.maximum(problem.mean_target(self.rows), 1e-6))
        return problem.constant_scores(self.rows)

    def _derivatives(self) -> tuple[Array, Array]:
        """g (n, width), and h (n, 1): the largest curvature among a row's outputs."""
        task, targets = self.problem.task, self.problem.targets
        if task.kind == "multiclass":
            gradient = Outputs(task.kind).probabilities(self.total) - task.dense(targets)
        else:
            gradient = losses.measure(losses.Loss[task.loss], self.total, targets, task.quantile)[1]
        if task.loss == "squared":
            return gradient, np.ones((len(targets), 1))
        if task.loss == "quantile":  # it has no curvature, so step by the size of the residuals
            size = np.abs(self.total - targets)[self.rows].mean() + 1e-12
            variance = task.quantile * (1 - task.quantile)
            return gradient, np.full((len(targets), 1), np.sqrt(variance) / size)
        mean = gradient + task.dense(targets)
        curvature = mean if task.loss == "poisson" else mean * (1 - mean)
        curvature = np.maximum(curvature, np.abs(gradient) / LARGEST_STEP)
        return gradient, curvature.max(axis=1, keepdims=True) + 1e-12

    def next_problem(self) -> Problem:
        gradient, curvature = self._derivatives()
        steps, weights = -gradient / curvature, self.problem.weights * curvature[:, 0]
        weights /= weights[self.rows].mean()
        squares = (steps[self.rows] ** 2).mean(axis=1)
        self._unit = float(np.sqrt(np.average(squares, weights=weights[self.rows]))) + 1e-12
        task = Task("regression", steps.shape[1], "squared", residual=True)
        return replace(self.problem, task=task, targets=steps / self._unit, weights=weights)

    def add(self, rows: Array, scores: Array) -> bool:
        self.weights.append(self.shrinkage * self._unit)
        self.total[rows] += self.weights[-1] * scores
        return True


class ReweightingBooster(Booster):
    """SAMME (Zhu and others, 2009), which for two classes is AdaBoost."""

    def _start(self) -> Array:
        task = self.problem.task
        if task.kind not in ("binary", "multiclass"):
            raise NeurotabError('AdaBoost needs one column of classes: use method="gradient".')
        self.vote = "sign" if task.kind == "binary" else "hardmax"
        self._emphasis = self.problem.weights.copy()
        self._perfect = False
        return np.zeros(task.width)

    def _wrong(self, rows: Array, scores: Array) -> Array:
        decisions = Outputs(self.problem.task.kind).decisions(scores)
        return decisions[:, 0] != self.problem.targets[rows, 0]  # type: ignore[no-any-return]

    def next_problem(self) -> Problem:
        self._emphasis /= self._emphasis[self.rows].mean()
        return replace(self.problem, weights=self._emphasis.copy())

    def add(self, rows: Array, scores: Array) -> bool:
        wrong, task = np.zeros(len(self.total)), self.problem.task
        wrong[rows] = self._wrong(rows, scores)
        error = float(np.average(wrong[self.rows], weights=self._emphasis[self.rows]))
        floor, classes = 0.5 / len(self.rows), max(2, task.width)
        say = np.log(max(1 - error, floor) / max(error, floor)) + np.log(classes - 1)
        if self._perfect or (say <= 0 and self.weights):
            return False
        self._perfect = error == 0
        self.weights.append(self.shrinkage * max(float(say), 1e-3))
        self._emphasis *= np.exp(self.weights[-1] * wrong)
        decisions = Outputs(task.kind).decisions(scores)
        votes = task.dense(decisions) if task.kind == "multiclass" else 2 * decisions - 1
        self.total[rows] += self.weights[-1] * votes
        return True

    def loss(self, rows: Array) -> float:
        """The error rate: a sum of votes is no logit until it is calibrated."""
        wrong = self._wrong(rows, self.total[rows])
        return float(np.average(wrong, weights=self.problem.weights[rows]))
