"""The page's section on where to draw the line between two classes."""

from typing import Any

import numpy as np

from neurotab.model.model import Model
from neurotab.model.thresholds import TABLE_HEADINGS, Curve
from neurotab.network.nodes import Array
from neurotab.report.columns import output_names
from neurotab.report.page.charts import Axis, Series, chart


def thresholds(model: Model, scores: Array, truth: Array) -> dict[str, Any] | None:
    """None unless the model has two classes, and these rows have both."""
    curve = model.target.kind == "binary" and Curve.of(
        scores[:, 0], truth[:, 0], np.ones(len(truth))
    )
    if not curve:
        return None
    points, name = curve.points(model.outputs.positive), output_names(model)[model.outputs.positive]
    own = points.measures()
    chance = own["precision"][-1]
    charts = [
        chart(
            "Precision against recall",
            Axis("recall", (0, 1)),
            Axis("precision", (0, 1)),
            [
                Series((0, 1), (chance, chance), style="guide"),
                Series(own["recall"], own["precision"]),
            ],
            "Precision is the share of flagged rows that are right, and recall the share found.",
        ),
        chart(
            "Lift",
            Axis("share of rows flagged", (0, 1)),
            Axis("lift", (0,)),
            [Series((0, 1), (1, 1), style="guide"), Series(own["flagged"], own["lift"])],
            "How many times as often the likeliest rows are right as rows picked at random.",
        ),
    ]
    return {"name": name, "charts": charts, "table": (TABLE_HEADINGS, points.table())}
