"""How a graph's scores become probabilities, decisions, values and intervals."""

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
    # (levels, outputs): evenly spaced quantiles, 0 to 1, of held-out (target − score)/noise.
    residuals: Array | None = None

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

    def intervals(self, scores: Array, noise: Array, coverage: float) -> Array:
        """(n, outputs, 2), with as many residuals left below as above."""
        if not 0 < coverage < 1:
            raise NeurotabError(f"The coverage must lie between 0 and 1, not {coverage!r}.")
        assert self.residuals is not None
        ends = np.quantile(self.residuals, [(1 - coverage) / 2, (1 + coverage) / 2], axis=0)
        return np.stack([self.values(scores + noise * end) for end in ends], axis=-1)
