"""How much a model relies on each column: the rise in its error when the column is shuffled."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from neurotab.checks import require_number
from neurotab.engine.matrices import Matrix
from neurotab.model.metrics import Evaluation
from neurotab.model.model import CHUNK_VALUES, Model
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array
from neurotab.report import columns as link
from neurotab.report.contributions import default_outputs
from neurotab.report.derivatives import score_graph
from neurotab.report.integration import Lines
from neurotab.tables import as_table

ERRORS = {
    "log_loss": "log loss",
    "deviance": "deviance",
    "pinball": "pinball loss",
    "huber": "Huber loss",
}
SMOOTH_UNITS = {"sign": "tanh", "step": "sigmoid", "hardmax": "softmax"}

_shares: WeakKeyDictionary[Model, Array] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Importance:
    columns: list[str]
    rises: Array  # (columns, repeats)
    metric: str  # what rises: "RMSE", "standardised RMSE" or one of ERRORS

    @property
    def mean(self) -> Array:
        return self.rises.mean(axis=1)  # type: ignore[no-any-return]

    @property
    def spread(self) -> Array:
        """The standard deviation over the repeats."""
        return self.rises.std(axis=1, ddof=int(self.rises.shape[1] > 1))  # type: ignore[no-any-return]

    def to_frame(self) -> pl.DataFrame:
        """The most important column first."""
        data = {"column": self.columns, "importance": self.mean, "spread": self.spread}
        return pl.DataFrame(data).sort("importance", descending=True, maintain_order=True)

    def __repr__(self) -> str:
        return f"Rise in {self.metric} when a column is shuffled, {self.to_frame()}"


def importance(
    model: Model,
    X: Any,
    y: Any,
    repeats: int = 5,
    max_rows: int | None = 2000,
    seed: int = 0,
    threads: int = 1,
) -> Importance:
    require_number("repeats", repeats, 1, whole=True)
    if max_rows is not None:
        require_number("max_rows", max_rows, 2, whole=True)
    table = as_table(X)
    truth = link.truth_of(model, table, y)
    rows, positions = link.encoded_sample(model, table, max_rows, seed)
    everything = range(len(model.encoding.columns))
    return shuffled_rises(model, rows, truth[positions], everything, repeats, seed, threads)


def shuffled_rises(
    model: Model,
    rows: Matrix,
    truth: Array,
    columns: Iterable[int],
    repeats: int,
    seed: int = 0,
    threads: int = 1,
) -> Importance:
    """All that is encoded from one column, such as a date's parts, is shuffled together."""
    columns, owners, names = list(columns), link.owners(model), link.column_names(model)
    random, rises = np.random.default_rng(seed), np.zeros((len(columns), repeats))
    model.objective.require_valid(truth)
    unshuffled = _error(model, link.encoded_scores(model, rows, threads), truth)
    for index, column in enumerate(columns):
        places = np.flatnonzero(owners == column)
        values = link.dense(rows[:, places])
        for repeat in range(repeats if (values != values[0]).any() else 0):
            shuffled = link.with_values(rows, places, random.permutation(values))
            scores = link.encoded_scores(model, shuffled, threads)
            rises[index, repeat] = _error(model, scores, truth) - unshuffled
    metric = "RMSE" if truth.shape[1] == 1 else "standardised RMSE"
    metric = ERRORS.get(model.objective.own_metric, metric)
    return Importance([names[column] for column in columns], rises, metric)


def _error(model: Model, scores: Array, truth: Array) -> float:
    if model.target.kind != "regression":
        return float(model.objective.row_losses(scores, truth).mean() / truth.shape[1])
    if (name := model.objective.own_metric) in ERRORS:
        evaluation = Evaluation(model.objective, model.outputs, model.target.names)
        return float(evaluation.add(scores, truth).results()[0][name])
    unit = model.outputs.unit
    rmse = np.sqrt(np.mean(((model.outputs.values(scores) - truth) / unit) ** 2))
    return float(rmse * unit[0] if len(unit) == 1 else rmse)


def likeliest_columns(model: Model, rows: Matrix, count: int) -> list[int]:
    """The `count` columns most worth shuffling, by one backward pass over some encoded rows."""
    used = [place for place, column in enumerate(model.encoding.columns) if not column.left_out]
    if len(used) <= count:
        return used
    sizes = _squared_contributions(model, rows)
    return sorted(sorted(used, key=lambda column: -sizes[column])[:count])


def column_shares(model: Model) -> Array:
    """The size of each column's contributions to the background rows, as shares of 1."""
    if model not in _shares:
        sizes = np.sqrt(_squared_contributions(model, model.background))
        _shares[model] = sizes / (sizes.sum() or 1)
    return _shares[model].copy()


def _squared_contributions(model: Model, rows: Matrix) -> Array:
    graph = score_graph(model)
    smooth = {
        name: replace(node, activation=SMOOTH_UNITS.get(node.activation, node.activation))
        for name, node in graph.nodes.items()
    }
    lines, sizes = Lines(model, Graph(smooth, graph.outputs)), np.zeros(len(model.encoding.columns))
    rows, targets = rows[: max(16, 8 * CHUNK_VALUES // len(sizes))], len(model.target.names)
    outputs = np.arange(rows.shape[0]) % targets if targets > 1 else default_outputs(model, rows)
    for first in range(0, len(outputs), lines.chunk):
        chunk = slice(first, first + lines.chunk)
        estimate = np.abs(lines.estimate(link.dense(rows[chunk]), outputs[chunk]))
        if model.outputs.spread is not None:
            estimate /= model.outputs.spread[outputs[chunk], None] + 1e-300
        sizes += (estimate**2).sum(axis=0)
    return sizes
