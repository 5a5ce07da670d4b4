"""`Trees`."""

from dataclasses import KW_ONLY, dataclass, replace

from neurotab.checks import require_choice, require_number
from neurotab.data.problem import Problem
from neurotab.engine.matrices import is_sparse
from neurotab.errors import NeurotabError
from neurotab.learners.base import FEWEST_ROWS_TO_STOP, Fitted, Fitting, Learner, Member, OutOfFold
from neurotab.learners.jobs import Scope
from neurotab.learners.trees.job import TreesJob
from neurotab.model.objective import objective_for
from neurotab.network.nodes import Array

MOST_OUTPUTS = 32  # for which trees are used unasked: they hold every output for every row
UNCHECKED_ROUNDS = 100  # the most, where there are too few rows to hold any out


@dataclass(repr=False, eq=False)
class Trees(Learner):
    """Gradient boosting with tables of threshold units. docs/learners.md has the parameters.

    In each round `depth` cuts make a code, and the code reads a table. That is an oblivious tree,
    and also a threshold network of two layers.
    """

    depth: int = 6
    rounds: int = 1000
    _: KW_ONLY
    learning_rate: float = 0.1
    l2: float = 3.0
    bins: int = 64
    subsample: float = 0.8
    columns: float = 2.0
    noise: float = 2.0
    loss: str | None = None
    crosses: bool = False
    screen: bool = False
    early_stopping: bool = True
    patience: int = 30
    validation_fraction: float = 0.2

    def networks(self) -> list[Learner]:
        require_number("depth", self.depth, 1, 9, whole=True)
        require_number("bins", self.bins, 2, 257, whole=True)
        for name in ("rounds", "patience"):
            require_number(name, getattr(self, name), 1, whole=True)
        for name in ("learning_rate", "l2", "noise"):
            require_number(name, getattr(self, name))
        require_number("columns", self.columns, 1)
        require_number("subsample", self.subsample, 0.001, 1.000001)
        require_number("validation_fraction", self.validation_fraction, 0.001, 1)
        for name in ("crosses", "screen", "early_stopping"):
            require_choice(name, getattr(self, name), (True, False))
        return [self]

    def own_loss(self) -> str | None:
        return self.loss and str(objective_for(self.loss, "regression", 1))

    def fitting(
        self, problem: Problem, rows: Array, validation: Array | None, scope: Scope
    ) -> Fitting:
        if is_sparse(problem.store.matrix):
            raise NeurotabError("Trees cannot read a sparse matrix: use X.toarray(), or a Net.")
        trees = self
        if self.early_stopping and validation is None and len(rows) >= FEWEST_ROWS_TO_STOP:
            split = problem.policy.holdout(rows, self.validation_fraction, scope.split_seed)
            rows, validation = split or (rows, None)
        if self.early_stopping and (validation is None or len(rows) < FEWEST_ROWS_TO_STOP):
            trees = replace(self, rounds=min(self.rounds, UNCHECKED_ROUNDS), early_stopping=False)
        (result,) = yield [TreesJob(trees, problem, rows, validation, scope)]
        if result is None:
            return None
        history = result.history
        member = Member(scope.path, history, result.seconds, (history.loss,))
        again = replace(self, rounds=int(history.best_epoch), early_stopping=False)
        oof = None if validation is None else OutOfFold(validation, result.scores)
        return Fitted(result.graph, oof, [member], again.refitting)
