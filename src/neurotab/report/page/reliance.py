"""The page's sections on what the model relies on, and on how its training went."""

import math
from typing import Any

import numpy as np

from neurotab.engine.matrices import Matrix
from neurotab.model.model import Model
from neurotab.network.nodes import Array
from neurotab.report.columns import used_column
from neurotab.report.curves import curves_of
from neurotab.report.effects import Effect, effect_on, grid_source
from neurotab.report.importance import likeliest_columns, shuffled_rises
from neurotab.report.page.charts import Axis, Series, chart

SHUFFLED_COLUMNS, REPEATS, SCREENING_ROWS = 20, 3, 500
EFFECT_COLUMNS, EFFECT_POINTS, EFFECT_LINES = 6, 12, 4
EFFECT_SHARE, FEWEST_EFFECT_ROWS = 1 / 5, 50  # of the rows that are shuffled
CURVE_GROUPS, CURVES_IN_GROUP = 6, 10

Section = dict[str, Any]


def reliance(model: Model, table: Any, rows: Matrix, truth: Array, threads: int) -> Section:
    """`rows` are a sample of the table, encoded, and `truth` their targets."""
    count = rows.shape[0]
    columns = likeliest_columns(model, rows[:: -(-count // SCREENING_ROWS)], SHUFFLED_COLUMNS)
    found = shuffled_rises(model, rows, truth, columns, REPEATS, threads=threads)
    bars = found.to_frame().rows()
    few = rows[:: max(1, count // max(FEWEST_EFFECT_ROWS, int(EFFECT_SHARE * count)))]
    source = grid_source(model, table)
    effects = [
        effect_on(model, few, source, used_column(model, name), EFFECT_POINTS, threads)
        for name, _, _ in bars[:EFFECT_COLUMNS]
    ]
    longest = max((abs(rise) + spread for _, rise, spread in bars), default=0) or 1
    return {
        "metric": found.metric,
        "rows": count,
        "repeats": REPEATS,
        "bars": bars,
        "longest": longest,
        "format": f"{{:z,.{max(0, 2 - math.floor(math.log10(longest)))}f}}",  # three digits of it
        "effects": [_effect_chart(model, effect, effects) for effect in effects],
    }


def _effect_chart(model: Model, effect: Effect, effects: list[Effect]) -> Section:
    shown, spread = effect.moved_most(EFFECT_LINES), model.outputs.spread
    if spread is not None:  # targets have their own units, so only one fits an axis
        shown = [int(np.argmax(np.ptp(effect.means, axis=0) / model.outputs.unit))]
    # One scale for all the columns, so that a small effect looks small.
    means = np.vstack([other.means for other in effects])[:, shown]
    title = effect.quantity
    if len(shown) == 1:
        title = "predicted " if spread is not None else "probability of "
        title += effect.outputs[shown[0]]
    answer = Axis(title, span=(means.min(), means.max()))
    labelled, series = effect.values.dtype == object, []
    places = np.arange(len(effect.values)) if labelled else effect.values.astype(float)
    for colour, output in enumerate(shown):
        name, line = effect.outputs[output] if len(shown) > 1 else "", effect.means[:, output]
        gap = None if effect.gap is None else effect.gap[output]
        if labelled:
            line = line if gap is None else np.r_[line, gap]
            series.append(Series(line, np.arange(len(line)), name, "dots", colour))
            continue
        series.append(Series(places, line, name, "line", colour))
        if gap is not None:
            series.append(
                Series(places[[0, -1]], (gap, gap), "flat line: for a gap", "faint", colour)
            )
    if labelled:
        names = [*effect.values, *["(gap)"] * (effect.gap is not None)]
        return chart(effect.column, answer, Axis(names=names), series)
    across = Axis("hour" if effect.kind == "time" else effect.column, dates=effect.kind == "date")
    return chart(effect.column, across, answer, series)


def learning_charts(model: Model) -> list[Section]:
    """A chart for each of a stack's members, whose networks are alike, or one for all."""
    paths = [member.path for member in model.summary.members]
    groups: dict[str, list[Series]] = {}
    for path, curve in zip(paths, curves_of(model), strict=True):
        series = groups.setdefault(path.partition("/")[0] if "/" in path else "All networks", [])
        for colour, (name, loss) in enumerate(
            zip(("training", "held out"), curve[1:], strict=True)
        ):
            if len(loss) == len(curve.epochs) > 0 and len(series) < 2 * CURVES_IN_GROUP:
                series.append(Series(curve.epochs, loss, name, "faint", colour))
    return [
        chart(name, Axis("epoch"), Axis("loss"), series)
        for name, series in list(groups.items())[:CURVE_GROUPS]
        if series
    ]
