"""Integrated gradients along straight lines from the training rows' mean embedding to a row's."""

from typing import NamedTuple

import numpy as np

from neurotab.engine.predictor import Predictor
from neurotab.model.model import Model
from neurotab.model.outputs import log_total
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array
from neurotab.report.columns import background, owners
from neurotab.report.derivatives import Gradient, value_slopes
from neurotab.report.embedding import cut_graph
from neurotab.report.jumps import Jumps

FIRST_SEGMENTS = 4
MOST_SEGMENTS = 2048  # on one row's line
MOST_HALVINGS = 24
SUM_TOLERANCE = 0.008  # of the change that a row's contributions add up to
SEGMENT_TOLERANCE = 0.02  # of the contributions' total size, for errors that cancel in their sum
BATCH_VALUES = 1 << 21  # of embeddings in one call of the engine


class Segments(NamedTuple):
    """Chunks of the rows' lines, on which the midpoint rule is used."""

    row: Array
    middle: Array  # from 0 at the mean to 1 at the row itself
    length: Array
    levels: Array  # (segments, 3): the quantity explained at the start, the middle and the end
    shares: Array  # (segments, columns): each column's part in the change along the segment


class Lines:
    """The quantity explained is a regression's prediction, or the log-odds of a class or label.

    `outputs` says which one for each row, as a position in `output_names`.
    """

    def __init__(self, model: Model, graph: Graph, threads: int = 1) -> None:
        cut = cut_graph(graph, owners(model))
        self._model, self._threads = model, threads
        self._embed, self._rest = (Predictor(part, model.dtype) for part in (cut.embed, cut.rest))
        self._gradient = Gradient(cut.rest, model.dtype)
        # Until the end, each unit that jumps counts as one more column.
        self._jumps, count = Jumps(model, cut, threads), len(model.encoding.columns)
        self._width, owned = count + len(self._jumps.units), cut.owners.copy()
        self._origin = (
            self._embed(background(model)[0]).mean(axis=0, dtype=float).astype(model.dtype)
        )
        if len(self._jumps.units):
            self._origin[self._jumps.units] = self._jumps.average()
        owned[self._jumps.units] = np.arange(count, self._width)
        self._by_column = np.argsort(owned, kind="stable")
        self._columns, self._firsts = np.unique(owned[self._by_column], return_index=True)
        self._batch = max(16, BATCH_VALUES // len(cut.owners))
        # Rows to pass at a time: each has some tens of segments with a share for every column.
        self.chunk = max(1, min(4 * self._batch, BATCH_VALUES // 8 // self._width))

    def estimate(self, rows: Array, outputs: Array) -> Array:
        """Rough contributions, (n, columns), from one gradient for each row."""
        everyone, middle = np.arange(len(rows)), np.full(len(rows), 0.5)
        steps = self._embed(rows) - self._origin
        return self._by_user_column(rows, steps, self._probe(steps, outputs, everyone, middle)[1])

    def _by_user_column(self, rows: Array, steps: Array, totals: Array) -> Array:
        own, jumps = np.hsplit(totals, [len(self._model.encoding.columns)])
        moved = steps[:, self._jumps.units]
        slopes = np.divide(jumps, moved, out=np.zeros(jumps.shape), where=moved != 0)
        return own + self._jumps.shares(rows, slopes)  # type: ignore[no-any-return]

    def integrate(self, rows: Array, outputs: Array) -> tuple[Array, Array, Array, Array]:
        """Contributions (n, columns), the quantity at each line's start and end, and whether each
        row's sum falls short of the tolerance.

        The true change along a segment is known, so the segments that miss it most are halved.
        """
        count, steps = len(rows), self._embed(rows, self._threads) - self._origin
        knots = np.linspace(0, 1, FIRST_SEGMENTS + 1)
        ends = np.column_stack([self._level(steps * knot, outputs)[0] for knot in knots.tolist()])

        def measured(
            row: Array, middle: Array, length: Array, start: Array, end: Array
        ) -> Segments:
            level, slopes = self._probe(steps, outputs, row, middle)
            levels = np.column_stack([start, level, end])
            return Segments(row, middle, length, levels, slopes * length[:, None])

        row = np.repeat(np.arange(count), FIRST_SEGMENTS)
        middle, length = np.tile(knots[1:] + knots[:-1], count) / 2, np.full(len(row), knots[1])
        parts = measured(row, middle, length, ends[:, :-1].ravel(), ends[:, 1:].ravel())
        change = ends[:, -1] - ends[:, 0]
        tolerance = SUM_TOLERANCE * np.abs(change) + self._rounding(outputs, ends)
        for halvings in range(MOST_HALVINGS + 1):
            order = np.argsort(parts.row, kind="stable")
            chunks = np.bincount(parts.row)
            totals = np.add.reduceat(parts.shares[order], np.cumsum(chunks) - chunks)
            short = np.abs(totals.sum(axis=1) - change) > tolerance
            errors = np.abs(parts.shares.sum(axis=1) - (parts.levels[:, 2] - parts.levels[:, 0]))
            error = np.bincount(parts.row, errors)
            rough = error > SEGMENT_TOLERANCE * np.abs(totals).sum(axis=1) + tolerance
            unsettled = (short | rough) & (chunks < MOST_SEGMENTS)
            split = unsettled[parts.row] & (errors >= 0.5 * (error / chunks)[parts.row])
            if halvings == MOST_HALVINGS or not split.any():
                break
            row, middle, length, levels = (field[split] for field in parts[:4])
            halves = measured(
                np.tile(row, 2),
                np.r_[middle - length / 4, middle + length / 4],
                np.tile(length / 2, 2),
                levels[:, :2].T.ravel(),
                levels[:, 1:].T.ravel(),
            )
            parts = Segments(
                *(
                    np.concatenate([old[~split], new])
                    for old, new in zip(parts, halves, strict=True)
                )
            )
        return self._by_user_column(rows, steps, totals), ends[:, 0], ends[:, -1], short

    def _rounding(self, outputs: Array, ends: Array) -> Array:
        """The change that the engine's precision cannot tell from none."""
        spread = self._model.outputs.spread
        unit = 1 + np.abs(ends).max(axis=1) if spread is None else spread[outputs]
        return 4 * float(np.finfo(self._model.dtype).eps) * unit

    def _probe(self, steps: Array, outputs: Array, row: Array, at: Array) -> tuple[Array, Array]:
        """The quantity at points on the lines, and each column's part in its slope there."""
        levels = np.empty(len(row))
        slopes = np.zeros((len(row), self._width))
        for first in range(0, len(row), self._batch):
            batch = slice(first, first + self._batch)
            step = steps[row[batch]]
            points = step * at[batch, None].astype(step.dtype)
            levels[batch], seeds, size = self._level(points, outputs[row[batch]])
            step *= self._gradient(points, seeds, self._threads)
            sums = np.add.reduceat(step.take(self._by_column, axis=1), self._firsts, axis=1)
            slopes[batch, self._columns] = sums * size[:, None]
        return levels, slopes

    def _level(self, offsets: Array, outputs: Array) -> tuple[Array, Array, Array]:
        """The quantity, and its gradient with respect to the scores as (n, k) seeds times a size.

        Turns `offsets` from the mean embedding into embeddings, in place.
        """
        offsets += self._origin
        model, scores = self._model, self._rest(offsets, self._threads).astype(np.float64)
        kind, ones = model.target.kind, np.ones(len(scores))
        if kind == "binary":
            sign = 2.0 * outputs - 1
            return sign * scores[:, 0], sign[:, None], ones
        own = np.arange(scores.shape[1]) == outputs[:, None]
        if kind == "regression":
            return model.outputs.values(scores)[own], own, value_slopes(model, scores)[own]
        if kind == "multilabel":
            return scores[own], own, ones
        others = np.where(own, -np.inf, scores)
        rest = log_total(others)
        return scores[own] - rest[:, 0], own - np.exp(others - rest), ones
