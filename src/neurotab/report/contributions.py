"""Why a row got its answer: how far each column moves it from the answer for a typical row."""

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
from neurotab.report.columns import column_names, dense, encoded_scores, find_output, output_names
from neurotab.report.derivatives import require_slopes, score_graph
from neurotab.report.integration import Lines
from neurotab.tables import as_table, row_count, take_rows


@dataclass(frozen=True, eq=False)
class Explanation:
    """Each row's `contributions` add up to `value − typical`, within 1%.

    A value is a regression's prediction, or the log-odds of the row's entry in `outputs`.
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


def top_contributions(model: Model, table: Any, count: int = 3, threads: int = 1) -> pl.DataFrame:
    """Each row's largest contributions: `reason_1` names a column, `contribution_1` is its size.

    With several targets, each has its own set, such as `reason_1_price`.
    """
    require_number("count", count, 1, whole=True)
    targets, series = model.target.names, []
    for target in targets if len(targets) > 1 else [None]:
        found, ending = explain(model, table, target, threads), f"_{target}" if target else ""
        order = np.argsort(-np.abs(found.contributions), axis=1, kind="stable")[:, :count]
        sizes = np.take_along_axis(found.contributions, order, axis=1)
        for rank in range(min(count, len(model.encoding.used))):
            reasons = pl.Series(f"reason_{rank + 1}{ending}", found.columns).gather(order[:, rank])
            amounts = pl.Series(f"contribution_{rank + 1}{ending}", sizes[:, rank])
            idle = np.flatnonzero(sizes[:, rank] == 0)  # a column at its typical value is no reason
            series += [reasons.scatter(idle, None), amounts.scatter(idle, None)]
    return pl.DataFrame(series)
