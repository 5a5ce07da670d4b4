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
from neurotab.model.model import ROWS, new_graph
from neurotab.network import nodes
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array
from neurotab.training.blas import single_threaded_blas
from neurotab.training.trainer import History
from neurotab.training.watch import Watch

SAMPLE_ROWS = 20_000
MOST_DIMENSIONS = 600  # the lesser of rows and columns; past it, the columns are screened
JUDGED_ROWS = 2_000  # on which the penalty is chosen
PENALTIES = np.geomspace(1e-9, 100, 34)  # for each row, on standardised columns
CERTAIN = 5.0  # the t statistic from which a coefficient is followed beyond the training range
FAR_RANGES = 10.0  # for this many times its length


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
        sane = fold.sample[~np.isin(fold.sample, problem.absurd_rows)]
        rows = problem.store.sample(sane if len(sane) else fold.sample, SAMPLE_ROWS)
        graph, inputs = _inputs(problem, fold, len(rows))
        parts = [problem.store.matrix, *(each.values for each in inputs)]
        x = Predictor(graph, problem.store.dtype)(np.hstack([part[rows] for part in parts]))
        y, weights = objective.dense(problem.targets[rows]), problem.weights[rows]
        if log:
            y = problem.centre + problem.spread * y
            if objective.kind != "regression" or y.min() <= 0:
                raise NeurotabError("Ridge(log=True) needs a target that is always above 0.")
        with single_threaded_blas():
            fit = _least_squares(x.astype(float), np.log(y) if log else y, weights)
        slopes, intercept, t, residuals = fit

        if objective.kind != "regression":  # the log-odds of two normal classes
            scale = 1 / np.maximum(np.average(residuals**2, axis=0, weights=weights), 1e-3)
            mean = np.average(y, axis=0, weights=weights)
            slopes, intercept = (
                slopes * scale,
                (intercept - mean) * scale + problem.constant_scores(rows),
            )
        elif log:  # from the median to the mean, or to whatever the loss asks for
            intercept = intercept + np.log(objective.typical(np.exp(residuals), weights))
        else:
            intercept = intercept + objective.typical(residuals, weights)

        # A column is followed far beyond its training range only if it is one of the user's numbers
        # and surely matters, so that an absurd value in another is harmless.
        own = np.arange(len(t)) < graph.widths.get("numbers", 0)
        margin = np.ptp(x, axis=0) * np.where(t > CERTAIN, FAR_RANGES, 0.5) * own
        name = _add_held(graph, "columns", x.min(axis=0) - margin, x.max(axis=0) + margin)
        name = graph.add("output", nodes.Dense((name,), slopes, intercept))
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


def _add_held(
    graph: Graph, source: str, low: Array, high: Array, activation: str = "identity"
) -> str:
    """Held within [low, high], x is low + relu(x − low) − relu(x − high)."""
    above, over = (
        add_affine(graph, f"{source}_{name}", source, 1, -edge, "relu")
        for name, edge in (("above", low), ("over", high))
    )
    within = graph.add(f"{source}_within", nodes.Sum((above, over), (1, -1)))
    return add_affine(graph, f"{source}_held", within, 1, low, activation)


def _inputs(problem: Problem, fold: Fold, rows: int) -> tuple[Graph, list[Derived]]:
    layout, graph, parts = problem.layout, new_graph(problem.layout.width), []
    plain = np.arange(layout.numbers + layout.flags)
    if min(len(plain), rows) > MOST_DIMENSIONS:
        plain = np.sort(ranked_columns(problem, fold)[0])
    if len(plain):
        parts.append(graph.add("numbers", nodes.Take((ROWS,), tuple(plain.tolist()))))
    marks = sum(min(count, ONE_HOT_LIMIT) for count in layout.levels)
    categories, inputs = add_categories(
        graph, problem, fold, ONE_HOT_LIMIT * (marks < MOST_DIMENSIONS)
    )
    graph.outputs = (graph.add("columns", nodes.Concat((*parts, *categories))),)
    return graph, inputs


def _least_squares(x: Array, y: Array, weights: Array) -> tuple[Array, Array, Array, Array]:
    """Slopes (columns, outputs), the intercept, each column's largest |t|, and the residuals."""
    weights, count = weights / weights.mean(), len(x)
    centre, mean = weights @ x / count, weights @ y / count
    root = np.sqrt(weights)[:, None]
    x, y = (x - centre) * root, (y - mean) * root
    spread = np.sqrt(np.einsum("rc,rc->c", x, x) / count)
    per_unit = np.divide(1, spread, out=np.zeros(len(spread)), where=spread > 1e-9 * np.abs(centre))
    x *= per_unit
    # x = U·diag(√e)·Vᵀ, from the smaller of the two Gram matrices.
    tall = count >= x.shape[1]
    e, vectors = np.linalg.eigh(x.T @ x if tall else x @ x.T)
    e, vectors = e[e > 1e-12 * e[-1]], vectors[:, e > 1e-12 * e[-1]]
    v = vectors if tall else x.T @ vectors / np.sqrt(e)
    along = v.T @ (x.T @ y) / np.sqrt(e)[:, None]  # Uᵀy
    shrink = e / (e + count * PENALTIES[:, None])  # (penalties, components)
    # Left out, a row's error is its residual over 1 − its leverage.
    some = slice(0, None, count // JUDGED_ROWS + 1)
    u = x[some] @ v / np.sqrt(e)
    free = np.maximum(1 - weights[some] / count - shrink @ (u * u).T, 1e-12)  # (penalties, rows)
    misses = (y[some] - u @ (shrink[:, :, None] * along)) / free[:, :, None]
    errors = np.mean(misses**2, axis=1)  # (penalties, outputs)
    best = int(np.argmin(errors.sum(axis=1)))
    gain = shrink[best] / np.sqrt(e)
    slopes = v @ (gain[:, None] * along)
    variances = np.outer(v**2 @ gain**2, errors[best]) + 1e-300
    t = (np.abs(slopes) / np.sqrt(variances)).max(axis=1)
    residuals, slopes = (y - x @ slopes) / root, slopes * per_unit[:, None]
    return slopes, mean - centre @ slopes, t, residuals
