"""A column's effect: the mean answer when every row is given the same value in that column."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neurotab.checks import require_number
from neurotab.engine.matrices import Matrix
from neurotab.model.model import Model
from neurotab.network.nodes import Array
from neurotab.report import columns as link
from neurotab.tables import Column, as_table, row_count, take_rows
from neurotab.tables.labels import GAP

GRID_ROWS = 5000  # whose values the grid is chosen from
TAIL = 0.01  # of the values at each end, left off the grid so that outliers do not stretch it
GAP_NAME = "(gap)"


@dataclass(frozen=True, eq=False)
class Effect:
    column: str
    kind: str
    values: Array  # numbers, datetime64 dates, hours of the day, or labels
    outputs: list[str]  # the targets, classes or labels
    means: Array  # (values, outputs): predictions or probabilities
    gap: Array | None  # (outputs,) for a gap, if training and these rows have any
    quantity: str  # "prediction" or "probability"

    def moved_most(self, count: int) -> list[int]:
        """The positions of the outputs that the column moves most."""
        return sorted(np.argsort(-np.ptp(self.means, axis=0), kind="stable")[:count].tolist())


def effect(
    model: Model,
    X: Any,
    column: str | int,
    points: int = 20,
    max_rows: int | None = 500,
    threads: int = 1,
) -> Effect:
    require_number("points", points, 2, whole=True)
    if max_rows is not None:
        require_number("max_rows", max_rows, 1, whole=True)
    position, table = link.used_column(model, column), as_table(X)
    rows = link.encoded_sample(model, table, max_rows)[0]
    return effect_on(model, rows, grid_source(model, table), position, points, threads)


def grid_source(model: Model, table: Any) -> Matrix:
    """Encoded rows in float64, from which a column's values can be read back."""
    sample = take_rows(table, link.sample_positions(row_count(table), GRID_ROWS))
    return model.encoding.encode(sample, np.float64)


def effect_on(
    model: Model, rows: Matrix, source: Matrix, position: int, points: int, threads: int = 1
) -> Effect:
    column = model.encoding.columns[position]
    places = np.flatnonzero(link.owners(model) == position)
    values, settings = _grid(column, link.dense(source[:, places]), points)
    outputs = link.output_names(model)
    # Of two classes, one says it all.
    shown = [model.outputs.positive] if model.target.kind == "binary" else range(len(outputs))
    means = np.empty((len(settings), len(shown)))
    for index, setting in enumerate(settings.astype(model.dtype)):
        changed = link.with_values(rows, places, np.tile(setting, (rows.shape[0], 1)))
        scores = link.encoded_scores(model, changed, threads)
        means[index] = model.outputs.answers(scores).mean(axis=0)[shown]
    gap = means[-1] if len(settings) > len(values) else None
    quantity = "prediction" if model.target.kind == "regression" else "probability"
    names = [outputs[index] for index in shown]
    return Effect(column.name, column.kind, values, names, means[: len(values)], gap, quantity)


def _grid(column: Column, seen: Array, points: int) -> tuple[Array, Array]:
    """Values to try, and each one encoded, followed by an encoded gap if `seen` has one."""
    if column.words:  # each of the commonest words that not every row has, as the whole text
        words = seen[:, -column.slots :].astype(np.intp)
        shares = np.bincount(words.ravel(), minlength=len(column.words) + 1)[1:] / len(words)
        codes = (
            np.flatnonzero(shares < 0.9)[:points] if shares.min() < 0.9 else np.zeros(1, np.intp)
        )
        settings = np.zeros((len(codes), seen.shape[1]))
        settings[:, -column.slots] = codes + 1
        return np.array(column.words, dtype=object)[codes], settings
    if column.kind == "category":
        labels = [GAP_NAME if level == GAP else level for level in column.levels[:points]]
        return np.array(labels, dtype=object), np.arange(1.0, len(labels) + 1)[:, None]
    is_gap = (seen[:, -1] == 1) & column.has_gap_flag
    known = seen[~is_gap] if not is_gap.all() else np.zeros((1, seen.shape[1]))
    if column.kind == "boolean":
        values, settings = np.array(["no", "yes"], dtype=object), np.zeros((2, seen.shape[1]))
        settings[1, 0] = 1
        return values, np.vstack([settings, seen[is_gap][:1]])
    # Values that occur, so that a date's parts agree and a count stays whole.
    firsts = _spaced(known[:, 0], points)
    values = column.centre[0] + column.spread[0] * known[firsts, 0]  # its value, trend or hour
    if column.kind == "date":
        values = values.round().astype("M8[s]")
    return values, np.vstack([known[firsts], seen[is_gap][:1]])


def _spaced(values: Array, points: int) -> Array:
    """The positions of at most `points` distinct values, from low to high."""
    distinct, firsts = np.unique(values, return_index=True)
    low, high = np.quantile(values, [TAIL, 1 - TAIL], method="nearest")
    if len(firsts) <= points:
        return firsts
    if low < high:
        within = (low <= distinct) & (distinct <= high)
        distinct, firsts = distinct[within], firsts[within]
    # Halfway between even steps, which miss where the rows crowd, and quantiles, which miss tails.
    reach = np.linspace(0, 1, len(firsts)) + (distinct - distinct[0]) / np.ptp(distinct)
    chosen = np.interp(np.linspace(0, 2, points), reach, np.arange(len(firsts))).round()
    return firsts[np.unique(chosen.astype(np.intp))]
