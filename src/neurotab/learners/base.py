"""What every learner is: a description that asks for networks and makes one graph of them.

A learner's `fit` is a generator. It yields a list of independent jobs, is sent their results, and
may then yield more. `together` merges several such generators, so however learners are nested,
all the networks that can be trained now reach the cores as one list.
"""

import hashlib
import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

import numpy as np
from sklearn.base import BaseEstimator

from neurotab.data.problem import Problem
from neurotab.engine.predictor import Predictor
from neurotab.errors import NeurotabError
from neurotab.model.model import CHUNK_VALUES, ROWS
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array, Input
from neurotab.storage.disk import gathered, on_disk
from neurotab.training.trainer import History

if TYPE_CHECKING:
    from neurotab.learners.net.job import Job, Trained
    from neurotab.learners.net.net import Net

T = TypeVar("T")
Asks: TypeAlias = Generator[list["Job"], list["Trained | None"], T]
Fitting: TypeAlias = "Asks[Fitted | None]"  # None if the time ran out first


@dataclass(frozen=True)
class Scope:
    """Where in an ensemble a learner is being fitted."""

    seed: int
    path: str = ""
    deadline: float = math.inf
    family: str | None = None  # jobs of one family share the time that is left
    split_seed: int = 0  # the same for a stack's members, so that their folds match

    def child(self, name: str, same_splits: bool = False) -> "Scope":
        digest = hashlib.sha256(f"{self.seed}/{name}".encode()).digest()
        seed, path = int.from_bytes(digest[:4]), f"{self.path}/{name}".lstrip("/")
        return replace(
            self, seed=seed, path=path, split_seed=self.split_seed if same_splits else seed
        )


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
    held: OutOfFold | None
    members: list[Member]
    # Trains on the given rows, with every choice that held-out rows made kept as it is.
    refit: Callable[[Problem, Array, Scope], Fitting]
    board: list[dict[str, Any]] = field(default_factory=list)
    complete: bool = True  # no member was skipped for lack of time

    def entry(self, name: str, problem: Problem, weight: float | None) -> dict[str, Any]:
        """This model's line on a leaderboard."""
        loss = problem.loss(self.held.rows, self.held.scores) if self.held else None
        seconds = sum(member.seconds for member in self.members)
        weight = None if weight is None else float(weight)
        return {"member": name, "loss": loss, "weight": weight, "seconds": seconds}


class Learner(BaseEstimator):  # type: ignore[misc]
    def fitting(self, problem: Problem, rows: Array, held: Array | None, scope: Scope) -> Fitting:
        """Learn from `rows`. The rows `held`, if given, may only decide when to stop."""
        raise NotImplementedError

    def networks(self) -> list["Net"]:
        """The networks that a fit is expected to train, with repeats."""
        raise NotImplementedError

    def set_params(self, **params: Any) -> Self:
        """`model=None` stands for a `Net()`, whose parameters can be set too."""
        from neurotab.learners.net.net import Net

        if getattr(self, "model", self) is None and any(k.startswith("model__") for k in params):
            params.setdefault("model", Net())
        super().set_params(**params)
        return self


def require_learner(name: str, value: object) -> Learner:
    if not isinstance(value, Learner):
        raise NeurotabError(f"{name} must be a Net, Bagging, Boosting or Stacking, not {value!r}.")
    return value


def together(generators: Sequence[Asks[T]]) -> Asks[list[T]]:
    """Run several generators in step, and return what each returns."""
    returned: dict[int, T] = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(generators)))
    while True:
        asked = {}
        for index, reply in replies.items():
            try:
                asked[index] = generators[index].send(reply)
            except StopIteration as end:
                returned[index] = end.value
        if not asked:
            return [returned[index] for index in range(len(generators))]
        results = iter((yield [job for jobs in asked.values() for job in jobs]))
        replies = {index: [next(results) for _ in jobs] for index, jobs in asked.items()}


def judged(learner: Learner, problem: Problem, rows: Array, held: Array, scope: Scope) -> Fitting:
    """Fit on `rows`, and score exactly the rows `held`."""
    fitted = yield from learner.fitting(problem, rows, held if len(held) else None, scope)
    if fitted is None or (fitted.held and fitted.held.rows is held):
        return fitted
    scores = score_rows(fitted.graph, problem, held)
    return replace(fitted, held=OutOfFold(held, scores) if len(held) else None)


def score_rows(graph: Graph, problem: Problem, rows: Array) -> Array:
    predictor = Predictor(graph, problem.rows.dtype)
    if on_disk(problem.rows) and len(rows):
        return np.concatenate([predictor(part) for part in gathered(problem.rows, rows)])
    size = max(4096, CHUNK_VALUES // problem.rows.shape[1] // 4)
    chunks = (rows[start : start + size] for start in range(0, max(len(rows), 1), size))
    return np.concatenate([predictor(problem.rows[chunk]) for chunk in chunks])


def new_graph(width: int) -> Graph:
    return Graph({ROWS: Input((), width)})
