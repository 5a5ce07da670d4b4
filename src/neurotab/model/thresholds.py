"""What each threshold on a probability would do, and the choice of one."""

from typing import Any, NamedTuple

import numpy as np

from neurotab.checks import require_number
from neurotab.errors import NeurotabError
from neurotab.model.metrics import class_weights_by_score, likeliest_first
from neurotab.network.activations import sigmoid
from neurotab.network.nodes import Array
from neurotab.records import Finite, Record

STEPS = 128  # even ones through each class's rows
TAIL_STEPS = 24  # and ever finer ones at each end
FEWEST_FLAGGED = 10  # rows, for a precision to mean anything
TABLE_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75)
TABLE_HEADINGS = ("threshold", "flagged", "precision", "recall", "lift")


class Curve(Record, frozen=True):
    """The weight of each of two classes in bins of the score. A row's weight is about 1."""

    edges: tuple[Finite, ...]  # rising logits of the second class, between the bins
    weights: tuple[tuple[Finite, Finite], ...]

    def __post_init__(self) -> None:
        weights = np.reshape(self.weights, (-1, 2))
        whole = len(weights) == len(self.edges) + 1 and (weights >= 0).all()
        if not (whole and weights.any(axis=0).all() and weights.any(axis=1).all()):
            raise ValueError("The curve of thresholds is not whole")

    @classmethod
    def of(cls, scores: Array, y: Array, weights: Array) -> "Curve | None":
        """None if a class is absent."""
        scores, y, weights = (part[weights > 0] for part in (scores.astype(float), y, weights))
        ranks, distinct = class_weights_by_score(scores, y, weights), np.unique(scores)
        if not ranks.any(axis=0).all():
            return None
        tail = np.geomspace(1e-5, 1 / STEPS, TAIL_STEPS)
        shares = np.r_[tail, np.arange(1, STEPS) / STEPS, 1 - tail]
        found = [np.searchsorted(own, shares * own[-1]) for own in ranks.cumsum(axis=0).T]
        firsts = np.setdiff1d([found, np.add(found, 1)][len(ranks) > 4 * STEPS :], [0, len(ranks)])
        sums = np.add.reduceat(ranks, np.r_[0, firsts])
        edges = (distinct[firsts - 1] + distinct[firsts]) / 2
        return cls(tuple(edges.tolist()), tuple(map(tuple, sums.tolist())))

    def points(self, positive: int) -> "Points":
        logits = np.array(self.edges[::-1]) if positive else -np.array(self.edges)
        thresholds = np.r_[np.minimum(sigmoid(logits)[0], np.nextafter(1, 0)), 0]
        false, true = likeliest_first(np.array(self.weights), positive).cumsum(axis=0).T
        return Points(thresholds, false, true)


class Points(NamedTuple):
    """By falling threshold, the weight of the rows that reach it. The last one flags them all."""

    thresholds: Array
    false: Array
    true: Array

    def measures(self) -> dict[str, Array]:
        """By the names in `TABLE_HEADINGS`. The lift is the precision over that of chance."""
        flagged = self.false + self.true
        precision = self.true / flagged
        shares = flagged / flagged[-1], precision, self.true / self.true[-1]
        return dict(
            zip(TABLE_HEADINGS, (self.thresholds, *shares, precision / precision[-1]), strict=True)
        )

    def table(self) -> list[list[float]]:
        """A few thresholds, from strict to lenient."""
        measures = self.measures()
        places = np.unique(np.searchsorted(measures["flagged"], TABLE_SHARES))
        return np.column_stack(list(measures.values()))[places].tolist()  # type: ignore[no-any-return]

    def chosen(self, precision: Any, recall: Any, costs: Any) -> dict[str, float]:
        """The measures at the threshold that meets the one aim that is not None."""
        if [precision, recall].count(None) + (costs is None) != 2:
            raise NeurotabError("Give exactly one of precision, recall and costs.")
        measures = self.measures()
        if costs is not None:
            place, measures["cost"] = self._cheapest(costs)
        elif recall is not None:
            require_number("recall", recall, 1e-9, np.nextafter(1, 2))
            place = int(np.argmax(measures["recall"] >= recall))
        else:
            require_number("precision", precision, 1e-9, np.nextafter(1, 2))
            judged = np.where(self.false + self.true >= FEWEST_FLAGGED, measures["precision"], 0)
            if judged.max() < precision:
                raise NeurotabError(
                    f"No threshold reaches a precision of {precision:g}: the best on at least "
                    f"{FEWEST_FLAGGED} held-out rows is {judged.max():.3f}."
                )
            place = int(np.flatnonzero(judged >= precision)[-1])
        return {name: float(values[place]) for name, values in measures.items()}

    def _cheapest(self, costs: Any) -> tuple[int, Array]:
        """Its place, and every threshold's cost for each row.

        True probabilities are best cut at false alarm/(miss + false alarm). The lowest cost on the
        held-out rows is partly chance, so it wins only by more than two standard errors.
        """
        if (
            isinstance(costs, str | dict)
            or not np.iterable(costs)
            or len(costs := list(costs)) != 2
        ):
            raise NeurotabError(f"costs must be those of (a miss, a false alarm), not {costs!r}.")
        for cost in costs:
            require_number("each of the costs", cost, 1e-300)
        miss, alarm = costs
        totals = miss * (self.true[-1] - self.true) + alarm * self.false
        usual, best = np.abs(self.thresholds - alarm / (miss + alarm)).argmin(), totals.argmin()
        hits, alarms = (abs(own[usual] - own[best]) ** 0.5 for own in (self.true, self.false))
        surely = totals[usual] - totals[best] > 2 * np.hypot(miss * hits, alarm * alarms)
        return int(best if surely else usual), totals / (self.false[-1] + self.true[-1])
