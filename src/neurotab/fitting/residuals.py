"""The shape of a regression's held-out errors, which may differ from low predictions to high."""

from dataclasses import replace

import numpy as np

from neurotab.data.prepare import Prepared
from neurotab.learners.base import OutOfFold
from neurotab.model.outputs import Outputs
from neurotab.network.nodes import Array

LEVELS = 401
KNOTS, ALL_KNOTS = 8, 32  # of one target, and of all together
POOLED_ROWS = 30  # a knot's shape is pulled towards the overall one as if by this many rows
COUNTED_ROWS = 200_000  # for the share of zeros


def with_residuals(
    prepared: Prepared, oof: OutOfFold, zeros: Array, measured: Array, ratios: Array
) -> Outputs:
    """`zeros` marks targets of `oof`. `ratios` are errors over noise, at its `measured` rows."""
    weights, width = prepared.problem.weights[oof.rows], ratios.shape[1]
    count = min(KNOTS, max(1, ALL_KNOTS // width))
    some = slice(0, None, len(zeros) // COUNTED_ROWS + 1)
    knots, zero_shares = np.empty((2, count, width))
    residuals = np.empty((LEVELS, count, width))
    for k, (scores, zero) in enumerate(zip(oof.scores.T, zeros.T, strict=True)):
        order = np.argsort(ratios[:, k])
        order = order[~zero[measured[order]] | zero[measured].all()]
        own = measured[order]
        knots[:, k] = np.quantile(scores[own], (np.arange(count) + 0.5) / count)
        for knot, unit in enumerate(np.eye(count)):  # a row counts for the two knots around it
            near = weights[some] * (np.interp(scores[some], knots[:, k], unit) + 1e-12)
            zero_shares[knot, k] = np.average(zero[some], weights=near)
            near = weights[own] * (
                np.interp(scores[own], knots[:, k], unit) + POOLED_ROWS / len(own)
            )
            residuals[:, knot, k] = _quantiles(ratios[order, k], near)
    truth = prepared.truth[oof.rows[some]]
    return replace(
        prepared.outputs,
        residuals=residuals.reshape(LEVELS, -1),
        knots=knots,
        zero_shares=zero_shares,
        held_out=len(oof.rows),
        whole=bool((truth == truth.round()).all()),
    )


def _quantiles(values: Array, weights: Array) -> Array:
    """Of rising values. With equal weights the i-th of n lies at i/(n + 1), so a new value is as
    likely to fall in any gap between them.
    """
    one = (weights**2).sum() / weights.sum()
    places = (np.cumsum(weights) + (one - weights) / 2) / (weights.sum() + one)
    return np.interp(np.linspace(0, 1, LEVELS), places, values)
