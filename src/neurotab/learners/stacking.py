"""Unlike learners, joined by a combiner that sees only their out-of-fold scores."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial, reduce
from typing import Any, Self

import numpy as np
from scipy.special import entr

from neurotab.checks import require_number
from neurotab.data.problem import Problem
from neurotab.errors import NeurotabError
from neurotab.learners.bagging import Bagging, refit_all
from neurotab.learners.base import Fitted, Fitting, Learner, OutOfFold, require_learner
from neurotab.learners.calibration import calibrated
from neurotab.learners.combining import Average, side_by_side
from neurotab.learners.jobs import Scope, together
from neurotab.learners.linear import Ridge
from neurotab.model.model import ROWS
from neurotab.network.activations import Activation, activate
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array, Concat

SELECTION_VALUES = 100_000  # scores that greedy selection looks at, for each model
EVEN_PRIOR = 5.0  # the pull towards equal weights, in nats of likelihood for each nat of entropy
COMBINER_TIME = 0.15  # the share of a time limit kept for a combiner that must be trained


@dataclass(repr=False, eq=False)
class Stacking(Learner):
    """`models` is a list of learners, or a dict of them by name. Any but a `Bagging` is bagged over
    five folds, which gives its out-of-fold scores.

    With no `combiner`, `rounds` of greedy selection with replacement weight the models' scores
    (Caruana and others, 2004) by the estimator's `metric`, and models of weight zero are left out.
    """

    models: Sequence[Learner] | Mapping[str, Learner] = ()
    _: KW_ONLY
    combiner: Learner | None = None
    rounds: int = 20

    def _bags(self) -> dict[str, Learner]:
        require_number("rounds", self.rounds, 1, whole=True)
        if not (models := self._named()):
            raise NeurotabError("Stacking needs a list of at least one learner.")
        return {name: _bagged(require_learner("each model", m)) for name, m in models.items()}

    def networks(self) -> list[Learner]:
        bags = list(self._bags().values())
        if self.combiner is not None:
            bags.append(_bagged(require_learner("combiner", self.combiner)))
        return [net for bag in bags for net in bag.networks()]

    def own_loss(self) -> str | None:
        losses = {bag.own_loss() for bag in self._bags().values()}
        if self.combiner is not None and self.combiner.own_loss():
            losses.add(self.combiner.own_loss())
        return losses.pop() if len(losses) == 1 else None

    def _named(self) -> dict[str, Learner]:
        models = self.models
        if isinstance(models, Mapping):
            return {str(name): model for name, model in models.items()}
        listed = models if isinstance(models, Sequence) else ()
        return {f"{type(model).__name__.lower()}{i}": model for i, model in enumerate(listed, 1)}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """A model's parameters go by its name, as in `net1__hidden`."""
        found: dict[str, Any] = super().get_params(deep)
        for name, model in self._named().items():
            if deep and isinstance(model, Learner) and name not in found:
                found |= {name: model} | {f"{name}__{k}": v for k, v in model.get_params().items()}
        return found

    def set_params(self, **params: Any) -> Self:
        if "models" in params:
            self.models = params.pop("models")
        named = self._named()
        if swapped := (params.keys() & named.keys()) - self.get_params(deep=False).keys():
            self.models = named | {name: params.pop(name) for name in swapped}
        return super().set_params(**params)  # type: ignore[no-any-return]

    def fitting(
        self, problem: Problem, rows: Array, validation: Array | None, scope: Scope
    ) -> Fitting:
        bags, early = self._bags(), scope
        if self.combiner is not None and np.isfinite(scope.deadline):
            spare = COMBINER_TIME * (scope.deadline - time.time())
            early = replace(scope, deadline=scope.deadline - spare)
        results = yield from together(
            [
                bag.fitting(problem, rows, None, early.child(name, True))
                for name, bag in bags.items()
            ]
        )
        models = {name: fitted for name, fitted in zip(bags, results, strict=True) if fitted}
        whole = {name: fitted for name, fitted in models.items() if fitted.complete and fitted.oof}
        models = whole or dict(list(models.items())[:1])
        if not whole:  # out of time, or too few rows to hold any out
            return _stack(partial(_weighted, problem, [1]), models) if models else None

        if problem.objective.kind != "regression":  # or an overconfident model would be passed over
            models = {name: calibrated(fitted, problem) for name, fitted in models.items()}
        parts = [fitted.oof for fitted in models.values() if fitted.oof]
        common = reduce(partial(np.intersect1d, assume_unique=True), [part.rows for part in parts])
        if not len(common):
            raise NeurotabError("No row was held out by every model: use larger bags.")
        scores = [part.scores[np.searchsorted(part.rows, common)] for part in parts]
        if self.combiner is not None:
            link = Activation[problem.objective.link]  # the combiner ends in its inverse
            inputs = activate(link, np.hstack(scores))[0]
            inner = problem.on_scores(common, inputs, with_columns=False)
            everyone, own = np.arange(len(common)), scope.child("combiner")
            combiner = yield from _bagged(self.combiner).fitting(inner, everyone, None, own)
            if combiner is not None:
                stack = _stack(partial(_combined, combiner.graph, link.name), models)
                board = [fitted.entry(name, problem, None) for name, fitted in models.items()]
                judged = combiner.oof and OutOfFold(common[combiner.oof.rows], combiner.oof.scores)
                members = stack.members + combiner.members
                return replace(stack, oof=judged, board=board, members=members)

        laws = [isinstance(bags[name].networks()[0], Ridge) for name in models]
        weights = dict(
            zip(models, _select(problem, common, scores, self.rounds, laws), strict=True)
        )
        chosen = {name: fitted for name, fitted in models.items() if weights[name]}
        stack = _stack(partial(_weighted, problem, [weights[name] for name in chosen]), chosen)
        blend = np.sum([w * part for w, part in zip(weights.values(), scores, strict=True)], axis=0)
        board = [fitted.entry(name, problem, weights[name]) for name, fitted in models.items()]
        return replace(stack, oof=OutOfFold(common, blend), board=board)


def _bagged(learner: Learner) -> Learner:
    return learner if isinstance(learner, Bagging) else Bagging(learner)


def _select(
    problem: Problem, rows: Array, scores: list[Array], rounds: int, laws: list[bool]
) -> list[float]:
    """Each round adds the model that lowers the mean's error most. The best round's mix is kept.

    Few rows can favour a model by chance, so unequal weights pay a penalty: their entropy's lack.
    """
    stride = scores[0].size // SELECTION_VALUES + 1
    rows, scores = rows[::stride], [part[::stride] for part in scores]
    alone = [problem.error(rows, part) for part in scores]
    leader, regression = int(np.argmin(alone)), problem.objective.kind == "regression"
    # Over twice its mean, a regression's loss is about a log-likelihood, as cross-entropy is.
    # Another metric pays the same share of its error.
    nats = 0.5 if regression else problem.loss(rows, scores[leader])
    if problem.objective.robust:  # wild targets add to every model's loss alike
        own = problem.objective.row_losses(scores[leader], problem.targets[rows])
        nats *= own.mean() / (np.minimum(own, np.quantile(own, 0.8)).mean() + 1e-300)
    penalty = EVEN_PRIOR * alone[leader] / max(nats, 1e-300) / len(rows)
    counts, summed, each = np.zeros(len(scores)), np.zeros_like(scores[0]), np.eye(len(scores))
    best, lowest = each[leader], np.inf
    for size in range(1, rounds + 1):
        losses = np.array([problem.error(rows, (summed + part) / size) for part in scores])
        losses -= penalty * entr((counts + each) / size).sum(axis=1)
        pick = int(np.argmin(losses))
        counts[pick] += 1
        summed += scores[pick]
        if losses[pick] < lowest:
            best, lowest = counts / size, losses[pick]
    law = regression and laws[leader] and problem.metric is None
    if law and not _surely_better(problem, rows, best, scores, leader):
        best = each[leader]  # a law that fits best also holds outside the training range
    return [float(weight) for weight in best]


def _surely_better(
    problem: Problem, rows: Array, mix: Array, scores: list[Array], one: int
) -> bool:
    """Whether the mix beats one model by more than two standard errors."""
    blend, targets = np.einsum("m,mrk->rk", mix, scores), problem.targets[rows]
    own, mixed = (problem.objective.row_losses(part, targets) for part in (scores[one], blend))
    gains = (own - mixed) * problem.weights[rows]
    return bool(gains.sum() > 2 * np.sqrt((gains**2).sum()))


def _weighted(problem: Problem, weights: list[float], graphs: Mapping[str, Graph]) -> Graph:
    return Average(problem.objective, "logits").graph(graphs, weights)


def _combined(combiner: Graph, link: str, graphs: Mapping[str, Graph]) -> Graph:
    graph, scores = side_by_side(graphs)
    joined = graph.add("scores", Concat(tuple(scores), activation=link))
    graph.outputs = (graph.include(combiner, "combiner", {ROWS: joined}),)
    return graph


def _stack(join: Callable[[Mapping[str, Graph]], Graph], models: dict[str, Fitted]) -> Fitted:
    def refit(problem: Problem, rows: Array, scope: Scope) -> Fitting:
        return _stack(join, (yield from refit_all(models, problem, rows, scope)))

    graph = join({name: fitted.graph for name, fitted in models.items()})
    networks = [network for fitted in models.values() for network in fitted.members]
    return Fitted(graph, next(iter(models.values())).oof, networks, refit)
