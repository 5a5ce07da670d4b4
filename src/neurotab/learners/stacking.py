"""Unlike learners, joined by a combiner that sees only their out-of-fold scores."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from neurotab.checks import require_choice, require_number
from neurotab.data.problem import Problem
from neurotab.errors import NeurotabError
from neurotab.learners.bagging import Bagging, refit_all
from neurotab.learners.base import Fitted, Fitting, Learner, OutOfFold, require_learner
from neurotab.learners.calibration import comparable
from neurotab.learners.combining import Average, side_by_side
from neurotab.learners.jobs import Scope
from neurotab.learners.linear import Ridge
from neurotab.learners.racing import Race
from neurotab.learners.selection import in_common, select
from neurotab.model.model import ROWS
from neurotab.network.activations import Activation, activate
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array, Concat

COMBINER_TIME = 0.15  # the share of a time limit kept for a combiner that must be trained


@dataclass(repr=False, eq=False)
class Stacking(Learner):
    """`models` is a list of learners, or a dict of them by name. Any but a `Bagging` is bagged over
    five folds, which gives its out-of-fold scores.

    With no `combiner`, `rounds` of greedy selection with replacement weight the models' scores
    (Caruana and others, 2004) by the estimator's `metric`, and models of weight zero are left out.

    With `race`, a model that is far behind after its first fold goes no further. `refit` members of
    each model that is kept are trained again on all the rows, and get half its weight.
    """

    models: Sequence[Learner] | Mapping[str, Learner] = ()
    _: KW_ONLY
    combiner: Learner | None = None
    rounds: int = 20
    race: bool = False
    refit: int = 0

    def _bags(self) -> dict[str, Bagging]:
        require_choice("race", self.race, (True, False))
        require_number("refit", self.refit, whole=True)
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
        waiting = {
            name: bag.members(problem, rows, early.child(name, True)) for name, bag in bags.items()
        }
        # A time limit is shared out among jobs that are asked for together, and periods differ.
        racing = (
            self.race
            and self.combiner is None
            and np.isinf(scope.deadline)
            and problem.policy.times is None
        )
        shuffled = problem.policy.times is None and problem.policy.validation is None
        race = Race(problem, rows, scope, self.refit if shuffled else 0)
        yield from race.folds(waiting, self.rounds if racing else 0)
        joined = {name: bags[name].joined(problem, own) for name, own in race.members.items()}
        models = {name: fitted for name, fitted in joined.items() if fitted}
        whole = {name: fitted for name, fitted in models.items() if fitted.complete and fitted.oof}
        if not whole:  # out of time, or too few rows to hold any out
            first = dict(list(models.items())[:1])
            return _stack(partial(_weighted, problem, [1]), first) if first else None

        models = {name: comparable(fitted, problem) for name, fitted in whole.items()}
        common, scores = in_common(fitted.oof for fitted in models.values() if fitted.oof)
        if not len(common):
            raise NeurotabError("No row was held out by every model: use larger bags.")
        if self.combiner is not None:
            stack = yield from _with_combiner(self.combiner, problem, models, common, scores, scope)
            if stack is not None:
                return stack

        laws = [isinstance(bags[name].networks()[0], Ridge) for name in models]
        weights = dict(zip(models, select(problem, common, scores, self.rounds, laws), strict=True))
        chosen = [name for name in models if weights[name]]
        yield from race.refitting(chosen)
        for name in chosen:
            own = race.members[name], race.refits[name]
            if race.refits[name] and (larger := bags[name].joined(problem, *own)):
                models[name] = comparable(larger, problem)
        join = partial(_weighted, problem, [weights[name] for name in chosen])
        stack = _stack(join, {name: models[name] for name in chosen})
        blend = np.sum([w * part for w, part in zip(weights.values(), scores, strict=True)], axis=0)
        judged = models | race.dropped
        board = [
            judged[name].entry(name, problem, weights.get(name, 0))
            for name in bags
            if name in judged
        ]
        return replace(stack, oof=OutOfFold(common, blend), board=board)


def _with_combiner(
    learner: Learner,
    problem: Problem,
    models: dict[str, Fitted],
    rows: Array,
    scores: list[Array],
    scope: Scope,
) -> Fitting:
    link = Activation[problem.objective.link]  # the combiner ends in its inverse
    inner = problem.on_scores(rows, activate(link, np.hstack(scores))[0], with_columns=False)
    combiner = yield from _bagged(learner).fitting(
        inner, np.arange(len(rows)), None, scope.child("combiner")
    )
    if combiner is None:
        return None
    stack = _stack(partial(_combined, combiner.graph, link.name), models)
    board = [fitted.entry(name, problem, None) for name, fitted in models.items()]
    judged = combiner.oof and OutOfFold(rows[combiner.oof.rows], combiner.oof.scores)
    return replace(stack, oof=judged, board=board, members=stack.members + combiner.members)


def _bagged(learner: Learner) -> Bagging:
    return learner if isinstance(learner, Bagging) else Bagging(learner)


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
