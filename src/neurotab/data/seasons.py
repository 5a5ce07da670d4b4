"""Whether a table can tell the time of year from a change that happened once."""

from typing import Any

import numpy as np

from neurotab.network.nodes import Array
from neurotab.tables import Encoding, Target, row_count, take_rows
from neurotab.tables.parsing.dates import YEAR

SAMPLE_ROWS = 50_000
PERIODS = 26  # in a year
FEWEST_PERIODS = 5  # that must have come round again
LEAST_T = 3.0


def without_false_seasons(encoding: Encoding, table: Any, y: Any, target: Target) -> Encoding:
    """A date keeps its time of year if it spans two years, or if the target's course repeats.

    Otherwise a shift in level would be fitted as a season, and forecast to be undone next year.
    Within the training range the trend says all that the time of year did.
    """
    doubtful = [c for c in encoding.used if "year_sin" in c.parts and c.high - c.low < 2 * YEAR]
    for column in doubtful:
        if column.high - column.low > YEAR:
            rows, layout = slice(0, None, row_count(table) // SAMPLE_ROWS + 1), encoding.layout
            trend = encoding.encode(take_rows(table, rows))[:, layout.sources.index(column.name)]
            seconds = column.centre[0] + column.spread[0] * trend.astype(float) - column.low
            if _repeats(seconds, target.encode(take_rows(y, rows))[:, 0]):
                continue
        encoding = encoding.with_column(
            column.with_parts({*column.parts} - {"year_sin", "year_cos"})
        )
    return encoding


def _repeats(seconds: Array, y: Array) -> bool:
    """Whether the two years' means of the same periods agree, apart from a straight line."""
    periods = (seconds * PERIODS / YEAR).astype(np.intp).clip(0, 2 * PERIODS - 1)
    counts = np.bincount(periods, minlength=2 * PERIODS).reshape(2, -1)
    both = np.flatnonzero(counts.all(axis=0))
    if len(both) < FEWEST_PERIODS:
        return False
    y = y / (np.abs(y).max() or 1)
    means = (np.bincount(periods, y, 2 * PERIODS).reshape(2, -1)[:, both] / counts[:, both]).T
    first, second = (means - np.vander(both, 2) @ np.polyfit(both, means, 1)).T
    r = first @ second / np.sqrt((first @ first) * (second @ second) + 1e-300)
    return bool(r * np.sqrt(len(both) - 3) > LEAST_T * np.sqrt(max(1 - r * r, 0)))
