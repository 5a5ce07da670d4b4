"""The order in which a stack's members train: first folds, the other folds, and refits."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from neurotab.data.problem import Problem
from neurotab.learners.base import Fitted, Fitting
from neurotab.learners.calibration import comparable
from neurotab.learners.jobs import Asks, Scope, by_name, together
from neurotab.learners.selection import far_behind, in_common, select
from neurotab.network.nodes import Array

FIRST_MEMBER = "member1"


@dataclass
class Race:
    """What has been trained so far, by the name of the model and then of the member."""

    problem: Problem
    rows: Array
    scope: Scope
    refit: int  # members of each model
    members: dict[str, dict[str, Fitted | None]] = field(default_factory=dict)
    refits: dict[str, dict[str, Fitted]] = field(default_factory=dict)
    dropped: dict[str, Fitted] = field(default_factory=dict)  # their first members

    def folds(self, waiting: dict[str, dict[str, Fitting]], rounds: int) -> Asks[None]:
        """With `rounds` of selection, the first members are judged before the others start."""
        self.members, promising = {name: {} for name in waiting}, []
        if rounds and len(waiting) > 1:
            firsts = yield from by_name({name: o.pop(FIRST_MEMBER) for name, o in waiting.items()})
            self.members = {name: {FIRST_MEMBER: fitted} for name, fitted in firsts.items()}
            promising = self._judge(rounds)
        self.members = {name: o for name, o in self.members.items() if name not in self.dropped}
        # A refit is the longest job, and other cores would wait for it. One that turns out not to
        # be needed is thrown away, so the model does not depend on the cores.
        early = self.refitting(promising if self.scope.cores > 1 else ())
        yield from together([early, *(self._rest(name, waiting[name]) for name in self.members)])

    def _judge(self, rounds: int) -> list[str]:
        """Drops the models that are far behind, and returns those that would have weight."""
        firsts = {name: own[FIRST_MEMBER] for name, own in self.members.items()}
        racers = {name: comparable(o, self.problem) for name, o in firsts.items() if o and o.oof}
        if len(racers) < 2:
            return []
        common, scores = in_common(own.oof for own in racers.values() if own.oof)
        if not len(common):
            return []
        weights = select(self.problem, common, scores, rounds, [False] * len(scores))
        behind = far_behind(self.problem, common, scores, weights)
        self.dropped = {name: racers[name] for name, far in zip(racers, behind, strict=True) if far}
        return [
            name
            for name, weight in zip(racers, weights, strict=True)
            if weight and name not in self.dropped
        ]

    def _rest(self, name: str, waiting: dict[str, Fitting]) -> Asks[None]:
        self.members[name] |= yield from by_name(waiting)

    def refitting(self, names: Iterable[str]) -> Asks[None]:
        """Trains these models' first members again on all the rows, where that is yet to do."""
        waiting = {}
        for name in names:
            scope = replace(self.scope.child(name), family="refits")
            done = self.refits.setdefault(name, {})
            for index, own in enumerate([*self.members[name].values()][: self.refit], 1):
                if own and (key := f"refit{index}") not in done:
                    waiting[name, key] = own.refit(self.problem, self.rows, scope.child(key))
        for (name, key), fitted in (yield from by_name(waiting)).items():
            if fitted:
                self.refits[name][key] = fitted
