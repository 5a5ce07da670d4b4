"""Reads the arrays that a person hands to a network of their own."""

import numpy as np
from numpy.typing import ArrayLike

from neurotab.errors import NeurotabError
from neurotab.network.nodes import Array


def finite_numbers(what: str, values: ArrayLike) -> Array:
    """A float64 copy. `what` starts the sentence of any error."""
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise NeurotabError(f"{what} must be a rectangular array of numbers.") from None
    if not np.isfinite(array).all():
        raise NeurotabError(f"{what} must be finite, with no NaN or infinity.")
    return array


def matrix(what: str, values: ArrayLike, width: int | None = None) -> Array:
    """(n, width), with n ≥ 1. A flat list is one column, unless `width` says that it is one row."""
    array = finite_numbers(what, values)
    shape = array.shape
    if array.ndim < 2:
        array = array.reshape((-1, 1) if width in (None, 1) else (1, -1))
    if array.ndim != 2 or not array.size or width not in (None, array.shape[1]):
        raise NeurotabError(
            f"{what} must have the shape (rows, {width or 'columns'}), not {shape}."
        )
    return array
