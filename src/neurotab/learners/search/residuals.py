"""Fits a quick model, and searches what it gets wrong."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from neurotab.data.problem import Problem
from neurotab.engine.matrices import is_sparse
from neurotab.engine.threads import run_together
from neurotab.learners.base import validated
from neurotab.learners.features.derived import Fold
from neurotab.learners.jobs import Asks, Scope, together
from neurotab.learners.search.crosses import found_crosses
from neurotab.learners.search.formulas import found_formulas
from neurotab.learners.trees.trees import MOST_OUTPUTS, Trees
from neurotab.network.nodes import Array

QUICK = Trees(4, 60, learning_rate=0.3, patience=8, bins=32, screen=True)
FEWEST_ROWS, MOST_ROWS = 1_000, 200_000
BLOCKS = 10


def with_crosses(problem: Problem, rows: Array, scope: Scope, threads: int = 1) -> Asks[Problem]:
    """The quick model is `Trees`, on each half of the rows in turn."""
    rows = problem.store.sample(rows, MOST_ROWS if time.time() < scope.deadline else 1)
    if (
        is_sparse(problem.store.matrix)
        or len(rows) < FEWEST_ROWS
        or problem.objective.width > MOST_OUTPUTS
    ):
        return problem
    halves = replace(problem.policy, times=None).partition(rows, 2, scope.seed)
    fits = [
        validated(QUICK, problem, *half, scope.child(f"half{i}")) for i, half in enumerate(halves)
    ]
    parts = [fitted.oof for fitted in (yield from together(fits)) if fitted and fitted.oof]
    if len(parts) < 2 or time.time() > scope.deadline:
        return problem
    scores = np.empty((len(rows), problem.objective.width))
    for part in parts:
        scores[np.searchsorted(rows, part.rows)] = part.scores
    fold, residual = Fold.of(problem, halves[0][0]), _residual(problem, rows, scores)
    blocks = problem.policy.blocks(rows, BLOCKS, scope.seed)
    searched = problem, rows, fold, residual / (residual.std() + 1e-30), blocks
    searches: list[Any] = [
        partial(found_crosses, *searched, threads),
        partial(found_formulas, *searched),
    ]
    crosses, formulas = run_together(searches, min(2, threads))
    return replace(problem, crosses=crosses, formulas=formulas)


def _residual(problem: Problem, rows: Array, scores: Array) -> Array:
    """The loss's slope. Of several outputs, along the direction in which it varies most."""
    objective = problem.objective
    slopes = objective.derivatives(objective.nets(scores), problem.targets[rows], slice(None))[0]
    slopes -= slopes.mean(axis=0)
    direction = np.linalg.eigh(np.einsum("ra,rb->ab", slopes, slopes))[1][:, -1]
    return np.einsum("ra,a->r", slopes, direction)  # type: ignore[no-any-return]
