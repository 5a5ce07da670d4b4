"""Many copies of one learner, each trained on part of the rows and judged on the rest."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from neurotab.checks import require_choice, require_number
from neurotab.data.problem import Problem
from neurotab.data.splits import Split
from neurotab.learners.base import Fitted, Fitting, Learner, OutOfFold, validated
from neurotab.learners.combining import COMBINATIONS, Average
from neurotab.learners.copies import Copies
from neurotab.learners.jobs import Asks, Scope, by_name
from neurotab.network.nodes import Array


@dataclass(repr=False, eq=False)
class Bagging(Copies):
    """`n` copies of `model`, which is `Net()` if None.

    With `resample="folds"`, each holds out one of `folds` folds, drawn again once all are used.
    With "bootstrap", each trains on rows drawn with replacement. Either way a member stops early
    on the rows that it left out, and those give the score. `combine` averages "probabilities" or
    "logits", or takes a majority "vote".
    """

    model: Learner | None = None
    n: int = 5
    _: KW_ONLY
    resample: str = "folds"
    folds: int = 5
    combine: str = "probabilities"

    def _model(self) -> Learner:
        require_number("n", self.n, 1, whole=True)
        require_number("folds", self.folds, 2, whole=True)
        require_choice("resample", self.resample, ("folds", "bootstrap"))
        require_choice("combine", self.combine, COMBINATIONS)
        return super()._model()

    def networks(self) -> list[Learner]:
        return self._model().networks() * self.n

    def _splits(self, problem: Problem, rows: Array, seed: int) -> list[Split]:
        policy = problem.policy
        if self.resample == "bootstrap":
            return [policy.bootstrap(rows, seed + index) for index in range(self.n)]
        splits = policy.folds(rows, self.folds, seed) or [(rows, rows[:0])]
        if policy.given:  # use every one of the user's splits equally often
            return splits * max(1, self.n // len(splits))
        while len(splits) < self.n:
            splits += policy.folds(rows, self.folds, seed + len(splits)) or splits
        return splits[: self.n] if policy.times is None else splits[-self.n :]

    def fitting(
        self, problem: Problem, rows: Array, validation: Array | None, scope: Scope
    ) -> Fitting:
        return self.joined(problem, (yield from by_name(self.members(problem, rows, scope))))

    def members(self, problem: Problem, rows: Array, scope: Scope) -> dict[str, Fitting]:
        """Not yet started."""
        model, splits = self._model(), self._splits(problem, rows, scope.split_seed)
        scope = replace(scope, family=scope.path if scope.family is None else scope.family)
        named = {f"member{index}": split for index, split in enumerate(splits, 1)}
        return {name: validated(model, problem, *named[name], scope.child(name)) for name in named}

    def joined(
        self,
        problem: Problem,
        results: Mapping[str, Fitted | None],
        whole: Mapping[str, Fitted] = {},
    ) -> Fitted | None:
        """Any members that were trained on the `whole` of the rows share half the weight."""
        average = Average(problem.objective, self.combine)
        if not (members := {name: fitted for name, fitted in results.items() if fitted}):
            return None
        groups = [group for group in (members, whole) if group]
        weights = {name: 1 / len(group) / len(groups) for group in groups for name in group}
        everyone = {**members, **whole}
        return replace(
            _bag(average, everyone, weights),
            oof=_out_of_fold(average, members, problem),
            board=[fitted.entry(name, problem, weights[name]) for name, fitted in everyone.items()],
            complete=all(fitted and fitted.complete for fitted in results.values()),
        )


def _bag(average: Average, members: dict[str, Fitted], weights: dict[str, float]) -> Fitted:
    def refit(problem: Problem, rows: Array, scope: Scope) -> Fitting:
        return _bag(average, (yield from refit_all(members, problem, rows, scope)), weights)

    graphs = {name: fitted.graph for name, fitted in members.items()}
    networks = [network for fitted in members.values() for network in fitted.members]
    return Fitted(average.graph(graphs, list(weights.values())), None, networks, refit)


def _out_of_fold(
    average: Average, members: dict[str, Fitted], problem: Problem
) -> OutOfFold | None:
    """Each row's scores from the members that left it out."""
    parts = [fitted.oof for fitted in members.values() if fitted.oof]
    if not parts:
        return None
    opinions = [average.opinions(part.scores) for part in parts]
    counts = np.zeros(len(problem.targets), opinions[0].dtype)
    sums = np.zeros((len(counts), opinions[0].shape[1]), counts.dtype)
    for part, opinion in zip(parts, opinions, strict=True):
        sums[part.rows] += opinion
        counts[part.rows] += 1
    rows = np.flatnonzero(counts)
    return OutOfFold(rows, average.verdicts(sums[rows] / counts[rows, None]))


def refit_all(
    members: dict[str, Fitted], problem: Problem, rows: Array, scope: Scope
) -> Asks[dict[str, Fitted]]:
    """A member that there is no time to refit stays as it was."""
    refits = {name: own.refit(problem, rows, scope.child(name)) for name, own in members.items()}
    return {name: new or members[name] for name, new in (yield from by_name(refits)).items()}
