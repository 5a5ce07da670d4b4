"""The size of a regression's errors, learned from its held-out rows."""

from dataclasses import replace

import numpy as np

from neurotab.data.prepare import Prepared
from neurotab.engine.matrices import is_sparse
from neurotab.engine.predictor import Predictor
from neurotab.fitting.residuals import with_residuals
from neurotab.learners.bagging import Bagging
from neurotab.learners.base import Fitted, OutOfFold
from neurotab.learners.features.derived import outputs_of
from neurotab.learners.jobs import Asks, Scope
from neurotab.learners.net.net import Net
from neurotab.model.model import ROWS
from neurotab.model.objective import Poisson
from neurotab.model.outputs import Outputs
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array, Concat, Dense, Scale, Sum, Take
from neurotab.tables.encoding.layout import CLIP

NOISE_ROWS = 20_000
PROBE_ROWS = 2_000  # that are predicted, to see how much each number matters
# Two halves, so that each error is measured against a size that was not fitted to it.
NOISE = Bagging(Net((16,), epochs=6, min_steps=100, embedding=2, weight_decay=0.5), 2, folds=2)


def with_noise(fitted: Fitted, prepared: Prepared, scope: Scope) -> Asks[tuple[Graph, Outputs]]:
    """Add an output that predicts the size of a regression's error, from a row and its prediction.

    The outputs gain the quantiles of held-out errors over that size. Targets of exactly 0, as most
    claims are, are counted apart, so that a quantile can be exactly 0 too.
    """
    assert fitted.oof is not None
    oof, problem = fitted.oof, prepared.problem
    zeros = (prepared.truth[oof.rows] == 0) & (prepared.outputs.floor == 0)
    others = np.flatnonzero(~zeros.all(axis=1)) if not zeros.all() else np.arange(len(zeros))
    chosen = problem.store.sample(others, NOISE_ROWS)
    rows, scores = oof.rows[chosen], oof.scores[chosen]
    errors = problem.targets[rows] - scores
    typical = np.average(np.abs(errors), axis=0, weights=problem.weights[rows]) + 1e-12
    dense = not is_sparse(problem.store.matrix)
    inner = replace(
        problem.on_scores(rows, scores, dense),
        objective=Poisson(width=len(typical)),
        targets=np.abs(errors) / typical,
        metric=None,
        centre=0.0,
        spread=1.0,
    )
    everyone = np.arange(len(rows))
    noise = yield from NOISE.fitting(inner, everyone, None, scope.child("noise"))
    assert noise is not None  # the first job of a round always runs

    graph, source = fitted.graph.copy(), fitted.graph.outputs[0]
    if dense and problem.layout.first_word:
        columns = graph.add("noise/columns", Take((ROWS,), tuple(range(problem.layout.first_word))))
        source = graph.add("noise/inputs", Concat((source, columns)))
    size = graph.include(noise.graph, "noise", {ROWS: source})
    sizes = noise.oof or OutOfFold(everyone, outputs_of(noise.graph, inner, everyone))
    ratios = errors[sizes.rows] / np.maximum(sizes.scores, 1e-6)
    if dense and "value" in problem.layout.parts:
        usual = np.maximum(np.quantile(np.abs(ratios), 0.9, axis=0), 1e-12)
        size = graph.add(
            "noise/doubt", Sum((size, _add_distance(graph, fitted.graph, prepared, rows, usual)))
        )
    graph.outputs = (fitted.graph.outputs[0], size)
    return graph, with_residuals(prepared, oof, zeros, chosen[sizes.rows], ratios)


def _add_distance(
    graph: Graph, scores: Graph, prepared: Prepared, rows: Array, usual: Array
) -> str:
    """Beyond a number's training range the model may be right, or may have levelled off.

    So a 90% interval, which is `usual` times the noise to each side, grows by what the number's
    mean slope within the range would add, for up to three times the range's length.
    """
    problem, columns = prepared.problem, [c for c in prepared.encoding.used if "value" in c.parts]
    low, high = (
        np.array([(getattr(c, end) - c.centre[0]) / c.spread[0] for c in columns]).clip(-CLIP, CLIP)
        for end in ("low", "high")
    )
    sample = problem.store.matrix[problem.store.sample(rows, PROBE_ROWS)]
    ends = np.quantile(sample[:, : len(columns)], [0.05, 0.95], axis=0)
    ends = np.where(ends[1] > ends[0], ends, [low, high])
    few = sample[: max(1, min(32, PROBE_ROWS // len(columns)))]
    predictor, rises = Predictor(scores, problem.store.dtype), []
    for first in range(0, len(columns), 64):
        places = np.arange(first, min(first + 64, len(columns)))
        probes = np.tile(few, (len(places), 2, 1, 1))
        probes[places - first, :, :, places] = ends.T[places, :, None]
        found = predictor(probes.reshape(-1, few.shape[1])).reshape(*probes.shape[:3], -1)
        rises.append(np.abs(found[:, 1] - found[:, 0]).mean(axis=1))
    span = np.maximum(high - low, 1e-6)
    slopes = np.concatenate(rises) * (span / np.maximum(ends[1] - ends[0], 1e-6))[:, None] / usual
    name = graph.add("noise/both_sides", Take((ROWS,), 2 * tuple(range(len(columns)))))
    beyond = np.r_[1 / span, -1 / span], np.r_[-high / span, low / span]
    name = graph.add("noise/beyond", Scale((name,), *beyond, activation="relu", pace=0))
    name = graph.add("noise/held_beyond", Sum((name,), activation="squash"))
    return graph.add("noise/distance", Dense((name,), np.tile(slopes, (2, 1)), pace=0))
