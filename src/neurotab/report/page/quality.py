"""The page's section on errors: confusion, ROC and calibration, or residuals and coverage."""

from typing import Any

import numpy as np

from neurotab.engine.matrices import Matrix
from neurotab.engine.predictor import Predictor
from neurotab.model.metrics import class_weights_by_score
from neurotab.model.model import Model
from neurotab.network.nodes import Array
from neurotab.report.columns import output_names, sample_positions
from neurotab.report.page.charts import Axis, Series, chart
from neurotab.tables.labels import label_of

MOST_CLASSES = 30  # in a confusion table: the commonest
MOST_TARGETS = 4  # with charts of their own
MIX_UPS = 5
ROC_ROWS, CLOUD_ROWS = 20_000, 1000
CALIBRATION_BINS, BIN_ROWS = 10, 5
COVERAGES = (0.5, 0.8, 0.9, 0.95)
DIAGONAL = Series((0, 1), (0, 1), style="guide")

Section = dict[str, Any]


def classification(model: Model, scores: Array, truth: Array) -> Section:
    target, names = model.target, output_names(model)
    probabilities, decisions = model.outputs.probabilities(scores), model.outputs.decisions(scores)
    truth, several = truth.astype(np.intp), target.kind == "multilabel"
    classes = np.atleast_2d(target.classes)
    confusions = [
        _confusion(name if several else "", classes[k], truth[:, k], decisions[:, k])
        for k, name in enumerate(target.names[:MOST_TARGETS])
    ]
    if target.kind == "multiclass":
        shown = _commonest(truth[:, 0], len(names))
        stated, happened = probabilities.max(axis=1), decisions[:, 0] == truth[:, 0]
        about = "the prediction"
    else:
        shown = np.arange(len(names))[:MOST_CLASSES] if several else np.r_[model.outputs.positive]
        stated = probabilities[:, shown].ravel()
        happened = (truth[:, shown] == 1 if several else truth == shown).ravel()
        about = "a label" if several else names[shown[0]]
    events = {k: truth[:, k] == 1 if several else truth[:, 0] == k for k in shown.tolist()}
    charts = [_roc(names, events, probabilities), _calibration(about, stated, happened)]
    return {"confusions": confusions, "charts": [one for one in charts if one]}


def _commonest(truth: Array, count: int) -> Array:
    return np.sort(np.argsort(-np.bincount(truth, minlength=count), kind="stable")[:MOST_CLASSES])


def _confusion(title: str, classes: Array, truth: Array, decisions: Array) -> Section:
    shown = _commonest(truth, len(classes))
    labels = [label_of(classes[k]) for k in shown] + ["(others)"] * (len(classes) > len(shown))
    places = np.full(len(classes), len(shown))
    places[shown] = np.arange(len(shown))
    counts = np.zeros((len(labels), len(labels)), np.intp)
    np.add.at(counts, (places[truth], places[decisions]), 1)
    wrong = truth != decisions
    pairs, times = np.unique(np.c_[truth[wrong], decisions[wrong]], axis=0, return_counts=True)
    mix_ups = [
        (*(label_of(classes[k]) for k in pairs[index]), int(times[index]))
        for index in np.argsort(-times, kind="stable")[:MIX_UPS]
    ]
    return {
        "title": title,
        "labels": labels,
        "counts": counts.tolist(),
        "shares": (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).tolist(),
        "mix_ups": mix_ups if len(classes) > 4 else [],
    }


def _roc(names: list[str], events: dict[int, Array], probabilities: Array) -> Section | None:
    rows, curves = sample_positions(len(probabilities), ROC_ROWS), []
    for k, event in events.items():
        if 0 < event[rows].sum() < len(rows):
            counts = class_weights_by_score(
                -probabilities[rows, k], event[rows], np.ones(len(rows))
            )
            false, true = np.vstack([(0, 0), counts.cumsum(axis=0) / counts.sum(axis=0)]).T
            curves.append((np.trapezoid(true, false), names[k], false, true))
    series = [
        Series(false, true, name if len(events) > 1 else "", colour=colour)
        for colour, (_, name, false, true) in enumerate(
            sorted(curves, key=lambda curve: curve[0])[:MOST_TARGETS]
        )
    ]
    if not series:
        return None
    title = "ROC curves" if len(events) > 1 else f"ROC curve for {curves[0][1]}"
    note = "What each threshold finds, against its false alarms. The diagonal is chance."
    axes = Axis("share of false alarms"), Axis("share found")
    return chart(
        title + ", the worst four" * (len(curves) > len(series)), *axes, [DIAGONAL, *series], note
    )


def _calibration(about: str, stated: Array, happened: Array) -> Section:
    bins = np.minimum(stated * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.intp)
    counts = np.bincount(bins)
    full = counts >= min(BIN_ROWS, counts.max())
    x, y = (np.bincount(bins, values)[full] / counts[full] for values in (stated, happened))
    return chart(
        "Calibration",
        Axis(f"probability of {about}"),
        Axis("how often it was so"),
        [DIAGONAL, Series(x, y), Series(x, y, style="dots")],
        "On the diagonal, a probability of 0.8 comes true 8 times in 10.",
    )


def regression(model: Model, scores: Array, truth: Array, sample: tuple[Matrix, Array]) -> Section:
    """`sample` is some encoded rows and their targets, on which the intervals are tried."""
    rows, charts = sample_positions(len(truth), CLOUD_ROWS), []
    names, predictions = model.target.names[:MOST_TARGETS], model.outputs.values(scores[rows])
    for name, guess, true in zip(names, predictions.T, truth[rows].T, strict=False):
        ends, across = (guess.min(), guess.max()), Axis(f"predicted {name}")
        fit = [Series(guess, true, style="cloud"), Series(ends, ends, style="guide")]
        errors = [Series(guess, true - guess, style="cloud"), Series(ends, (0, 0), style="guide")]
        even = "An even band around zero is best. A bend or a funnel is a pattern in the errors."
        charts += [
            chart(
                "True against predicted",
                across,
                Axis(f"true {name}"),
                fit,
                "On the line, the two agree.",
            ),
            chart("Residuals", across, Axis("true − predicted"), errors, even),
        ]
    coverage = _coverage(model, *sample) if model.outputs.residuals is not None else []
    return {"charts": charts, "coverage": coverage, "coverage_rows": len(sample[1])}


def _coverage(model: Model, rows: Matrix, truth: Array) -> list[tuple[str, float, float, float]]:
    """Each target's name, a share promised, the share held, and the intervals' median width."""
    scores, noise = np.hsplit(Predictor(model.graph, model.dtype)(rows).astype(np.float64), 2)
    bounds = {
        share: model.outputs.quantiles(scores, noise, np.array([1 - share, 1 + share]) / 2)
        for share in COVERAGES
        if model.outputs.supports((1 - share) / 2)
    }
    lines = []
    for k, name in enumerate(model.target.names[:MOST_TARGETS]):
        for share, ends in bounds.items():
            low, high = ends[:, k].T
            held = np.mean((low <= truth[:, k]) & (truth[:, k] <= high))
            lines.append((name, share, float(held), float(np.median(high - low))))
    return lines
