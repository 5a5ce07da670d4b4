"""Turns a person's inputs, targets and choice of loss into the matrices that the engine reads."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from neurotab.checks import require_choice, require_number
from neurotab.classical.arrays import finite_numbers, matrix
from neurotab.engine.matrices import Matrix, is_sparse
from neurotab.errors import NeurotabError
from neurotab.network.graph import Graph
from neurotab.network.losses import USUAL_PARAMETERS, Loss, Term, require_targets
from neurotab.network.nodes import Array

Values: TypeAlias = ArrayLike | Mapping[str, ArrayLike]  # one array, or one for each node by name
Losses: TypeAlias = str | Mapping[str, str]

LOSSES = [loss.name for loss in Loss if loss != Loss.linear]
SIGNED = ("bipolar", "tanh", "sign")  # units whose "no" is −1


def input_rows(graph: Graph, X: Values, dtype: str = "float64") -> Matrix:
    """(n, the inputs side by side)."""
    if not isinstance(graph, Graph):
        raise NeurotabError(
            f"A Graph is needed, such as a Builder's build() gives, not a {type(graph).__name__}."
        )
    require_choice("dtype", dtype, ("float32", "float64"))
    widths = {name: graph.widths[name] for name in graph.inputs}
    if is_sparse(X):
        rows: Matrix = X
        finite_numbers("X", rows.tocsr().data)
        return rows.tocsr().astype(dtype)
    if not isinstance(X, Mapping):
        return matrix("X", X, sum(widths.values())).astype(dtype, copy=False)
    given = _by_name("X", X, tuple(widths))
    parts = [matrix(f"The input {name!r}", given[name], width) for name, width in widths.items()]
    if len(counts := {len(part) for part in parts}) > 1:
        raise NeurotabError(f"The inputs have different numbers of rows: {sorted(counts)}.")
    return np.hstack(parts, dtype=dtype)


def loss_terms(graph: Graph, loss: Losses, quantile: float) -> list[Term]:
    """One term for each output."""
    if not graph.outputs:
        raise NeurotabError("The graph has no outputs to put a loss on.")
    require_number("quantile", quantile, 0.001, 1)
    each = loss if isinstance(loss, Mapping) else dict.fromkeys(graph.outputs, loss)
    for name in _by_name("loss", each, graph.outputs).values():
        require_choice("loss", name, LOSSES)
    parameters = USUAL_PARAMETERS | {"quantile": quantile}
    return [Term(name, each[name], parameters.get(each[name], 0)) for name in graph.outputs]


def side_rows(
    graph: Graph, terms: list[Term], y: Values, count: int, sample_weight: ArrayLike | None = None
) -> Array:
    """(count, each term's targets and then the row's weight)."""
    if not isinstance(y, Mapping) and len(terms) == 1:
        y = {terms[0].node: y}
    given = _by_name("y", y, graph.outputs)
    parts = [_targets(graph, term, given[term.node], count) for term in terms]
    weights = np.ones((count, 1))
    if sample_weight is not None:
        weights = matrix("sample_weight", sample_weight, 1)
        if len(weights) != count or weights.min() < 0 or not weights.any():
            raise NeurotabError(
                f"sample_weight needs {count} numbers, none negative and not all of them zero."
            )
    return np.hstack([*parts, weights])


def _by_name(what: str, given: Any, names: tuple[str, ...]) -> Mapping[str, Any]:
    if not isinstance(given, Mapping) or set(given) != set(names):
        raise NeurotabError(f"{what} must be a dict with the keys {', '.join(map(repr, names))}.")
    return given


def _targets(graph: Graph, term: Term, values: ArrayLike, count: int) -> Array:
    """(count, units). For several units, a flat list of class numbers is read as one-of-K."""
    what, width = f"The targets of {term.node!r}", graph.widths[term.node]
    activation, targets = graph.nodes[term.node].activation, finite_numbers(what, values)
    if width > 1 and targets.ndim < 2 and targets.size == count:
        if not np.isin(targets, np.arange(width)).all():
            raise NeurotabError(
                f"{what} must have {width} columns, or be classes 0 to {width - 1}."
            )
        chosen = targets.reshape(-1, 1) == np.arange(width)
        targets = np.where(chosen, 1, -1 if activation in SIGNED else 0)
    targets = matrix(what, targets, width)
    if len(targets) != count:
        raise NeurotabError(f"{what} have {len(targets)} rows, and the inputs have {count}.")
    require_targets(term.loss, targets, what)
    if term.loss == "cross_entropy":
        if activation not in SIGNED and (targets.min() < 0 or targets.max() > 1):
            raise NeurotabError(f"{what} must lie between 0 and 1 under cross-entropy.")
        if activation == "softmax" and not np.allclose(targets.sum(axis=1), 1):
            raise NeurotabError(f"{what} must sum to 1 in each row, as softmax units do.")
    return targets
