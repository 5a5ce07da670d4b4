"""Text as a few numbers: the main components of its words, and a ridge regression on them.

A row's words, and its pairs of neighbouring words, are weighted by their rarity (the inverse
document frequency) and divided by the root of their number. That is what `Pooled` computes, so
each of these numbers is a sum of rows of a table.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neurotab.data.problem import Problem
from neurotab.learners.features.derived import Derived, Fold, derived, once, outputs_of
from neurotab.model.model import ROWS, new_graph
from neurotab.network import nodes
from neurotab.network.graph import Graph
from neurotab.network.nodes import EXACT_CODES, Array
from neurotab.tables.encoding.words import FEWEST_ROWS
from neurotab.training.blas import single_threaded_blas

MOST_ROWS = 100_000
COMPONENT_ROWS = 10_000
COMPONENTS = 32
PAIR_WEIGHT = 0.7
PENALTY = 3.0
MOST_ITERATIONS = 20
BLOCKS = 5


@dataclass(frozen=True)
class _Terms:
    """A text column's words, or its pairs of words."""

    codes: str  # the node that gives them
    rarity: Array  # (codes,), and 0 for the unknown code 0


@dataclass(frozen=True)
class _Vocabulary:
    """What is known of the words without any target, and so is shared by all the folds."""

    graph: Graph  # with the terms' codes, and each column's components as its outputs
    terms: list[list[_Terms]]  # for each column


def word_features(problem: Problem, fold: Fold) -> Derived:
    return fold.once("words", lambda: _fit(problem, fold))


def _fit(problem: Problem, fold: Fold) -> Derived:
    vocabulary = once(problem, "vocabulary", lambda: _vocabulary(problem))
    graph = vocabulary.graph.copy()
    rows = problem.store.sample(fold.sample, MOST_ROWS)
    blocks = problem.policy.blocks(rows, BLOCKS, len(rows))[:, None]
    # One fit on all the rows, and one for each block on the others or, in time, the earlier ones.
    each = np.arange(BLOCKS + 1)
    used = blocks != each if problem.policy.times is None else blocks < each
    targets = problem.standard_targets(rows)
    weights = used * problem.weights[rows, None]
    names, own = list(vocabulary.graph.outputs), [outputs_of(vocabulary.graph, problem, rows)]
    for column, group in enumerate(vocabulary.terms):
        counts = _weighted_counts(graph, group, problem, rows)
        slopes = _ridge(counts, targets, weights)
        scores = (counts @ slopes.reshape(len(slopes), -1)).reshape(len(rows), BLOCKS + 1, -1)
        names.append(_pooled(graph, f"scores{column}", group, slopes[:, BLOCKS]))
        own.append(scores[np.arange(len(rows)), blocks[:, 0]])
    graph.outputs = (graph.add("features", nodes.Concat(tuple(names))),)
    return derived("words", graph, problem, rows, np.hstack(own))


def _vocabulary(problem: Problem) -> _Vocabulary:
    layout, graph, terms = problem.layout, new_graph(problem.layout.width), []
    known = (
        len(problem.store) if problem.policy.validation is None else problem.policy.validation[0]
    )
    rows, outputs = problem.store.sample(np.arange(known), MOST_ROWS), []
    first = layout.first_word
    for column, (slots, size) in enumerate(layout.words):
        words = graph.add(f"words{column}", nodes.Take((ROWS,), tuple(range(first, first + slots))))
        codes = outputs_of(graph.upto([words]), problem, rows).astype(np.int64)
        first += slots
        own = [_Terms(words, _rarity(_rows_with(codes, size + 1), len(rows)))]
        keys = codes[:, :-1] * (size + 1) + codes[:, 1:]
        keys[(codes[:, :-1] == 0) | (codes[:, 1:] == 0) | (keys >= EXACT_CODES)] = 0
        keys, places = np.unique(
            np.column_stack([keys, np.zeros(len(keys), int)]), return_inverse=True
        )
        seen = _rows_with(places.reshape(len(rows), -1), len(keys))
        if (common := np.flatnonzero(seen[1:] >= FEWEST_ROWS) + 1).size:
            left = graph.add(f"left{column}", nodes.Take((words,), tuple(range(slots - 1))))
            right = graph.add(f"right{column}", nodes.Take((words,), tuple(range(1, slots))))
            key = graph.add(f"keys{column}", nodes.Sum((left, right), (size + 1, 1)))
            pairs = graph.add(f"pairs{column}", nodes.Levels((key,), keys[common].astype(float)))
            own.append(_Terms(pairs, PAIR_WEIGHT * _rarity(seen[np.r_[0, common]], len(rows))))
        counts = _weighted_counts(
            graph, own[:1], problem, problem.store.sample(rows, COMPONENT_ROWS)
        )
        outputs.append(_pooled(graph, f"components{column}", own[:1], _components(counts)))
        terms.append(own)
    graph.outputs = tuple(outputs)
    return _Vocabulary(graph, terms)


def _rows_with(codes: Array, size: int) -> Array:
    """For each code, the number of rows that hold it."""
    codes = np.sort(codes, axis=1)
    return np.bincount(codes[np.diff(codes, axis=1, prepend=-1) != 0], minlength=size)


def _rarity(rows_with: Array, rows: int) -> Array:
    """Scaled so that a row's weighted counts have a length of about 1."""
    rarity = 1 + np.log((1 + rows) / (1 + rows_with))
    rarity[0] = 0
    return rarity / np.sqrt(np.average(rarity[1:] ** 2, weights=rows_with[1:] + 1e-9))  # type: ignore[no-any-return]


def _weighted_counts(graph: Graph, terms: list[_Terms], problem: Problem, rows: Array) -> Any:
    """A sparse matrix (rows, all the terms' codes)."""
    from scipy import sparse  # slow to import

    parts = []
    for each in terms:
        codes = outputs_of(graph.upto([each.codes]), problem, rows).astype(np.int32)
        lengths, codes = np.count_nonzero(codes, axis=1), codes[codes > 0]
        values = (each.rarity[codes] / np.sqrt(np.repeat(lengths, lengths))).astype(np.float32)
        shape = len(rows), len(each.rarity)
        parts.append(sparse.csr_array((values, codes, np.r_[0, np.cumsum(lengths)]), shape))
    return sparse.hstack(parts, format="csr")


def _pooled(graph: Graph, name: str, terms: list[_Terms], slopes: Array) -> str:
    """A node that gives the weighted counts times `slopes`."""
    tables = np.split(slopes, np.cumsum([len(each.rarity) for each in terms])[:-1])
    parts = [
        graph.add(
            f"{name}_{each.codes}",
            nodes.Pooled((each.codes,), (each.rarity[:, None] * table).astype(np.float32)),
        )
        for each, table in zip(terms, tables, strict=True)
    ]
    return graph.add(name, nodes.Sum(tuple(parts)))


def _components(counts: Any) -> Array:
    """(codes, components): by a randomised SVD (Halko and others, 2011), scaled to spread by ½."""
    basis = np.random.default_rng(0).standard_normal((counts.shape[0], COMPONENTS + 8), np.float32)
    with single_threaded_blas():
        for _ in range(2):
            basis = np.linalg.qr(counts @ (counts.T @ basis))[0]
        directions, sizes, _ = np.linalg.svd(counts.T @ basis, full_matrices=False)
    kept = np.flatnonzero(sizes[:COMPONENTS] >= 1e-4 * sizes[0])
    return directions[:, kept] * (0.5 * counts.shape[0] ** 0.5 / (sizes[kept] + 1e-30))  # type: ignore[no-any-return]


def _ridge(counts: Any, targets: Array, weights: Array) -> Array:
    """(codes, fits, targets), for `weights` (rows, fits). Conjugate gradients solve all at once."""
    scale = np.repeat(weights, targets.shape[1], axis=1).astype(np.float32)
    transposed = counts.T.tocsr()
    residual = transposed @ (scale * np.tile(targets, weights.shape[1]).astype(np.float32))
    slopes, direction = np.zeros_like(residual), residual.copy()
    size = first = np.einsum("cf,cf->f", residual, residual) + 1e-30
    for _ in range(MOST_ITERATIONS):
        curved = transposed @ (scale * (counts @ direction)) + PENALTY * direction
        step = size / (np.einsum("cf,cf->f", direction, curved) + 1e-30)
        slopes += step * direction
        residual -= step * curved
        before, size = size, np.einsum("cf,cf->f", residual, residual) + 1e-30
        if (size <= 1e-4 * first + 1e-30).all():
            break
        direction = residual + size / before * direction
    return slopes.reshape(len(slopes), weights.shape[1], -1)  # type: ignore[no-any-return]
