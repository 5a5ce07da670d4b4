"""What must hold of a model in a file: its limits, and that its parts agree with each other.

`Graph` has already checked the wiring and the shapes. Each problem is raised as a clause.
"""

from dataclasses import fields
from typing import Any

import numpy as np

from neurotab.errors import NeurotabError
from neurotab.model.model import ROWS, Model
from neurotab.network.graph import Graph
from neurotab.network.nodes import Dense

MAX_NODES = 200_000
MAX_WEIGHTS = 1 << 29
MAX_NODE_UNITS = 1 << 22
MAX_UNITS = 1 << 26  # over all nodes

_NUMBER, _NOTHING = (int, float), type(None)
_CURVE = [(*_NUMBER, _NOTHING)]
# A tuple is a choice of types, a list holds the form of its items, and a dict that of its entries.
_SUMMARY: dict[str, Any] = {
    "rows": int,
    "loss": str,
    "quantile": _NUMBER,
    "seconds": _NUMBER,
    "constant_scores": [_NUMBER],
    "leaderboard": [
        {
            "member": str,
            "loss": (*_NUMBER, _NOTHING),
            "weight": (*_NUMBER, _NOTHING),
            "seconds": _NUMBER,
        }
    ],
    "members": [
        {"path": str, "stopped": str, "best_epoch": _NUMBER}
        | dict.fromkeys(("epochs", "training_loss", "validation_loss"), _CURVE)
    ],
}


def check_model(model: Model) -> None:
    target = model.target
    width = len(target.classes) if target.kind == "multiclass" else len(target.names)
    _check_limits(model.graph, model.dtype)
    _check_ends(model, width)
    _check_outputs(model, width)
    _check_summary(model.summary, width)


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise NeurotabError(problem)


def _check_limits(graph: Graph, dtype: str) -> None:
    widths, largest = graph.widths.values(), float(np.finfo(dtype).max)
    for what, count, limit in (
        ("nodes", len(widths), MAX_NODES),
        ("weights", graph.size, MAX_WEIGHTS),
        ("units in one node", max(widths, default=0), MAX_NODE_UNITS),
        ("units", sum(widths), MAX_UNITS),
    ):
        _require(count <= limit, f"it has more {what} than the limit of {limit:,}")
    for name, node in graph.nodes.items():
        for field in fields(node):
            value = getattr(node, field.name)
            if isinstance(value, np.ndarray):  # a NaN fails the comparison too
                fits = value.size and float(np.abs(value).max()) <= largest
            else:
                items = value if isinstance(value, tuple) else (value,)
                fits = all(
                    abs(item) <= (MAX_WEIGHTS if isinstance(item, int) else largest)
                    for item in items
                    if isinstance(item, _NUMBER)
                )
            _require(fits, f"the {field.name} of node {name!r} is not finite or is out of range")


def _check_ends(model: Model, width: int) -> None:
    graph, columns = model.graph, max(1, model.encoding.layout.width)
    _require(
        graph.inputs == [ROWS] and graph.widths[ROWS] == columns,
        "its graph does not read the columns that its encoding gives",
    )
    if model.encoding.sparse:
        readers = [node for node in graph.nodes.values() if ROWS in node.sources]
        _require(
            ROWS not in graph.outputs and all(isinstance(node, Dense) for node in readers),
            "only a dense layer can read sparse rows",
        )
    count = 1 if model.outputs.residuals is None else 2
    _require(
        [graph.widths[name] for name in graph.outputs] == [width] * count,
        "its graph does not give the outputs that its target needs",
    )


def _check_outputs(model: Model, width: int) -> None:
    outputs, problem = model.outputs, "its rule for reading the outputs does not suit its target"
    scales, residuals = (outputs.centre, outputs.spread, outputs.floor), outputs.residuals
    _require(outputs.kind == model.target.kind and outputs.positive in (0, 1), problem)
    if outputs.threshold is not None:
        _require(outputs.kind in ("binary", "multilabel") and 0 <= outputs.threshold <= 1, problem)
    if outputs.kind != "regression":
        _require(all(array is None for array in (*scales, residuals)), problem)
        return
    for array in scales:
        _require(array is not None and array.shape == (width,), problem)
    if residuals is not None:
        _require(residuals.shape[1:] == (width,) and residuals.size, problem)
    given = [array for array in (*scales, residuals) if array is not None]
    _require(all(np.isfinite(array).all() for array in given), "its target's scale is not finite")


def _check_summary(summary: dict[str, Any], width: int) -> None:
    """Any entry may be absent, and others may be present."""
    for key, value in summary.items():
        if key in ("cv_score", "baseline_score"):
            fits = value is None or _is_score(value, may_nest=True)
        else:
            fits = _has_form(value, _SUMMARY.get(key, object))
        _require(fits, f"the {key} of its summary is not valid")
    constants = summary.get("constant_scores")
    _require(constants is None or len(constants) == width, "its summary is of another target")
    for member in summary.get("members", ()):
        counts = {0, len(member["epochs"])}
        curves = (member["training_loss"], member["validation_loss"])
        _require(all(len(curve) in counts for curve in curves), "a learning curve is not whole")


def _has_form(value: Any, form: Any) -> bool:
    if isinstance(form, list):
        return isinstance(value, list) and all(_has_form(item, form[0]) for item in value)
    if isinstance(form, dict):
        return isinstance(value, dict) and all(
            key in value and _has_form(value[key], part) for key, part in form.items()
        )
    too_large = isinstance(value, int) and abs(value) >= 2**63
    return isinstance(value, form) and not too_large


def _is_score(score: Any, may_nest: bool) -> bool:
    return isinstance(score, dict) and all(
        isinstance(value, dict) and all(_is_score(part, False) for part in value.values())
        if key == "outputs" and may_nest
        else _has_form(value, (*_NUMBER, _NOTHING))
        for key, value in score.items()
    )
