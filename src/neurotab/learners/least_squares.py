"""Ridge regression, with the penalty that leave-one-out validation chooses."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from neurotab.network.nodes import Array

COLLINEAR = 0.05  # the variance of a combination of standardised columns, below which it is so
JUDGED_ROWS = 2_000  # on which the penalty is chosen
PENALTIES = np.geomspace(1e-9, 100, 34)  # for each row, on standardised columns


class Line(NamedTuple):
    slopes: Array  # (columns, outputs)
    # Their part along combinations of columns that hardly vary. It relies on large slopes that
    # cancel, and gives a wild answer to a row in which those columns disagree.
    fragile: Array
    intercept: Array
    t: Array  # each column's largest |t|
    residuals: Array


def least_squares(x: Array, y: Array, weights: Array, directions: Array) -> Line:
    """A slope has the sign of its column's direction, unless that is 0, and so has each part."""
    weights, count = weights / weights.mean(), len(x)
    centre, mean = weights @ x / count, weights @ y / count
    root = np.sqrt(weights)[:, None]
    x, y = (x - centre) * root, (y - mean) * root
    spread = np.sqrt(np.einsum("rc,rc->c", x, x) / count)
    per_unit = np.divide(1, spread, out=np.zeros(len(spread)), where=spread > 1e-9 * np.abs(centre))
    x *= per_unit
    # x = U·diag(√e)·Vᵀ, from the smaller of the two Gram matrices.
    tall = count >= x.shape[1]
    e, vectors = np.linalg.eigh(x.T @ x if tall else x @ x.T)
    e, vectors = e[e > 1e-12 * e[-1]], vectors[:, e > 1e-12 * e[-1]]
    v = vectors if tall else x.T @ vectors / np.sqrt(e)
    along = v.T @ (x.T @ y) / np.sqrt(e)[:, None]  # Uᵀy
    shrink = e / (e + count * PENALTIES[:, None])  # (penalties, components)
    # Left out, a row's error is its residual over 1 − its leverage.
    some = slice(0, None, count // JUDGED_ROWS + 1)
    u = x[some] @ v / np.sqrt(e)
    free = np.maximum(1 - weights[some] / count - shrink @ (u * u).T, 1e-12)  # (penalties, rows)
    misses = (y[some] - u @ (shrink[:, :, None] * along)) / free[:, :, None]
    errors = np.mean(misses**2, axis=1)  # (penalties, outputs)
    best = int(np.argmin(errors.sum(axis=1)))
    gain = shrink[best] / np.sqrt(e)
    slopes = v @ (gain[:, None] * along)
    slopes = _with_directions(slopes, v, e, count * PENALTIES[best], directions)
    variances = np.outer(v**2 @ gain**2, errors[best]) + 1e-300
    t = (np.abs(slopes) / np.sqrt(variances)).max(axis=1)
    narrow, held = v[:, e < COLLINEAR * count], directions != 0
    fragile = narrow @ (narrow.T @ slopes)
    fragile[held] = fragile[held].clip(slopes[held].clip(max=0), slopes[held].clip(min=0))
    residuals, slopes = (y - x @ slopes) / root, slopes * per_unit[:, None]
    return Line(slopes, fragile * per_unit[:, None], mean - centre @ slopes, t, residuals)


def _with_directions(slopes: Array, v: Array, e: Array, penalty: float, directions: Array) -> Array:
    """The best slopes of those whose signs agree with `directions`, given the best of all.

    With the free ones fitted again, moving the others by d costs dᵀC⁻¹d, where C is their block of
    (XᵀX + penalty·I)⁻¹. That leaves a small non-negative least squares.
    """
    held = np.flatnonzero(directions)
    signs = directions[held, None]
    if (slopes[held] * signs >= 0).all():
        return slopes
    inverse = -(v * (e / (e + penalty))) @ v[held].T  # its columns for those, times the penalty
    inverse[held, np.arange(len(held))] += 1
    sizes, axes = np.linalg.eigh(inverse[held])
    whiten = (axes / np.sqrt(np.maximum(sizes, 1e-14))).T
    own = signs * np.column_stack([nnls(whiten * signs.T, whiten @ b)[0] for b in slopes[held].T])
    slopes += inverse @ whiten.T @ whiten @ (own - slopes[held])
    slopes[held] = own
    return slopes
