"""The scores that a model is reported by."""

from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from neurotab.data.problem import Task
from neurotab.model.outputs import Outputs
from neurotab.network.nodes import Array


def measure(
    outputs: Outputs,
    names: tuple[str, ...],
    scores: Array,
    truth: Array,
    weights: Array | None = None,
    with_auc: bool = True,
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
            unit = float(max(np.abs(y).max(), np.abs(guess).max())) or 1  # keeps squares in range
            error, variance = mean(((guess - y) / unit) ** 2), mean(((y - mean(y)) / unit) ** 2)
            r2 = 1 - error / variance if variance else float(error == 0)
            return {"rmse": unit * error**0.5, "mae": mean(np.abs(guess - y)), "r2": r2}
        own = scores if outputs.kind == "multiclass" else scores[:, [column]]
        losses = Task(outputs.kind, own.shape[1], "cross_entropy").row_losses(own, y[:, None])
        result = {"log_loss": mean(losses), "accuracy": mean(guess == y)}
        if (
            with_auc
            and outputs.kind != "multiclass"
            and len(np.unique(y if weights is None else y[weights > 0])) > 1
        ):
            result["auc"] = float(roc_auc_score(y, own[:, 0], sample_weight=weights))
        return result

    return over_outputs(names, [one(column) for column in range(len(names))])


def over_outputs(names: tuple[str, ...], each: list[dict[str, float]]) -> dict[str, Any]:
    if len(each) == 1:
        return each[0]
    shared = [key for key in each[0] if all(key in result for result in each)]
    means = {key: float(np.mean([result[key] for result in each])) for key in shared}
    return means | {"outputs": dict(zip(names, each, strict=True))}
