"""The unit of work that goes to a core, and how a learner asks for it.

A learner's `fitting` is a generator. It yields a list of independent jobs, is sent their results,
and may then yield more. `together` merges several such generators, so however learners are nested,
all the networks that can be trained now reach the cores as one list.
"""

import hashlib
import math
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar

from neurotab.data.problem import Problem
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array
from neurotab.training.trainer import History
from neurotab.training.watch import Watch

T = TypeVar("T")
K = TypeVar("K")


@dataclass(frozen=True)
class Scope:
    """Where in an ensemble a learner is being fitted."""

    seed: int
    path: str = ""
    deadline: float = math.inf
    family: str | None = None  # jobs of one family share the time that is left
    split_seed: int = 0  # the same for a stack's members, so that their folds match
    cores: int = 1  # that may decide when a job runs, and never what is fitted

    def child(self, name: str, same_splits: bool = False) -> "Scope":
        digest = hashlib.sha256(f"{self.seed}/{name}".encode()).digest()
        seed, path = int.from_bytes(digest[:4]), f"{self.path}/{name}".lstrip("/")
        return replace(
            self, seed=seed, path=path, split_seed=self.split_seed if same_splits else seed
        )


@dataclass(frozen=True)
class Trained:
    graph: Graph
    history: History
    seconds: float
    scores: Array  # of the validation rows


@dataclass(frozen=True)
class Job:
    """Train one network on `rows`. The `validation` rows may only decide when to stop."""

    learner: Any  # with its parameters settled
    problem: Problem
    rows: Array
    validation: Array | None
    scope: Scope

    def run(self, watch: Watch) -> Trained:
        raise NotImplementedError


Asks: TypeAlias = Generator[list[Job], list[Trained | None], T]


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


def by_name(generators: Mapping[K, Asks[T]]) -> Asks[dict[K, T]]:
    return dict(zip(generators, (yield from together(list(generators.values()))), strict=True))
