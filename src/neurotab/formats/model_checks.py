"""What must hold of a model in a file: its limits, and that its parts agree with each other.

`Graph` has already checked the wiring and the shapes. Each problem is raised as a clause.
"""

from dataclasses import fields

import numpy as np

from neurotab.errors import NeurotabError
from neurotab.model.background import MOST_ROWS
from neurotab.model.model import ROWS, Model
from neurotab.network.graph import Graph
from neurotab.network.nodes import Dense

MAX_NODES = 200_000
MAX_WEIGHTS = 1 << 29
MAX_NODE_UNITS = 1 << 22
MAX_UNITS = 1 << 26  # over all nodes


def check_model(model: Model) -> None:
    width = model.objective.width  # which refuses a loss that does not suit the target
    _check_limits(model.graph, model.dtype)
    _check_ends(model, width)
    _check_outputs(model, width)
    if (rows := model.background) is not None:
        fits = rows.shape[1:] == (model.graph.widths[ROWS],) and 0 < len(rows) <= MOST_ROWS
        _require(fits and np.isfinite(rows).all(), "its background does not suit its columns")
    _require(len(model.summary.constant_scores) in (0, width), "its summary is of another target")
    summary = model.summary
    _require(summary.curve is None or model.target.kind == "binary", "it has a stray curve")
    periods = [period["score"] for period in summary.periods]
    for metrics in filter(None, (summary.cv_score, summary.baseline_score, *periods)):
        nested = {name for name, value in metrics.items() if isinstance(value, dict)}
        _require(nested == metrics.keys() & {"outputs"}, "a score in its summary is no number")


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
                    if isinstance(item, int | float)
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
    knots, zeros = outputs.knots, outputs.zero_shares
    _require(outputs.kind == model.target.kind and outputs.positive in (0, 1), problem)
    if outputs.threshold is not None:
        _require(outputs.kind in ("binary", "multilabel") and 0 <= outputs.threshold <= 1, problem)
    if outputs.kind != "regression":
        _require(all(array is None for array in (*scales, residuals, knots, zeros)), problem)
        return
    for array in scales:
        _require(array is not None and array.shape == (width,), problem)
    if knots is not None:
        _require(
            knots.shape[1:] == (width,) and zeros is not None and zeros.shape == knots.shape,
            problem,
        )
    if residuals is not None:
        columns = width if knots is None else knots.size
        _require(residuals.shape[1:] == (columns,) and residuals.size, problem)
    given = [array for array in (*scales, residuals, knots, zeros) if array is not None]
    _require(all(np.isfinite(array).all() for array in given), "its target's scale is not finite")
