"""The ways to bring a network's inputs to a common scale."""

import numpy as np

from neurotab.network.nodes import Array

SCALINGS = ("robust", "standard", "range", "none")


def scaling_of(sample: Array, scaling: str) -> tuple[Array, Array]:
    """The factor and shift of each column of `sample`. A constant column becomes 0."""
    if scaling == "none":
        return np.ones(sample.shape[1]), np.zeros(sample.shape[1])
    if scaling == "range":
        origin, unit = sample.min(axis=0), np.ptp(sample, axis=0)
    else:
        origin, unit = sample.mean(axis=0, dtype=float), sample.std(axis=0, dtype=float)
    if scaling == "robust":
        lower, origin, upper = np.quantile(sample, [0.25, 0.5, 0.75], axis=0)
        unit = np.where(upper > lower, upper - lower, unit)
    varies = unit > 1e-12 * np.abs(origin)  # by more than rounding
    factor = np.divide(1, unit, out=np.zeros(len(unit)), where=varies)
    return factor, -origin * factor
