"""A backtest's scores, as a table."""

from typing import Any

from neurotab.model.model import Model

SHOWN = ("auc", "accuracy", "mae", "share_below")  # beside the loss's own


def period_table(model: Model) -> tuple[list[str], list[list[Any]]]:
    """Headings, and a row for each period."""
    objective, periods = model.objective, model.summary.periods
    names = [
        name
        for name in (objective.own_metric, *SHOWN)
        if name not in objective.unfit_metrics and any(name in each["score"] for each in periods)
    ]
    rows = [
        [each["first"], each["last"], each["rows"], *map(each["score"].get, names)]
        for each in periods
    ]
    return ["period from", "to", "rows", *names], rows
