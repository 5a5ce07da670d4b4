"""How a graph's scores become probabilities, decisions, values and quantiles."""

from dataclasses import dataclass, replace

import numpy as np

from neurotab.errors import NeurotabError
from neurotab.network.activations import sigmoid
from neurotab.network.nodes import Array


def log_total(scores: Array) -> Array:
    """log Σ e^score over each row: (n, 1)."""
    top = scores.max(axis=1, keepdims=True)
    return top + np.log(np.exp(scores - top).sum(axis=1, keepdims=True))  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Outputs:
    """`kind` is the target's. A binary model has one score: the logit of its second class."""

    kind: str
    # Classification: a binary row goes to class number `positive` from this probability on.
    threshold: float | None = None
    positive: int = 1
    # Regression, one entry for each output: value = max(centre + spread·score, floor).
    centre: Array | None = None
    spread: Array | None = None
    floor: Array | None = None
    # How a target lies around its score, from `held_out` rows, at a few rising scores: the `knots`,
    # (knots, outputs). `zero_shares`, of the same shape, are the chances of exactly 0. Of the other
    # targets, `residuals` has evenly spaced quantiles of (target − score)/noise, from 0 to 1, as
    # (levels, knots·outputs). Without knots there is one set of residuals, for all scores.
    residuals: Array | None = None
    knots: Array | None = None
    zero_shares: Array | None = None
    held_out: int = 0
    whole: bool = False  # the targets are whole numbers, and so then are their quantiles

    @property
    def unit(self) -> Array:
        """The spread, or 1 for a constant target."""
        assert self.spread is not None
        return np.where(self.spread > 0, self.spread, 1)

    def of_target(self, k: int) -> "Outputs":
        """For the scores of one target column alone."""
        scales = {name: getattr(self, name) for name in ("centre", "spread", "floor")}
        return replace(self, **{name: v[[k]] for name, v in scales.items() if v is not None})

    def answers(self, scores: Array) -> Array:
        """Scores in the user's terms: values or probabilities."""
        return self.values(scores) if self.kind == "regression" else self.probabilities(scores)

    def probabilities(self, scores: Array) -> Array:
        if self.kind == "regression":
            raise NeurotabError("A regression model has no probabilities.")
        if self.kind == "multiclass":
            return np.exp(scores - log_total(scores))  # type: ignore[no-any-return]
        logits = np.concatenate([-scores, scores], axis=1) if self.kind == "binary" else scores
        return sigmoid(logits)[0]  # type: ignore[no-any-return]

    def values(self, scores: Array) -> Array:
        assert self.centre is not None and self.spread is not None and self.floor is not None
        with np.errstate(over="ignore"):
            values: Array = self.centre + self.spread * scores
        return values.clip(self.floor, np.finfo(float).max)

    def decisions(self, scores: Array) -> Array:
        """(n, k): values, or class indices."""
        if self.kind == "regression":
            return self.values(scores)
        if self.kind == "multiclass":
            return scores.argmax(axis=1)[:, None]  # type: ignore[no-any-return]
        if self.threshold is None:
            return (scores > 0).astype(np.intp)
        if self.kind == "multilabel":
            return (self.probabilities(scores) >= self.threshold).astype(np.intp)
        chosen = self.probabilities(scores)[:, [self.positive]] >= self.threshold
        return np.where(chosen, self.positive, 1 - self.positive)

    def quantiles(self, scores: Array, noise: Array, shares: Array) -> Array:
        """(n, outputs, shares). Between two knots, a quantile is interpolated between theirs."""
        assert self.residuals is not None
        (count, width), levels = scores.shape, len(self.residuals)
        tables = self.residuals.reshape(levels, -1, width).T  # (outputs, knots, levels)
        found, knots = np.empty((len(shares), count, width)), np.arange(tables.shape[1])
        for k, table in enumerate(tables):
            place = zeros = np.zeros(count)
            if self.knots is not None and self.zero_shares is not None:
                place = np.interp(scores[:, k], self.knots[:, k], knots)
                zeros = np.interp(place, knots, self.zero_shares[:, k])
            own = (shares[:, None] - zeros) / np.maximum(1 - zeros, 1e-300)  # among the others
            lower, upper = (
                np.interp(
                    knot * levels + own.clip(0) * (levels - 1), np.arange(table.size), table.ravel()
                )
                for knot in (np.floor(place), np.ceil(place))
            )
            ratios = (1 - place % 1) * lower + place % 1 * upper
            found[..., k] = np.where(own > 0, scores[:, k] + noise[:, k] * ratios, -np.inf)
        found[np.isinf(found) & (self.spread == 0)] = 0
        values = self.values(found).transpose(1, 2, 0)
        return values.round() if self.whole else values

    def supports(self, share: float) -> bool:
        """Of n held-out rows, a new one lies beyond them all on one side once in n + 1 times."""
        return min(share, 1 - share) * (self.held_out + 1) > 1 - 1e-9
