"""The numbers that a column contributes, each a formula of its value.

A date is seconds since 1970 in local time, and a time is seconds since midnight.
"""

from typing import Literal

import numpy as np

from neurotab.tables.frames.cells import Floats
from neurotab.tables.parsing.dates import DAY, YEAR

Part = Literal[
    "value",
    "trend",
    "year_sin",
    "year_cos",
    "day_of_month",
    "weekday",
    "weekend",
    "hour",
    "hour_sin",
    "hour_cos",
]
CLOCK_PARTS: tuple[Part, ...] = ("hour", "hour_sin", "hour_cos")


def date_parts(span: float) -> tuple[Part, ...]:
    """The parts worth having over `span` seconds: a cycle must have had time to show."""
    cycles: list[tuple[float, tuple[Part, ...]]] = [
        (YEAR / 2, ("year_sin", "year_cos")),
        (90 * DAY, ("day_of_month",)),
        (7 * DAY, ("weekday", "weekend")),
        (DAY, CLOCK_PARTS),
    ]
    return ("trend", *(part for needed, parts in cycles if span >= needed for part in parts))


def compute_part(part: Part, values: Floats, low: float, high: float) -> Floats:
    """NaN stays NaN. `low` and `high` are the column's training range."""
    match part:
        case "value":
            return values
        case "trend":  # held, because a network would extend it without limit
            return np.clip(values, low, high)
        case "year_sin" | "year_cos":
            return _wave(part, values, YEAR)
        case "day_of_month":
            days = np.nan_to_num(values // DAY).astype(np.int64).astype("M8[D]")
            return np.where(np.isnan(values), np.nan, (days - days.astype("M8[M]")).view("i8") + 1)
        case "weekday":  # Monday is 0, and 1970 began on a Thursday
            return (values // DAY + 3) % 7
        case "weekend":
            return compute_part("weekday", values, low, high) // 5
        case "hour":
            return values % DAY / 3600
        case "hour_sin" | "hour_cos":
            return _wave(part, values, DAY)


def _wave(part: Part, seconds: Floats, period: float) -> Floats:
    angle = 2 * np.pi * (seconds % period) / period
    # Rounded, so that the sines of midnight and noon are the same number.
    wave: Floats = np.sin(angle) if part.endswith("sin") else np.cos(angle)
    return wave.round(12)
