"""Checks rows, targets and weights. Clean arrays skip scikit-learn's slower general checks."""

import math
from typing import Any

import numpy as np
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import validate_data

from neurotab.engine.matrices import Matrix, is_sparse
from neurotab.errors import NeurotabError
from neurotab.network.nodes import Array

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def _surely_finite(array: Array) -> bool:
    """By NumPy's quickest sum that wakes no BLAS threads. One that overflows also says no."""
    return math.isfinite(np.einsum("ij->" if array.ndim == 2 else "i->", array))


def _plain_rows(X: Any, columns: int | None) -> bool:
    return (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.dtype in FLOATS
        and X.size > 0
        and columns in (None, X.shape[1])
    )


def _clean_targets(y: Any, rows: int) -> bool:
    return (
        type(y) is np.ndarray
        and y.shape[:1] == (rows,)
        and (y.ndim == 1 or (y.ndim == 2 and y.shape[1] > 1))
        and (y.dtype.kind in "biu" or (y.dtype in FLOATS and _surely_finite(y)))
    )


def _expected_columns(mlp: Any) -> int:
    """-1, which no array has, if the columns have names to compare."""
    fitted = vars(mlp)
    return -1 if "feature_names_in_" in fitted else int(fitted.get("n_features_in_", -1))


def prediction_rows(mlp: Any, X: Any) -> Matrix:
    if _plain_rows(X, _expected_columns(mlp)):  # the engine itself refuses NaN and infinity
        return X
    return validate_data(mlp, X, accept_sparse="csr", dtype=FLOATS, reset=False)


def training_data(mlp: Any, X: Any, y: Any, *, fresh: bool, numeric: bool) -> tuple[Matrix, Any]:
    """Rows, and targets (n,) or (n, k > 1). A `fresh` fit records the columns in `mlp`."""
    plain = _plain_rows(X, None if fresh else _expected_columns(mlp))
    if plain and _surely_finite(X) and _clean_targets(y, len(X)):
        vars(mlp).pop("feature_names_in_", None)
        mlp.n_features_in_ = X.shape[1]
        return X, y
    options = {"accept_sparse": "csr", "dtype": FLOATS, "multi_output": True}
    X, y = validate_data(mlp, X, y, y_numeric=numeric, reset=fresh, **options)
    if y.ndim == 2 and y.shape[1] == 1:
        y = column_or_1d(y.toarray() if is_sparse(y) else y, warn=True)
    return X, y


def row_weights(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights: Array = sample_weight
    if not (_clean_targets(weights, rows) and weights.dtype in FLOATS):
        weights = check_array(weights, ensure_2d=False, dtype=FLOATS, input_name="sample_weight")
    if weights.shape != (rows,):
        raise NeurotabError(f"sample_weight has shape {weights.shape}, where ({rows},) is needed.")
    if not weights.any():
        raise NeurotabError("Every sample weight is zero, so there is nothing to learn from.")
    return weights
