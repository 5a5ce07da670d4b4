"""One small network that imitates a model (Buciluă, Caruana and Niculescu-Mizil, 2006)."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from neurotab.data.problem import Problem, absurd_among
from neurotab.data.splits import SplitPolicy
from neurotab.engine.matrices import Matrix, is_sparse, stacked
from neurotab.errors import NeurotabError
from neurotab.fitting.summary import trained_summary
from neurotab.fitting.totals import as_rates, balanced, times_exposure
from neurotab.learners.combining import add_affine
from neurotab.learners.features.derived import without_repeats
from neurotab.learners.jobs import Scope
from neurotab.learners.net.net import Net
from neurotab.learners.search.residuals import with_crosses
from neurotab.model.metrics import Evaluation
from neurotab.model.model import ROWS, Model
from neurotab.model.objective import Objective, Poisson, Squared
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array, Input
from neurotab.scheduling.scheduler import Scheduler
from neurotab.storage.store import RowStore
from neurotab.tables import Layout, as_table, row_count, take_rows

HIDDEN = (64, 64, 64)
STUDENT = Net(
    optimizer="muon",
    learning_rate=0.02,
    muon_ratio=1.0,
    weight_decay=0.02,
    batch_size=512,
    epochs=12,
    min_steps=1000,
    input_scale=True,
    ramps=24,
    embedding=8,
    unknown_rate=0.05,
    target_encoding=True,
    crosses=True,
    screen=True,
    early_stopping=False,
    mixed_precision=True,
)
FEWEST_GIVEN, MOST_GIVEN = 20, 200_000  # rows
COPIES, FEWEST_ROWS, MOST_ROWS, MOST_VALUES = 8, 80_000, 400_000, 50_000_000
SEARCH_ROWS = 50_000
MOST_SWAPPED = 0.35  # each copy has its own share of its cells swapped, up to this
JUDGED_SHARE, MOST_JUDGED = 0.1, 2_000  # of the given rows, kept back to measure the agreement
LEAST_DOUBT = 1e-4


def compact_model(model: Model, X: Any, hidden: Any, threads: int) -> Model:
    """With the seed that the model was fitted with."""
    seed = own if isinstance(own := model.settings.get("random_state"), int) else 0
    seed %= 2**32
    began = time.time()
    student = replace(STUDENT, hidden=hidden).settled()
    random = np.random.default_rng(seed)
    table = as_table(X)
    if (count := row_count(table)) < FEWEST_GIVEN:
        raise NeurotabError(
            f"compact needs at least {FEWEST_GIVEN} rows like those to be predicted."
        )
    given = model.encode(take_rows(table, random.permutation(count)[:MOST_GIVEN]))
    held = min(MOST_JUDGED, round(JUDGED_SHARE * given.shape[0]))
    judged, given, layout = given[:held], given[held:], model.encoding.layout
    rows, origins = _with_copies(given, layout, random)
    problem, unit = _imitation(model, rows, origins, threads)

    scheduler, scope, everyone = Scheduler(threads), Scope(seed), np.arange(len(origins))
    rates = as_rates(problem)
    # A network finds smooth joint effects by itself, but not those of cells.
    if model.summary.crosses:
        search = with_crosses(rates, everyone[:SEARCH_ROWS], scope.child("crosses"), threads)
        rates = replace(scheduler.complete(search), formulas=())
    fitted = scheduler.complete(student.fitting(rates, everyone, None, scope))
    assert fitted is not None  # the first job always runs
    fitted = times_exposure(fitted, rates, problem)
    if problem.objective.link == "log":
        fitted = balanced(fitted, problem, everyone[: given.shape[0]])
    graph = fitted.graph.copy()
    graph.outputs = (add_affine(graph, "imitation", graph.outputs[0], *unit),)
    small = replace(model, graph=without_repeats(_with_noise_of(model.graph, graph), model.dtype))
    summary = structs.replace(
        trained_summary(
            replace(fitted, board=[fitted.entry("net", rates, 1)]), rates, time.time() - began
        ),
        rows=model.summary.rows,
        constant_scores=model.summary.constant_scores,
        curve=model.summary.curve,
        agreement=_agreement(model, small, judged),
    )
    return replace(small, summary=summary)


def _with_copies(rows: Matrix, layout: Layout, random: np.random.Generator) -> tuple[Matrix, Array]:
    """Below them, copies in which some cells are those of other rows. Also each one's original."""
    count, size = rows.shape[0], rows.nnz // rows.shape[0] + 1 if is_sparse(rows) else rows.shape[1]
    wanted = min(max(COPIES * count, FEWEST_ROWS), MOST_ROWS, MOST_VALUES // size)
    origins = np.arange(max(wanted, count + 1)) % count
    copies, shares = rows[origins[count:]], random.uniform(0, MOST_SWAPPED, len(origins) - count)
    if is_sparse(rows):  # some entries go, and as many of another row's come
        others = rows[random.integers(count, size=len(shares))]
        for part, arrives in ((copies, False), (others, True)):
            part.data *= (random.random(part.nnz) < shares.repeat(np.diff(part.indptr))) == arrives
        return stacked(rows, copies + others - others.multiply(copies != 0)), origins
    for places in layout.groups():
        swapped = np.flatnonzero(random.random(len(shares)) < shares)
        donors = random.integers(count, size=len(swapped))
        copies[swapped[:, None], places] = rows[donors[:, None], places]
    return stacked(rows, copies), origins


def _imitation(
    model: Model, rows: Matrix, origins: Array, threads: int
) -> tuple[Problem, tuple[Any, Any]]:
    """A regression on the model's scores, and the factor and shift from its targets to those."""
    scores, weights = model.encoded_scores(rows, threads).astype(float), np.ones(len(origins))
    objective: Objective = Squared(width=scores.shape[1])
    if model.objective.link == "log":
        objective, scores = Poisson(width=scores.shape[1]), scores.clip(0)
    elif model.target.kind != "regression":
        # A logit's error counts most where the class is in doubt.
        scores -= scores.mean(axis=1, keepdims=True) * (model.target.kind == "multiclass")
        shares = model.outputs.probabilities(scores)
        weights = (shares * (1 - shares)).sum(axis=1) + LEAST_DOUBT
    centre, spread = objective.target_scale(scores, weights)
    layout = model.encoding.layout
    layout = layout if layout.width else replace(layout, flags=1)
    centre, unit = centre * (layout.exposure is None), np.where(spread > 0, spread, 1)
    targets, policy = (scores - centre) / unit, SplitPolicy(scores[:, 0], origins)
    parts = RowStore(rows), layout, objective, targets, weights / weights.mean(), policy
    return Problem(*parts, absurd_among(rows, layout)), (spread, centre)


def _with_noise_of(teacher: Graph, graph: Graph) -> Graph:
    """The teacher's size of the error, if it has one, now from the new scores."""
    scores, *noise = teacher.outputs
    if noise:
        own = Graph(teacher.nodes | {scores: Input((), teacher.widths[scores])}).upto(noise)
        graph.outputs += (graph.include(own, "", {ROWS: ROWS, scores: graph.outputs[0]}),)
    return graph


def _agreement(model: Model, small: Model, rows: Matrix) -> dict[str, float]:
    """The small model's scores, were the model's answers the truth."""
    truth, own = (each.encoded_scores(rows).astype(float) for each in (model, small))
    outputs = model.outputs
    if model.target.kind == "regression":
        evaluation = Evaluation(Squared(), outputs, model.target.names)
        found = evaluation.add(own, outputs.values(truth)).results()[0]
        return {name: found[name] for name in ("rmse", "r2")}
    gaps = np.abs(outputs.probabilities(own) - outputs.probabilities(truth)).max(axis=1)
    same = outputs.decisions(own) == outputs.decisions(truth)
    return {"same_class": float(same.mean()), "probability_gap": float(gaps.mean())}
