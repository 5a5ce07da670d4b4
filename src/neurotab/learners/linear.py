"""`Ridge`: a penalised linear model on inputs that are not squashed, so a plain law goes on."""

import time
from dataclasses import dataclass

import numpy as np

from neurotab.checks import require_choice
from neurotab.data.problem import Problem
from neurotab.engine.matrices import is_sparse
from neurotab.engine.predictor import Predictor
from neurotab.errors import NeurotabError
from neurotab.learners.base import Fitted, Fitting, Learner, Member, OutOfFold
from neurotab.learners.combining import add_affine
from neurotab.learners.features.categories import ONE_HOT_LIMIT, add_categories
from neurotab.learners.features.derived import Derived, Fold, outputs_of, with_derived
from neurotab.learners.features.screening import ranked_columns
from neurotab.learners.jobs import Job, Scope, Trained
from neurotab.learners.least_squares import least_squares
from neurotab.model.model import ROWS, new_graph
from neurotab.model.objective import Huber, Objective
from neurotab.network import nodes
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array
from neurotab.training.blas import single_threaded_blas
from neurotab.training.trainer import History
from neurotab.training.watch import Watch

SAMPLE_ROWS = 20_000
MOST_DIMENSIONS = 600  # the lesser of rows and columns; past it, the columns are screened
HUBER_FITS = 4
CERTAIN = 5.0  # the t statistic from which a coefficient is followed beyond the training range
FAR_RANGES = 10.0  # for this many times its length
FRAGILE_RANGES = 0.25  # and the part of the fit that rests on collinear columns, for this many


@dataclass(repr=False, eq=False)
class Ridge(Learner):
    """Least squares, with the penalty that leave-one-out validation chooses.

    With `log`, it is fitted to the logarithm of a positive target. For classes it is a linear
    discriminant.
    """

    log: bool = False

    def networks(self) -> list[Learner]:
        require_choice("log", self.log, (True, False))
        return [self]

    def fitting(
        self, problem: Problem, rows: Array, validation: Array | None, scope: Scope
    ) -> Fitting:
        if is_sparse(problem.store.matrix):
            raise NeurotabError("Ridge cannot read a sparse matrix: use Net(hidden=(), l2=...).")
        (result,) = yield [RidgeJob(self, problem, rows, validation, scope)]
        if result is None:
            return None
        member = Member(scope.path, result.history, result.seconds, (result.history.loss,))
        oof = None if validation is None else OutOfFold(validation, result.scores)
        return Fitted(result.graph, oof, [member], self.refitting)


class RidgeJob(Job):
    def run(self, watch: Watch) -> Trained:
        began, problem, objective = time.perf_counter(), self.problem, self.problem.objective
        fold, log = Fold.of(problem, self.rows), self.learner.log
        huber = isinstance(objective, Huber)
        sane = fold.sample[~np.isin(fold.sample, problem.absurd_rows)]
        rows = problem.store.sample(sane if len(sane) else fold.sample, SAMPLE_ROWS)
        graph, inputs, directions = _inputs(problem, fold, len(rows))
        parts = [problem.store.matrix, *(each.values for each in inputs)]
        x = Predictor(graph, problem.store.dtype)(np.hstack([part[rows] for part in parts]))
        y, weights = objective.dense(problem.targets[rows]), problem.weights[rows]
        if log:
            y = problem.centre + problem.spread * y
            if objective.kind != "regression" or y.min() <= 0:
                raise NeurotabError("Ridge(log=True) needs a target that is always above 0.")
        with single_threaded_blas():
            own = (
                _huber_weights(x, y, weights, directions, objective)
                if huber and not log
                else weights
            )
            fit = least_squares(x.astype(float), np.log(y) if log else y, own, directions)
        slopes, fragile, intercept, t, residuals = fit

        if objective.kind != "regression":  # the log-odds of two normal classes
            scale = 1 / np.maximum(np.average(residuals**2, axis=0, weights=weights), 1e-3)
            # They are the prior's halfway between the mean fit within a class and outside it.
            means = [weights @ (s * (y - residuals)) / (weights @ s + 1e-300) for s in (y, 1 - y)]
            slopes, fragile = slopes * scale, fragile * scale
            intercept = (intercept - sum(means) / 2) * scale + problem.constant_scores(rows)
        elif log:  # from the median to the mean, or to whatever the loss asks for
            intercept = intercept + np.log(objective.typical(np.exp(residuals), weights))
        else:
            intercept = intercept + objective.typical(residuals, weights)

        # A column is followed far beyond its training range only if it is one of the user's numbers
        # and surely matters, so that an absurd value in another is harmless.
        own = np.arange(len(t)) < graph.widths.get("numbers", 0)
        margin = np.ptp(x, axis=0) * np.where(t > CERTAIN, FAR_RANGES, 0.5) * own
        name = _add_held(graph, "columns", x.min(axis=0) - margin, x.max(axis=0) + margin)
        name = _add_line(graph, name, x, slopes, fragile, intercept)
        if objective.kind != "regression":  # n rows are no evidence for odds beyond n to 1
            surest = np.full(objective.width, np.log(len(rows) + 1))
            name = _add_held(graph, name, -surest, surest)
        if log:  # or a far-out value would give an astronomical answer
            low, high = np.log(y.min(axis=0)), np.log(y.max(axis=0))
            name = _add_held(graph, name, 2 * low - high, 2 * high - low, "exp")
            name = add_affine(
                graph, "score", name, 1 / problem.spread, -problem.centre / problem.spread
            )
        graph.outputs = (name,)
        graph = with_derived(graph, inputs)
        scores = outputs_of(
            graph, problem, rows[:0] if self.validation is None else self.validation
        )
        history = History(stopped="it was solved", loss=float(np.mean(residuals**2) / 2))
        return Trained(graph, history, time.perf_counter() - began, scores)


def _huber_weights(
    x: Array, y: Array, weights: Array, directions: Array, huber: Objective
) -> Array:
    """Those under which least squares nearly minimises Huber's loss, by reweighting."""
    residuals = y  # the targets are centred on their median
    for step in range(HUBER_FITS):
        own = weights * huber.derivatives(y - residuals, y, slice(None))[1].min(axis=1)
        if step < HUBER_FITS - 1:
            residuals = least_squares(x.astype(float), y, own, directions).residuals
    return own  # type: ignore[no-any-return]


def _add_line(
    graph: Graph, source: str, x: Array, slopes: Array, fragile: Array, intercept: Array
) -> str:
    """What the `fragile` slopes add stays near its range on the training rows `x`."""
    if not fragile.any():
        return graph.add("output", nodes.Dense((source,), slopes, intercept))
    steady = graph.add("steady", nodes.Dense((source,), slopes - fragile, intercept))
    name = graph.add("fragile", nodes.Dense((source,), fragile))
    added = np.einsum("rc,ck->rk", x, fragile)
    margin = FRAGILE_RANGES * np.ptp(added, axis=0)
    name = _add_held(graph, name, added.min(axis=0) - margin, added.max(axis=0) + margin)
    return graph.add("output", nodes.Sum((steady, name)))


def _add_held(
    graph: Graph, source: str, low: Array, high: Array, activation: str = "identity"
) -> str:
    """Held within [low, high], x is high − relu(high − low − relu(x − low)), also when rounded."""
    above = add_affine(graph, f"{source}_above", source, 1, -low, "relu")
    room = add_affine(graph, f"{source}_room", above, -1, high - low, "relu")
    return add_affine(graph, f"{source}_held", room, -1, high, activation)


def _inputs(problem: Problem, fold: Fold, rows: int) -> tuple[Graph, list[Derived], Array]:
    """As `tree_inputs` gives them."""
    layout, graph, parts = problem.layout, new_graph(problem.layout.width), []
    plain = layout.plain
    if min(len(plain), rows) > MOST_DIMENSIONS:
        plain = np.sort(ranked_columns(problem, fold)[0])
    if len(plain):
        parts.append(graph.add("numbers", nodes.Take((ROWS,), tuple(plain.tolist()))))
    marks = sum(min(count, ONE_HOT_LIMIT) for count in layout.levels)
    categories, inputs = add_categories(
        graph, problem, fold, ONE_HOT_LIMIT * (marks < MOST_DIMENSIONS)
    )
    graph.outputs = (graph.add("columns", nodes.Concat((*parts, *categories))),)
    directions = np.zeros(graph.widths["columns"])
    directions[: len(plain)] = [layout.directions.get(column, 0) for column in plain]
    return graph, inputs, directions
