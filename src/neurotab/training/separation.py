"""Notices when a logistic regression's likelihood has no maximum, and says so."""

import math
from collections.abc import Sequence

import numpy as np

from neurotab.engine.lowering.plan import Probe, make_plan
from neurotab.engine.matrices import is_sparse
from neurotab.engine.runner import Runner, new_state
from neurotab.network.graph import Graph
from neurotab.network.losses import Term
from neurotab.network.nodes import Array, Dense
from neurotab.training.descent import Descent
from neurotab.training.epochs import TrainingData
from neurotab.training.fit import fit_network
from neurotab.training.trainer import History
from neurotab.training.watch import Watch

SEPARABLE = (
    "The classes are separable, so the likelihood has no maximum and the coefficients show only a "
    "direction: set l2 above 0 for a definite fit."
)
PARTLY_SEPARABLE = (
    "Some rows are separable from the other classes, so the likelihood has no maximum and some "
    "coefficients are arbitrarily large: set l2 above 0 for a definite fit."
)
RULED_OUT = 1e-5  # a probability that only a very large score gives
MOST_WEIGHTS, MOST_WORK = 1_000, 5e9  # of the search for partial separation


def fit_unless_separable(
    graph: Graph,
    terms: Sequence[Term],
    rows: TrainingData,
    descent: Descent,
    seed: int,
    watch: Watch,
) -> tuple[Graph, History]:
    """`fit_network`, but an unpenalised logistic regression stops once its classes are apart."""
    layers = [name for name, node in graph.nodes.items() if isinstance(node, Dense) and node.pace]
    logistic = [(term.node, term.loss) for term in terms] == [(n, "cross_entropy") for n in layers]
    if not logistic or len(layers) != 1 or descent.l2 or descent.weight_decay:
        return fit_network(graph, terms, rows, descent, seed, watch)

    # A summed log loss below log 2 leaves no row on the wrong side of the boundary.
    weights = rows.side[rows.training, -1].astype(np.float64)
    apart = math.log(2) * weights[weights > 0].min()
    scale = descent.loss_factor / (len(weights) if descent.reduction == "mean" else 1)
    graph, history = fit_network(graph, terms, rows, descent, seed, watch, apart * scale)
    if descent.optimizer != "lbfgs":
        if rows.validation is None and history.loss * weights.sum() < apart:
            history.warnings.append(SEPARABLE)
    elif history.stopped == "the classes are separable":
        history.warnings.append(SEPARABLE)
    elif _partly_separable(graph, terms[0], rows):
        history.warnings.append(PARTLY_SEPARABLE)
    return graph, history


def _partly_separable(graph: Graph, term: Term, rows: TrainingData) -> bool:
    """Whether some direction of the weights moves only probabilities that are already about 0.

    Nothing then holds the weights back. The Hessian, were the remaining probabilities all alike,
    has a lower rank in that case than it would have if none had vanished.
    """
    layer = graph.nodes[term.node]
    size = (graph.widths[layer.sources[0]] + 1) * graph.widths[term.node]
    if is_sparse(rows.inputs) or size > MOST_WEIGHTS or len(rows.training) * size**2 > MOST_WORK:
        return False
    probes: list[Probe] = [(layer.sources[0], "output"), (term.node, "output")]
    plan = make_plan(graph, probes, [term], columns=rows.inputs.shape[1])
    runner = Runner(plan, new_state(graph, rows.inputs.dtype)).bind(rows.inputs, rows.side)
    x, p = runner.read(rows.training[rows.side[rows.training, -1] > 0])
    softmax = layer.activation == "softmax"
    possible = (p if softmax else np.minimum(p, 1 - p)) > RULED_OUT
    if possible.all():
        return False
    x = x.astype(np.float64)
    if "bias" in layer.arrays():
        x = np.column_stack([x - x.mean(axis=0), np.ones(len(x))])
    x /= np.maximum(np.abs(x).max(axis=0), 1e-300)
    return _rank(x, possible, softmax) < _rank(x, np.ones_like(possible), softmax)


def _rank(x: Array, possible: Array, softmax: bool) -> int:
    """Of Σ over rows of C ⊗ xxᵀ: C is diag(m), less mmᵀ/Σm for softmax, and m is `possible`."""
    from scipy.linalg import block_diag  # slow to import

    hessian = block_diag(*(x[chosen].T @ x[chosen] for chosen in possible.T))
    if softmax:
        for part in np.array_split(np.arange(len(x)), len(x) // 4096 + 1):
            shares = possible[part] / np.sqrt(possible[part].sum(axis=1, keepdims=True))
            spread = (shares[:, :, None] * x[part, None]).reshape(len(part), -1)
            hessian -= spread.T @ spread
    return int(np.linalg.matrix_rank(hessian, 1e-12 * len(x), hermitian=True))
