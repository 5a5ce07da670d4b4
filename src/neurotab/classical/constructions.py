"""Networks of one hidden layer that are written down, not trained, to show what one can express."""

from collections.abc import Callable
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from neurotab.classical.arrays import finite_numbers, matrix
from neurotab.errors import NeurotabError
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array, Dense, Input

MOST_BOOLEAN_INPUTS = 16  # a table of n inputs can need 2ⁿ hidden units
MOST_STAIRS = 50_000
FIRST_SAMPLES = 8_193
HALVINGS = 60  # of the space between two samples, after which a change is taken to be a jump


def boolean_rows(inputs: int) -> Array:
    """All 2ⁿ rows of n zeros and ones, in counting order."""
    _require_few(inputs)
    return np.arange(2**inputs)[:, None] >> np.arange(inputs)[::-1] & 1


def from_truth_table(inputs: ArrayLike, outputs: ArrayLike) -> Graph:
    """Step units that give `outputs[i]` for `inputs[i]`, and 0 for any row that is not listed.

    Both hold zeros and ones, and there may be up to 16 inputs. Each hidden unit fires for exactly
    one row, and each output unit is the OR of the units whose rows make it true.
    """
    rows, values = matrix("The inputs", inputs), matrix("The outputs", outputs)
    _require_few(rows.shape[1])
    if len(rows) != len(values):
        raise NeurotabError(f"There are {len(rows)} rows of inputs and {len(values)} of outputs.")
    if not (np.isin(rows, (0, 1)).all() and np.isin(values, (0, 1)).all()):
        raise NeurotabError("A truth table may hold only 0 and 1, or False and True.")
    distinct, first, places = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    if (clashes := (values != values[first][places.ravel()]).any(axis=1)).any():
        row = rows[clashes.argmax()].astype(int).tolist()
        raise NeurotabError(f"The truth table gives the row {row} two different outputs.")
    # A layer needs a unit, even if no output listens to it.
    kept = np.flatnonzero(values[first].any(axis=1)) if values.any() else [0]
    rows, values = distinct[kept], values[first][kept]
    # With weights 2r − 1, the row r sums to its count of ones, and every other row to less.
    hidden = Dense(("x",), 2 * rows.T - 1, 0.5 - rows.sum(axis=1), activation="step")
    output = Dense(("hidden",), values, np.full(values.shape[1], -0.5), activation="step")
    return _one_hidden_layer(hidden, output)


def from_function(
    function: Callable[[float], float], low: float, high: float, tolerance: float
) -> Graph:
    """Sigmoid units and a linear output that stay within `tolerance` of a continuous function.

    The network is a staircase with one unit for each stair. The function is known only from
    samples, so a spike narrower than 1/8192 of [low, high] can be missed.
    """
    low, high, tolerance = finite_numbers("low, high and tolerance", [low, high, tolerance])
    if not (low < high and tolerance > 0):
        raise NeurotabError("low must be below high, and the tolerance above 0.")
    # The error, as shares of the tolerance: 0.4 from rounding to a stair, 0.4 from the smooth
    # edge of the nearest stair, 0.1 between samples, and under 0.1 from all the far stairs.
    x, y = _samples(function, low, high, 0.1 * tolerance)
    height = 0.8 * tolerance
    rises = np.diff(np.round((y - y[0]) / height))
    stairs = np.flatnonzero(rises) if rises.any() else np.zeros(1, np.intp)
    edges = (x[stairs] + x[stairs + 1]) / 2
    room = np.diff(edges, prepend=-np.inf, append=np.inf).clip(max=high - low)
    # At its neighbours' edges, each of n sigmoids is within 1/(10n) of 0 or 1.
    steepness = np.log(10 * len(edges)) / np.minimum(room[:-1], room[1:])
    hidden = Dense(("x",), steepness[None], -steepness * edges, activation="sigmoid")
    return _one_hidden_layer(hidden, Dense(("hidden",), height * rises[stairs, None], y[:1]))


def _samples(
    function: Callable[[float], float], low: float, high: float, change: float
) -> tuple[Array, Array]:
    """Points so close together that the function changes by at most `change` between them."""

    def values(points: Array) -> Array:
        found = finite_numbers("The function's values", [function(x) for x in points.tolist()])
        if found.shape != points.shape:
            raise NeurotabError("The function must give one number for one number.")
        return found

    x = np.linspace(low, high, FIRST_SAMPLES)
    y = values(x)
    for _ in range(HALVINGS):
        changes = np.abs(np.diff(y))
        if changes.sum() > 8 * change * MOST_STAIRS:
            raise NeurotabError(
                f"The network would need over {MOST_STAIRS:,} units: allow a larger tolerance."
            )
        # Neighbours are halved too: two samples on either side of a peak can look level.
        wide = np.flatnonzero(np.convolve(changes > change, np.ones(5), "same"))
        if not len(wide):
            return x, y
        middles = (x[wide] + x[wide + 1]) / 2
        x, y = np.insert(x, wide + 1, middles), np.insert(y, wide + 1, values(middles))
    jump = x[np.abs(np.diff(y)).argmax()]
    raise NeurotabError(f"The function jumps near {jump:.6g}, so it is not continuous.")


def _require_few(inputs: int) -> None:
    if not isinstance(inputs, Integral) or not 1 <= inputs <= MOST_BOOLEAN_INPUTS:
        raise NeurotabError(
            f"A truth table may have 1 to {MOST_BOOLEAN_INPUTS} inputs, not {inputs!r}: "
            "each further input doubles the number of hidden units."
        )


def _one_hidden_layer(hidden: Dense, output: Dense) -> Graph:
    found = {"x": Input((), len(hidden.weight)), "hidden": hidden, "output": output}
    return Graph(found, ["output"])
