"""The matrices that a plan reads, checked here because kernels do not check bounds."""

from typing import Any, TypeAlias

import numpy as np

from neurotab.errors import NeurotabError
from neurotab.network.nodes import Array

Matrix: TypeAlias = Any  # a two-dimensional array, or a SciPy sparse matrix

_NO_COLUMNS, _NO_STARTS = np.zeros(0, np.int32), np.zeros(0, np.int64)


def is_sparse(rows: Matrix) -> bool:
    return hasattr(rows, "tocsr")


def precision(rows: Matrix) -> np.dtype[Any]:
    """float32 rows are computed on as they are, and all others in float64."""
    return np.dtype(np.float32 if rows.dtype == np.float32 else np.float64)


def checked(rows: Matrix, columns: int, dtype: np.dtype[Any]) -> tuple[Array, Array, Array]:
    """Values (n, columns), or values (1, entries) with CSR's columns and row starts."""
    if rows.ndim != 2 or rows.shape[1] != columns:
        raise NeurotabError(f"The rows have shape {rows.shape}, where (n, {columns}) is needed.")
    if not is_sparse(rows):
        return np.ascontiguousarray(rows, dtype), _NO_COLUMNS, _NO_STARTS
    rows = rows.tocsr()
    entry_columns, starts = rows.indices, np.ascontiguousarray(rows.indptr, np.int64)
    ordered = len(starts) == rows.shape[0] + 1 and (np.diff(starts, prepend=0) >= 0).all()
    if not (
        ordered
        and starts[-1] <= min(len(entry_columns), len(rows.data))
        and entry_columns.min(initial=0) >= 0
        and entry_columns.max(initial=0) < min(columns, 2**31)
    ):
        raise NeurotabError("The sparse matrix is damaged: its indices point outside it.")
    values = np.ascontiguousarray(rows.data, dtype)[None]
    return values, np.ascontiguousarray(entry_columns, np.int32), starts


def stacked(upper: Matrix, lower: Matrix) -> Matrix:
    if not (is_sparse(upper) or is_sparse(lower)):
        return np.vstack([upper, lower])
    from scipy import sparse

    return sparse.vstack([upper, lower], format="csr")
