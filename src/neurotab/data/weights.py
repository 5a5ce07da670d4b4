"""The weights that a user gives to rows and to classes."""

from typing import Any

import numpy as np

from neurotab.checks import require_number
from neurotab.errors import NeurotabError
from neurotab.network.nodes import Array
from neurotab.tables import Target


def per_row(name: str, values: Any, count: int) -> Array:
    array = np.asarray(values)
    if array.shape != (count,):
        raise NeurotabError(
            f"{name} has shape {array.shape}, but there are {count:,} rows, which need one each."
        )
    return array


def checked_weights(given: Any, count: int) -> Array:
    if given is None:
        return np.broadcast_to(1.0, count)  # takes no memory
    try:
        weights = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise NeurotabError(f"The row weights must be numbers: {error}.") from None
    weights = per_row("sample_weight", weights, count)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise NeurotabError("The row weights must be numbers that are not negative, with no gaps.")
    return weights


def sample_weights(given: Any, count: int) -> Array:
    weights = checked_weights(given, count)
    if not weights.any():
        raise NeurotabError("The row weights are all zero, so there is nothing to fit.")
    # Rounded, so that multiplying every weight by a constant changes nothing.
    return (weights / weights.max()).astype(np.float32).astype(np.float64)  # type: ignore[no-any-return]


def class_number(target: Target, label: Any, option: str) -> int:
    try:
        return int(target.encode(np.array([label], dtype=object))[0, 0])
    except NeurotabError:
        classes = ", ".join(map(repr, target.classes[:8].tolist()))
        raise NeurotabError(f"{option} names {label!r}, but the classes are {classes}.") from None


def class_weights(given: Any, target: Target, truth: Array, weights: Array) -> Array | None:
    if given is None:
        return None
    if target.kind == "multilabel":
        raise NeurotabError("class_weight needs one target column: use sample_weight instead.")
    if isinstance(given, str) and given == "balanced":
        totals = np.bincount(truth[:, 0].astype(np.intp), weights, len(target.classes))
        return 1 / np.where(totals > 0, totals, 1) * totals.mean()  # type: ignore[no-any-return]
    if not isinstance(given, dict):
        raise NeurotabError(f'class_weight must be "balanced" or a dict by label, not {given!r}.')
    result = np.ones(len(target.classes))
    for label, weight in given.items():
        require_number("each class_weight", weight)
        result[class_number(target, label, "class_weight")] = weight
    if not result.any():
        raise NeurotabError("The class weights are all zero, so there is nothing to fit.")
    return result
