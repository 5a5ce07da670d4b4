"""The scores that a model is reported by."""

from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from neurotab.learners.problem import Task
from neurotab.model.outputs import Outputs
from neurotab.network.nodes import Array


def measure(
    outputs: Outputs,
    names: tuple[str, ...],
    scores: Array,
    truth: Array,
    weights: Array | None = None,
) -> dict[str, Any]:
    """Judge a graph's `scores` against `truth` from `Target.encode`.

    Several outputs are scored each on its own, under "outputs", and the rest are their means.
    """
    scores = scores.astype(np.float64)
    decisions = outputs.decisions(scores)

    def mean(values: Array) -> float:
        return float(np.average(values, weights=weights))

    def one(column: int) -> dict[str, float]:
        y, guess = truth[:, column], decisions[:, column]
        if outputs.kind == "regression":
            error, variance = mean((guess - y) ** 2), mean((y - mean(y)) ** 2)
            r2 = 1 - error / variance if variance else float(error == 0)
            return {"rmse": error**0.5, "mae": mean(np.abs(guess - y)), "r2": r2}
        own = scores if outputs.kind == "multiclass" else scores[:, [column]]
        losses = Task(outputs.kind, own.shape[1], "cross_entropy").row_losses(own, y[:, None])
        result = {"log_loss": mean(losses), "accuracy": mean(guess == y)}
        if outputs.kind != "multiclass" and y.min() != y.max():
            result["auc"] = float(roc_auc_score(y, own[:, 0], sample_weight=weights))
        return result

    each = [one(column) for column in range(len(names))]
    if len(each) == 1:
        return each[0]
    shared = [key for key in each[0] if all(key in result for result in each)]
    means = {key: float(np.mean([result[key] for result in each])) for key in shared}
    return means | {"outputs": dict(zip(names, each, strict=True))}
