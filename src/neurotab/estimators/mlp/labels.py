"""Finds the classes in a target and numbers them."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import type_of_target, unique_labels

from neurotab.engine.matrices import is_sparse
from neurotab.errors import NeurotabError
from neurotab.network.nodes import Array

COUNTABLE = 4096  # whole numbers below this are counted, which is quicker than sorting them


def _countable(labels: Array) -> bool:
    whole = labels.dtype.kind in "iu" and labels.dtype != np.uint64
    return bool(whole and labels.min() >= 0 and labels.max() < COUNTABLE)


def classes_in(y: Any) -> Array:
    """The sorted labels or, for a matrix of yes-or-no labels, the numbers of its columns."""
    if type(y) is np.ndarray and y.ndim == 1 and y.size:
        if _countable(y):
            return np.flatnonzero(np.bincount(y)).astype(y.dtype)
        if y.dtype.kind in "biuU":
            return np.unique(y)
    if np.ndim(y) == 2 and "multioutput" in (kind := type_of_target(y)):
        raise NeurotabError(
            f"Unknown label type: y is {kind}, but several columns of labels must hold 0 and 1."
        )
    return np.asarray(unique_labels(y))


def encode(y: Any, classes: Array) -> Array:
    """(n, 1) positions in `classes`, which has every label, or (n, labels) of yes and no."""
    if y.ndim == 2:
        return np.asarray((y.toarray() if is_sparse(y) else y) > 0)
    if _countable(classes) and y.dtype.kind in "iu":
        positions = np.zeros(int(classes[-1]) + 1, np.int32)
        positions[classes] = np.arange(len(classes))
        return positions.take(y)[:, None]  # type: ignore[no-any-return]
    return np.asarray(np.searchsorted(classes, y))[:, None]


def decide(outputs: Array, unit: str) -> Array:
    """What `encode` would give for the likeliest labels."""
    return outputs.argmax(axis=1)[:, None] if unit == "softmax" else outputs > 0.5
