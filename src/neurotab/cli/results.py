"""What the commands say about a fitted model."""

from typing import Any

from neurotab.cli.console import say, show_table
from neurotab.messages import counted, listed
from neurotab.model.model import Model
from neurotab.model.summary import Outline
from neurotab.report.periods import period_table
from neurotab.tables.labels import label_of


def show_fit(model: Model) -> None:
    summary = model.summary
    say(_task(model), *model.overview(), "")
    if len(summary.members) == 1:
        say(_stop(summary.members[0]), "")
    else:
        keys = ("member", "loss", "weight")
        show_table(
            ["member", "held-out loss", "weight", "seconds"],
            [[*map(row.get, keys), round(row["seconds"], 2)] for row in summary.leaderboard],
        )
        say("")
    if summary.cv_score:
        show_scores(model, "held-out rows", summary.cv_score, summary.baseline_score)
        if summary.periods:
            say("")
            show_table(*period_table(model))
    else:
        say("No rows were held out, so there is no score: --cv 5 gives one.")


def _task(model: Model) -> str:
    target = model.target
    what = f"{listed(target.names)} from {counted(model.summary.rows, 'row')}"
    if target.kind == "regression":
        return f"Regression of {what}."
    if target.kind == "multilabel":
        return f"Classification of {what}, as yes-or-no labels."
    labels = [label_of(label) for label in target.classes]
    task = f"Classification of {what}, into {len(labels):,} classes: {listed(labels)}."
    if (threshold := model.outputs.threshold) is not None:
        task += f" It predicts {listed([labels[model.outputs.positive]])} from p = {threshold:g}."
    return task


def _stop(member: Outline) -> str:
    if not member.epochs:
        return f"Training stopped: {member.stopped}."
    kept = f" Kept the weights of epoch {round(member.best_epoch, 1):g}."
    stop = f"Training stopped after epoch {round(member.epochs[-1], 1):g}: {member.stopped}."
    return stop + kept * bool(member.validation_loss)


def show_scores(
    model: Model, heading: str, score: dict[str, Any], baseline: dict[str, Any] | None
) -> None:
    """Beside those of a constant guess. Several targets each have their own lines."""
    parts, others = (each.get("outputs", {"": each}) for each in (score, baseline or {}))
    rows = [
        [f"{name} {measure}".strip(), value, others.get(name, {}).get(measure)]
        for name, part in parts.items()
        for measure, value in part.items()
        if measure not in model.objective.unfit_metrics
    ]
    show_table(["score", heading, f"guessing {model.objective.guess}"], rows)


def show_coefficients(model: Model) -> None:
    from neurotab.model.coefficients import coefficients

    found = coefficients(model)
    rows = [[name, *row] for name, row in zip(found.names, found.weights.tolist(), strict=True)]
    say("")
    show_table(["coefficient", *found.outputs], [["(intercept)", *found.intercept.tolist()], *rows])
