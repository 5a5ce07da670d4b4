"""The HTML report, and the summary that a notebook shows."""

import math
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from neurotab.checks import require_extra
from neurotab.files import FilePath, atomic_write, check_writable
from neurotab.messages import terminal_safe
from neurotab.model.model import Model
from neurotab.network.nodes import Array
from neurotab.report.columns import encoded_sample, truth_of
from neurotab.report.page import quality
from neurotab.report.page.charts import shortened
from neurotab.report.page.reliance import learning_charts, reliance
from neurotab.report.page.thresholds import thresholds
from neurotab.report.page.worst import worst_rows
from neurotab.report.periods import period_table
from neurotab.tables import as_table

if TYPE_CHECKING:
    from jinja2 import Environment

# Shuffling and effects score about 75 copies of a sample. With the sample a share of the training
# rows, that stays well below the work of the fit, whatever the model's size.
SAMPLE_SHARE, FEWEST_ROWS, MOST_ROWS = 0.2, 200, 2000
WORST_COLUMNS, LISTED_COLUMNS, LISTED_TARGETS = 5, 1000, 20

# Each score's name and meaning.
MEASURES = {
    "accuracy": ("Accuracy", "The share of rows predicted right."),
    "auc": ("AUC", "How well it ranks the rows: 0.5 is chance, 1 is perfect."),
    "average_precision": ("Average precision", "The mean precision as each positive row is found."),
    "brier": ("Brier score", "The mean squared error of the probabilities."),
    "log_loss": ("Log loss", "The error of the probabilities. Lower is better."),
    "deviance": ("Deviance", "The error under the model's own loss. Lower is better."),
    "pinball": ("Pinball loss", "The error of a quantile. Lower is better."),
    "share_below": ("Share below", "Of the true values, those not above the prediction."),
    "huber": ("Huber loss", "Squared errors, with large ones counting less."),
    "rmse": ("RMSE", "The size of the errors, with large ones counting more."),
    "mae": ("MAE", "The mean size of an error."),
    "r2": ("R²", "The share of the variation explained: 1 is perfect."),
}


def write_report(
    model: Model,
    X: Any,
    y: Any,
    path: FilePath,
    threads: int = 1,
    row_numbers: Array | None = None,
) -> None:
    """`row_numbers` is what the page calls each row, by default its position from 0."""
    template = _templates().get_template("report.html")
    check_writable(path)
    table, summary = as_table(X), model.summary
    truth = truth_of(model, table, y)
    size = int(np.clip(SAMPLE_SHARE * summary.rows, FEWEST_ROWS, MOST_ROWS))
    rows, positions = encoded_sample(model, table, size)
    scores = model.scores(table, threads)
    score, guess = model.evaluation().add(scores, truth).results()
    if model.target.kind == "regression":
        errors = quality.regression(model, scores, truth, (rows, truth[positions]))
    else:
        errors = quality.classification(model, scores, truth)
    relied = reliance(model, table, rows, truth[positions], threads)
    important = [name for name, _, _ in relied["bars"][:WORST_COLUMNS]]
    numbers = np.arange(len(truth)) if row_numbers is None else row_numbers
    page = template.render(
        **_facts(model),
        rows=len(truth),
        score=score,
        guess=guess,
        scores=_score_lines(model, score, guess, summary.cv_score),
        notes=model.encoding.notes(table),
        errors=errors,
        thresholds=thresholds(model, scores, truth),
        periods=period_table(model),
        reliance=relied,
        learning=learning_charts(model),
        columns=model.encoding.describe()[:LISTED_COLUMNS],
        worst=worst_rows(model, table, scores, truth, important, numbers),
    )
    with atomic_write(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def notebook_summary(model: Model) -> str:
    scores = _score_lines(model, model.summary.cv_score, model.summary.baseline_score)
    return _templates().get_template("notebook.html").render(**_facts(model), scores=scores)


def _facts(model: Model) -> dict[str, Any]:
    return {
        "target": model.target,
        "regression": model.target.kind == "regression",
        "trivial": model.objective.guess,
        "trained_rows": model.summary.rows,
        "networks": len(model.summary.members),
        "weights": model.graph.size,
        "leaderboard": model.summary.leaderboard,
        "overview": model.overview(),
        "used_columns": len(model.encoding.used),
        "all_columns": len(model.encoding.columns),
    }


def _score_lines(
    model: Model, *judged: dict[str, Any] | None
) -> list[tuple[str, str, list[float | None]]]:
    """A name, a meaning, and the value in each of `judged`, for each of the first one's scores."""
    parts = [(one or {}).get("outputs", {"": one or {}}) for one in judged]
    return [
        (
            f"{target}: {name}" if target else name,
            "" if index else meaning,
            [part.get(target, {}).get(key) for part in parts],
        )
        for index, (target, own) in enumerate(list(parts[0].items())[:LISTED_TARGETS])
        for key, (name, meaning) in MEASURES.items()
        if key in own and key not in model.objective.unfit_metrics
    ]


def _shown(value: Any) -> str:
    """A cell's text: four digits of a number, and a user's text kept short."""
    if isinstance(value, float):
        whole = math.isfinite(value) and 1e3 <= abs(value) < 1e12
        return f"{value:,.0f}" if whole else f"{value:.4g}"
    return (
        "" if value is None else f"{value:,}" if type(value) is int else shortened(str(value), 80)
    )


@cache
def _templates() -> "Environment":
    require_extra("jinja2", "report", "The report")
    from jinja2 import Environment, PackageLoader
    from markupsafe import Markup

    environment = Environment(
        loader=PackageLoader("neurotab.report.page"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else terminal_safe(value),
    )
    environment.filters |= {"shown": _shown, "percent": "{:.1%}".format}
    return environment
