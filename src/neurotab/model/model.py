"""A fitted model: raw rows in, answers in the user's terms out."""

import sys
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from neurotab.engine.matrices import Matrix
from neurotab.engine.predictor import Predictor
from neurotab.errors import NeurotabError
from neurotab.messages import listed, quoted
from neurotab.model.metrics import Evaluation
from neurotab.model.objective import Objective, objective_for
from neurotab.model.outputs import Outputs
from neurotab.model.settings import Setting
from neurotab.model.summary import Summary
from neurotab.model.thresholds import Points
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array, Input
from neurotab.tables import Batch, Encoding, Target
from neurotab.tables.frames.table import open_chunks
from neurotab.tables.labels import label_of

ROWS = "rows"  # the name of the graph's one input
CHUNK_VALUES = 1 << 23  # encoded at a time


def new_graph(width: int) -> Graph:
    return Graph({ROWS: Input((), width)})


def encode_rows(encoding: Encoding, table: Any, dtype: Any) -> Matrix:
    return _never_empty(encoding.encode(table, dtype))


def _never_empty(rows: Matrix) -> Matrix:
    """A table with no usable column gives one column of zeros, since a graph needs an input."""
    return rows if rows.shape[1] else np.zeros((rows.shape[0], 1), rows.dtype)


@dataclass(frozen=True, eq=False)
class Model:
    """The graph reads the encoded rows. Its first output is the scores, which `outputs` reads, and
    a regression's second output is the scale of its noise.
    """

    encoding: Encoding
    target: Target
    graph: Graph
    outputs: Outputs
    loss: str
    dtype: str = "float32"
    summary: Summary = field(default_factory=Summary)
    settings: dict[str, Setting] = field(default_factory=dict)  # the estimator's, for a refit
    background: Array | None = None  # encoded rows, as `background_of` makes them

    def __getstate__(self) -> dict[str, Any]:
        return vars(replace(self))  # without the predictors

    @cached_property
    def objective(self) -> Objective:
        return objective_for(self.loss, self.target.kind, self.target.width)

    def evaluation(self) -> Evaluation:
        constant = self.summary.constant_scores
        return Evaluation(self.objective, self.outputs, self.target.names, constant)

    def overview(self) -> list[str]:
        """A few sentences on the columns, their constraints and their crosses."""
        lines = self.encoding.summary()
        used = self.encoding.used
        subject = "The prediction"
        sign = 1
        if self.target.kind == "binary":
            label = label_of(self.target.classes[self.outputs.positive])
            subject, sign = f"The probability of {quoted(label)}", 2 * self.outputs.positive - 1
        for direction, verb in ((sign, "falls"), (-sign, "rises")):
            if names := [column.name for column in used if column.direction == direction]:
                lines.append(f"{subject} never {verb} with a rise in {listed(names)}.")
        lines += [f"{subject} is in proportion to {quoted(c.name)}." for c in used if c.exposure]
        return lines + self.summary.crosses_found()

    @cached_property
    def _scorer(self) -> Predictor:
        return Predictor(self.graph.upto(self.graph.outputs[:1]), self.dtype)

    @cached_property
    def _scorer_with_noise(self) -> Predictor:
        return Predictor(self.graph, self.dtype)

    def encode(self, table: Any) -> Matrix:
        return encode_rows(self.encoding, table, self.dtype)

    def _run(self, predictor: Predictor, table: Any, threads: int, batch: Batch | None) -> Array:
        size = max(64, CHUNK_VALUES // self.graph.widths[ROWS])
        batch, chunks = batch or Batch(), []
        for chunk in open_chunks(table, sys.maxsize if self.encoding.sparse else size):
            rows = self.encoding.encode_chunk(chunk, self.dtype, batch)
            chunks.append(predictor(_never_empty(rows), threads))
        scores = np.concatenate(chunks, dtype=np.float64)
        if np.count_nonzero(np.isfinite(scores)) < scores.size:
            row = np.flatnonzero(~np.isfinite(scores).all(axis=1))[0]
            raise NeurotabError(
                f"The network's sums overflow on row {row:,} (counting from 0): its values or the "
                "model's weights are far too large."
            )
        return scores

    def scores(self, table: Any, threads: int = 1, batch: Batch | None = None) -> Array:
        """(n, k): logits, or standardised values. Notes on the rows are added to the batch's."""
        return self._run(self._scorer, table, threads, batch)

    def encoded_scores(self, rows: Matrix, threads: int = 1) -> Array:
        """`scores` for rows that `encode` made."""
        return self._scorer(rows, threads)

    def predict(self, table: Any, threads: int = 1, batch: Batch | None = None) -> Array:
        return self.target.own_labels(self.outputs.decisions(self.scores(table, threads, batch)))

    def predict_proba(self, table: Any, threads: int = 1, batch: Batch | None = None) -> Array:
        """(n, classes), or (n, labels) with the probability of each label's second class."""
        return self.outputs.probabilities(self.scores(table, threads, batch))

    def threshold_points(self) -> Points:
        """What each threshold did on the held-out rows."""
        if self.target.kind != "binary":
            raise NeurotabError("A threshold can be chosen only for one target with two classes.")
        if self.summary.curve is None:
            raise NeurotabError(
                "The model has no held-out predictions of both classes to choose a threshold from: "
                "fit it again with a preset, an ensemble or cv=."
            )
        return self.summary.curve.points(self.outputs.positive)

    def predict_quantiles(
        self, table: Any, quantiles: Any, threads: int = 1, batch: Batch | None = None
    ) -> Array:
        """(n, quantiles), or (n, k, quantiles) for k outputs."""
        shares = list(quantiles) if np.iterable(quantiles) else [quantiles]
        if not shares or not all(isinstance(q, Real) and 0 < float(q) < 1 for q in shares):
            raise NeurotabError(f"Quantiles must be numbers between 0 and 1, not {quantiles!r}.")
        rarest = max(shares, key=lambda share: abs(share - 0.5))
        self._require_support(rarest, f"The quantile {rarest:g}")
        return self._quantiles(table, np.array(shares, float), threads, batch)

    def predict_interval(
        self, table: Any, coverage: float = 0.9, threads: int = 1, batch: Batch | None = None
    ) -> Array:
        """(n, 2), or (n, k, 2) for k outputs: the quantiles that leave as much below as above."""
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise NeurotabError(f"The coverage must lie between 0 and 1, not {coverage!r}.")
        self._require_support((1 - coverage) / 2, f"A coverage of {coverage:g}")
        return self._quantiles(table, np.array([1 - coverage, 1 + coverage]) / 2, threads, batch)

    def _require_support(self, share: float, what: str) -> None:
        if self.target.kind != "regression":
            raise NeurotabError(
                "Intervals and quantiles are for regression, and this predicts classes."
            )
        if self.outputs.residuals is None:
            raise NeurotabError(
                "Intervals and quantiles need held-out rows: fit with early stopping, an ensemble "
                "or cv=."
            )
        if not self.outputs.supports(share):
            needed = np.ceil(1 / min(share, 1 - share) - 1 - 1e-6)
            raise NeurotabError(
                f"{what} needs at least {needed:,.0f} held-out rows, and the fit had "
                f"{self.outputs.held_out:,}: ask for less, or fit on more."
            )

    def _quantiles(self, table: Any, shares: Array, threads: int, batch: Batch | None) -> Array:
        scores, noise = np.hsplit(self._run(self._scorer_with_noise, table, threads, batch), 2)
        found = self.outputs.quantiles(scores, noise, shares)
        return found[:, 0] if self.target.flat else found
