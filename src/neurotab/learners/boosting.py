"""Networks fitted one after another, each to what the ones before got wrong."""

import time
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial

import numpy as np

from neurotab.checks import require_choice, require_number
from neurotab.data.problem import Problem
from neurotab.learners.base import (
    FEWEST_ROWS_TO_STOP,
    Fitted,
    Fitting,
    Learner,
    OutOfFold,
)
from neurotab.learners.boosters import Booster, GradientBooster, ReweightingBooster
from neurotab.learners.copies import Copies
from neurotab.learners.features.derived import outputs_of
from neurotab.learners.jobs import Scope
from neurotab.model.summary import Entry
from neurotab.network.nodes import Array

METHODS: dict[str, type[Booster]] = {"gradient": GradientBooster, "adaboost": ReweightingBooster}


@dataclass(repr=False, eq=False)
class Boosting(Copies):
    """Up to `rounds` copies of `model`, which is `Net()` if None.

    "gradient" fits each to the Newton step of the loss. "adaboost" (SAMME) fits each to the rows
    reweighted towards the misclassified ones, and takes a weighted vote. `shrinkage` multiplies
    each round's contribution. The number of rounds is chosen on held-out rows, `patience` rounds
    after the best, unless `early_stopping` is off.
    """

    model: Learner | None = None
    rounds: int = 30
    _: KW_ONLY
    method: str = "gradient"
    shrinkage: float = 0.4
    early_stopping: bool = True
    patience: int = 4
    validation_fraction: float = 0.2

    def _model(self) -> Learner:
        require_choice("method", self.method, METHODS)
        require_number("rounds", self.rounds, 1, whole=True)
        require_number("patience", self.patience, 1, whole=True)
        require_number("shrinkage", self.shrinkage, 1e-6)
        require_number("validation_fraction", self.validation_fraction, 0.001, 1)
        return super()._model()

    def networks(self) -> list[Learner]:
        return self._model().networks() * self.rounds

    def fitting(
        self, problem: Problem, rows: Array, validation: Array | None, scope: Scope
    ) -> Fitting:
        model = self._model()
        if not self.early_stopping or len(rows) < FEWEST_ROWS_TO_STOP:
            validation = None
        elif validation is None:
            split = problem.policy.holdout(rows, self.validation_fraction, scope.split_seed)
            rows, validation = split or (rows, None)

        def fit_round(problem: Problem, rows: Array, scope: Scope) -> Fitting:
            return model.fitting(problem, rows, validation, scope)

        return self._boost([fit_round] * self.rounds, validation, problem, rows, scope)

    def _boost(
        self,
        fitters: Sequence[Callable[[Problem, Array, Scope], Fitting]],
        validation: Array | None,
        problem: Problem,
        rows: Array,
        scope: Scope,
    ) -> Fitting:
        booster = METHODS[self.method](problem, rows, self.shrinkage)
        seen = np.unique(rows) if validation is None else np.union1d(rows, validation)
        rounds: dict[str, Fitted] = {}
        best, lowest, scores, losses = 0, np.inf, None, []
        for index, fitter in enumerate(fitters, 1):
            began, name = time.time(), f"round{index}"
            fitted = yield from fitter(booster.next_problem(), rows, scope.child(name))
            if fitted is None or not booster.add(seen, outputs_of(fitted.graph, problem, seen)):
                break
            rounds[name] = fitted
            losses.append(None if validation is None else booster.loss(validation))
            if validation is None or losses[-1] < lowest:  # type: ignore[operator]
                best, lowest = index, losses[-1] or 0
                scores = (
                    None
                    if validation is None
                    else OutOfFold(validation, booster.scores(validation))
                )
            if index - best >= self.patience or 2 * time.time() - began > scope.deadline:
                break
        if not best:
            return None
        kept = dict(list(rounds.items())[:best])
        graph = booster.graph({name: fitted.graph for name, fitted in kept.items()})
        board: list[Entry] = [
            replace(fitted, oof=None).entry(name, problem, weight) | {"loss": loss}
            for (name, fitted), weight, loss in zip(
                kept.items(), booster.weights, losses, strict=False
            )
        ]
        refit = partial(self._boost, [fitted.refit for fitted in kept.values()], None)
        networks = [network for fitted in kept.values() for network in fitted.members]
        return Fitted(graph, scores, networks, refit, board)
