"""Why a row got its answer: how far each column moves it from the answer for the average row."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from neurotab.checks import require_number
from neurotab.errors import NeurotabWarning
from neurotab.messages import counted
from neurotab.model.model import Model
from neurotab.network.nodes import Array
from neurotab.report.columns import (
    cell_texts,
    column_names,
    dense,
    encoded_scores,
    find_output,
    output_names,
)
from neurotab.report.derivatives import require_slopes, score_graph
from neurotab.report.integration import Lines
from neurotab.tables import as_table, row_count, take_rows


@dataclass(frozen=True, eq=False)
class Explanation:
    """Each row's `contributions` add up to `value − typical`, within 1%.

    A value is a regression's prediction, or the log-odds of the row's entry in `outputs`, and
    `typical` is that of the average training row.
    """

    columns: list[str]
    contributions: Array  # (rows, columns)
    outputs: Array  # (rows,): the name of the class, label or target explained
    value: Array  # (rows,)
    typical: Array  # (rows,)

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(self.contributions, schema=self.columns, orient="row")


def explain(model: Model, X: Any, output: Any = None, threads: int = 1) -> Explanation:
    """`output` is a class or a target, or None for `default_outputs`."""
    lines = Lines(model, require_slopes(score_graph(model)), threads)
    fixed = None if output is None else find_output(model, output)
    table = as_table(X)
    count, columns = row_count(table), column_names(model)
    contributions, (typical, value) = np.empty((count, len(columns))), np.empty((2, count))
    outputs, short = np.empty(count, np.intp), np.empty(count, bool)
    for first in range(0, count, lines.chunk):
        chunk = slice(first, first + lines.chunk)
        rows = model.encode(take_rows(table, chunk))
        outputs[chunk] = default_outputs(model, rows) if fixed is None else fixed
        found = lines.integrate(dense(rows), outputs[chunk])
        contributions[chunk], typical[chunk], value[chunk], short[chunk] = found
    if short.any():
        warnings.warn(
            f"The contributions of {counted(int(short.sum()), 'row')} miss their sum by about 1% "
            "or more: the model changes too sharply there, or the sum is nearly zero.",
            NeurotabWarning,
            stacklevel=3,
        )
    names = np.array(output_names(model), dtype=object)
    return Explanation(columns, contributions, names[outputs], value, typical)


def default_outputs(model: Model, rows: Any) -> Array:
    """For each encoded row: the positive class of two, its own of more, or the first target."""
    if model.target.kind == "multiclass":
        return encoded_scores(model, rows).argmax(axis=1)  # type: ignore[no-any-return]
    return np.full(rows.shape[0], model.outputs.positive if model.target.kind == "binary" else 0)


def reasons(model: Model, table: Any, count: int = 3, threads: int = 1) -> pl.DataFrame:
    """The columns that pushed each row furthest towards its prediction.

    `reason_1` names one, `value_1` is the row's cell and `contribution_1` the push: on the log-odds
    of the predicted class, or on a number in the direction in which that lies from the average.
    With several targets, each has its own set, such as `reason_1_price`.
    """
    require_number("count", count, 1, whole=True)
    target, series = model.target, []
    decisions = model.outputs.decisions(model.scores(table, threads))
    for k, name in enumerate(target.names):
        several, ending = len(target.names) > 1, f"_{name}" * (len(target.names) > 1)
        found = explain(model, table, k if several else None, threads)
        sizes, towards = found.contributions, np.ones((len(decisions), 1))
        if target.kind == "regression":
            towards = np.where(found.value < found.typical, -1, 1)[:, None]
        elif target.kind != "multiclass":
            explained = model.outputs.positive if target.kind == "binary" else 1
            sizes = np.where(decisions[:, [k]] == explained, sizes, -sizes)
        order = np.argsort(-sizes * towards, axis=1, kind="stable")[:, :count]
        sizes = np.take_along_axis(sizes, order, axis=1)
        given = sizes * towards > 0  # a column that did not push that way is no reason
        cells, shown = np.full(order.shape, "", object), np.unique(order[given])
        texts = cell_texts(model, table, [found.columns[column] for column in shown])
        for column, own in zip(shown, texts, strict=True):
            cells[order == column] = np.array(own, object)[(order == column).any(axis=1)]
        for rank in range(min(count, len(model.encoding.used))):
            parts = {
                "reason": pl.Series(found.columns).gather(order[:, rank]),
                "value": pl.Series(cells[:, rank].tolist(), dtype=pl.String),
                "contribution": pl.Series(sizes[:, rank]),
            }
            idle = np.flatnonzero(~given[:, rank])
            series += [
                part.scatter(idle, None).alias(f"{key}_{rank + 1}{ending}")
                for key, part in parts.items()
            ]
    return pl.DataFrame(series)
