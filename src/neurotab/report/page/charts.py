"""The page's charts, as coordinates for the template to write as SVG.

They are not Matplotlib's, which takes longer to draw a page than a small table takes to fit. The
browser also sets the text, so it is escaped like all the rest and can be in any script.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from neurotab.network.nodes import Array

WIDTH, HEIGHT = 340, 230
TOP, RIGHT, BOTTOM = 10, 22, 40
LETTER = 6.2  # the width of a tick label's character
LONGEST_TICK, LONGEST_TITLE = 18, 32


class Series(NamedTuple):
    x: Any
    y: Any
    name: str = ""  # for the legend
    style: Literal["line", "faint", "guide", "dots", "cloud"] = "line"
    colour: int = 0


@dataclass(frozen=True)
class Axis:
    """It covers the data and `span`. With `names`, its values are positions in them."""

    title: str = ""
    span: Sequence[float] = ()
    names: Sequence[str] = ()
    dates: bool = False  # its values are seconds since 1970

    def ticks(self, values: Array) -> tuple[float, float, list[tuple[float, str]]]:
        """Its two ends, and the place and text of each tick."""
        if self.names:  # read from the top down
            names = [shortened(name, LONGEST_TICK) for name in self.names]
            return len(names) - 0.5, -0.5, list(enumerate(names))
        values = np.r_[values[np.isfinite(values)], self.span]
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
        margin = 0.03 * (high - low) if high - low > 1e-12 * abs(high) else 0.05 * abs(high) or 1
        if self.dates:
            places = low + (high - low) * np.array([0.1, 0.5, 0.9])
            unit: Any = "D" if high - low > 3 * 86_400 else "m"
            texts = np.datetime_as_string(places.astype("M8[s]"), unit)
            texts = texts if unit == "D" else np.array([t[5:].replace("T", " ") for t in texts])
            return low - margin, high + margin, list(zip(places, texts.tolist(), strict=True))
        return low - margin, high + margin, _round_ticks(low - margin, high + margin)


def _round_ticks(low: float, high: float) -> list[tuple[float, str]]:
    """Two to six multiples of 1, 2 or 5 times a power of ten, with the digits that they need."""
    power = 10.0 ** math.floor(math.log10((high - low) / 5.5))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= (high - low) / 5.5)
    places = [step * k for k in range(math.ceil(low / step), math.floor(high / step) + 1)]
    unit, suffix = next(
        (pair for pair in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if 1e12 > step >= pair[0]), (1, "")
    )
    return [(place, f"{place / unit:.12g}{suffix}" if place else "0") for place in places]


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def chart(title: str, x: Axis, y: Axis, series: Sequence[Series], note: str = "") -> dict[str, Any]:
    """What the template's `chart` macro draws."""
    values = [np.array([one.x, one.y], dtype=float).reshape(2, -1) for one in series]
    (x_low, x_high, x_ticks), (y_low, y_high, y_ticks) = (
        axis.ticks(both) for axis, both in zip((x, y), np.hstack(values), strict=True)
    )
    left = round(LETTER * max(len(text) for _, text in y_ticks)) + (26 if y.title else 10)
    right, bottom = WIDTH - RIGHT, HEIGHT - BOTTOM

    def across(value: Any) -> Any:
        return np.round(left + (value - x_low) / (x_high - x_low) * (right - left), 1)

    def down(value: Any) -> Any:
        return np.round(bottom - (value - y_low) / (y_high - y_low) * (bottom - TOP), 1)

    paths = []
    for one, points in zip(series, values, strict=True):
        xs, ys = points[:, np.isfinite(points).all(axis=0)]
        pairs = list(
            dict.fromkeys(f"{a:g} {b:g}" for a, b in zip(across(xs), down(ys), strict=True))
        )
        # A dot is a line of no length with round ends.
        joint = "h0M" if one.style in ("dots", "cloud") else "L"
        paths += [(f"M{joint.join(pairs)}h0", one)] if pairs else []
    crowded = LETTER * sum(len(text) + 1 for _, text in x_ticks) > right - left
    return {
        "title": title,
        "note": note,
        "size": (WIDTH, HEIGHT),
        "frame": (left, TOP, right, bottom),
        "x_title": shortened(x.title, LONGEST_TITLE),
        "y_title": shortened(y.title, LONGEST_TITLE),
        "x_ticks": [(across(place), text) for place, text in x_ticks[:: 1 + crowded]],
        "y_ticks": [(down(place), text) for place, text in y_ticks],
        "paths": paths,
        "legend": list({one.name: one for one in series if one.name}.values()),
    }
