"""What every learner is: a description that asks for networks and makes one graph of them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from sklearn.base import BaseEstimator

from neurotab.data.problem import Problem
from neurotab.errors import NeurotabError
from neurotab.learners.features.derived import outputs_of
from neurotab.learners.jobs import Asks, Scope
from neurotab.model.summary import Entry
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array
from neurotab.training.trainer import History

FEWEST_ROWS_TO_STOP = 16  # with fewer, the validation rows would choose when to stop by chance

Fitting: TypeAlias = "Asks[Fitted | None]"  # None if the time ran out first


@dataclass(frozen=True)
class OutOfFold:
    """Scores for rows, from networks that did not train on them."""

    rows: Array
    scores: Array


@dataclass(frozen=True)
class Member:
    """One trained network. In the fitted graph, its nodes' names start with `path`."""

    path: str
    history: History
    seconds: float
    start_losses: tuple[float, ...]


@dataclass(frozen=True)
class Fitted:
    graph: Graph  # from the input ROWS to the scores
    oof: OutOfFold | None
    members: list[Member]
    # Trains on the given rows, with every choice that held-out rows made kept as it is.
    refit: Callable[[Problem, Array, Scope], Fitting]
    board: list[Entry] = field(default_factory=list)
    complete: bool = True  # no member was skipped for lack of time

    def entry(self, name: str, problem: Problem, weight: float | None) -> Entry:
        """This model's line on a leaderboard."""
        loss = problem.loss(self.oof.rows, self.oof.scores) if self.oof else None
        seconds = sum(member.seconds for member in self.members)
        weight = None if weight is None else float(weight)
        return {"member": name, "loss": loss, "weight": weight, "seconds": seconds}


class Learner(BaseEstimator):  # type: ignore[misc]
    def fitting(
        self, problem: Problem, rows: Array, validation: Array | None, scope: Scope
    ) -> Fitting:
        """Learn from `rows`. The `validation` rows, if given, may only decide when to stop."""
        raise NotImplementedError

    def refitting(self, problem: Problem, rows: Array, scope: Scope) -> Fitting:
        """A `Fitted.refit`, once the learner's parameters hold what the held-out rows chose."""
        return self.fitting(problem, rows, None, scope)

    def networks(self) -> list["Learner"]:
        """The networks that a fit is expected to train, checked, with repeats."""
        raise NotImplementedError

    def own_loss(self) -> str | None:
        """The regression loss that all its networks name, for the ensemble around them too."""
        return None


def require_learner(name: str, value: object) -> Learner:
    if not isinstance(value, Learner):
        raise NeurotabError(f"{name} must be a learner, such as Net() or Trees(), not {value!r}.")
    return value


def validated(
    learner: Learner, problem: Problem, rows: Array, validation: Array, scope: Scope
) -> Fitting:
    """Fit on `rows`, and score exactly the `validation` rows."""
    given = validation if len(validation) else None
    fitted = yield from learner.fitting(problem, rows, given, scope)
    if fitted is None or (fitted.oof and fitted.oof.rows is validation):
        return fitted
    scores = outputs_of(fitted.graph, problem, validation)
    return replace(fitted, oof=OutOfFold(validation, scores) if len(validation) else None)
