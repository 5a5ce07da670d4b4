"""One feed-forward network."""

from dataclasses import replace

from neurotab.data.problem import Problem
from neurotab.learners.base import FEWEST_ROWS_TO_STOP, Fitted, Fitting, Learner, Member, OutOfFold
from neurotab.learners.jobs import Scope
from neurotab.learners.net.job import NetJob
from neurotab.learners.net.parameters import NetParameters
from neurotab.model.objective import CrossEntropy
from neurotab.network.nodes import Array
from neurotab.training.restarts import best_start


class Net(NetParameters, Learner):
    """A plain network on scaled inputs. `Net(hidden=())` is logistic or linear regression.

    docs/learners.md describes every parameter, and what each "auto" becomes.
    """

    def own_loss(self) -> str | None:
        named = self.loss not in ("auto", CrossEntropy.name)
        return str(self.objective()) if named else None

    def networks(self) -> list[Learner]:
        net = self.settled()
        return [net] * net.restarts

    def fitting(
        self, problem: Problem, rows: Array, validation: Array | None, scope: Scope
    ) -> Fitting:
        net = self.settled()
        if self.early_stopping == "auto" and len(rows) < FEWEST_ROWS_TO_STOP:
            net.early_stopping = False
        if validation is None and net.early_stopping:
            split = problem.policy.holdout(rows, net.validation_fraction, scope.split_seed)
            rows, validation = split or (rows, None)
        scopes = [scope.child(f"start{index}") for index in range(net.restarts)]
        results = yield [NetJob(net, problem, rows, validation, start) for start in scopes]
        starts = [result for result in results if result]
        if not starts:
            return None
        fit = best_start([(start.graph, start.history) for start in starts])
        best = next(start for start in starts if start.graph is fit.graph)
        seconds = sum(start.seconds for start in starts)
        member = Member(scope.path, fit.history, seconds, tuple(fit.start_losses))
        if net.early_stopping and validation is not None:
            net = replace(net, epochs=best.history.best_epoch, min_steps=0)
        refit = replace(net, early_stopping=False).refitting
        return Fitted(
            best.graph,
            None if validation is None else OutOfFold(validation, best.scores),
            [member],
            refit,
        )
