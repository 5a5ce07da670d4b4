"""Wire a network by hand, train it, and look inside it. docs/graph.md is the guide.

`X` holds the inputs side by side, or is a dict by input name. `y` holds the targets, and is a dict
by output name if there are several outputs; then `loss` may be such a dict too. A loss is
"squared", which is ½(output − y)², "cross_entropy", "poisson", "quantile" and others.
"""

import warnings
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from neurotab.checks import require_choice, require_number
from neurotab.classical.arrays import finite_numbers
from neurotab.classical.builder import Builder, redrawn
from neurotab.classical.constructions import boolean_rows, from_function, from_truth_table
from neurotab.classical.inspection import Trace, gradient_errors, require_weights, trace_rows
from neurotab.classical.supervision import Losses, Values, input_rows, loss_terms, side_rows
from neurotab.engine.matrices import stacked
from neurotab.engine.predictor import Predictor
from neurotab.engine.threads import thread_count
from neurotab.engine.weights import Key
from neurotab.errors import NeurotabError, NeurotabWarning
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array, Concat, Dense, Dropout, Input, Scale, Sum, Take
from neurotab.storage.store import RowStore
from neurotab.training.descent import Descent
from neurotab.training.epochs import TrainingData
from neurotab.training.initialisers import INITIALISERS
from neurotab.training.restarts import Fit, best_start
from neurotab.training.separation import fit_unless_separable
from neurotab.training.trainer import History
from neurotab.training.watch import Watch, side_by_side

__all__ = [
    "Builder",
    "Concat",
    "Dense",
    "Descent",
    "Dropout",
    "Fit",
    "Graph",
    "History",
    "Input",
    "Scale",
    "Sum",
    "Take",
    "Trace",
    "boolean_rows",
    "check_gradient",
    "from_function",
    "from_truth_table",
    "predict",
    "probabilities",
    "trace",
    "train",
    "with_weights",
]


def predict(graph: Graph, X: Values, node: str | None = None, *, dtype: str = "float64") -> Array:
    """(rows, units): the outputs side by side or, for learned features, those of any `node`."""
    rows = input_rows(graph, X, dtype)
    if node is not None:
        require_choice("node", node, graph.nodes)
    elif not graph.outputs:
        raise NeurotabError("The graph has no outputs: name the node to read.")
    return Predictor(graph.upto(graph.outputs if node is None else [node]), dtype)(rows)


def probabilities(graph: Graph, X: Values, node: str | None = None) -> Array:
    """Of `node`, or of the first output: y for sigmoid and softmax, (1 + y)/2 for bipolar units."""
    outputs = predict(graph, X, node)
    node = node or graph.outputs[0]
    activation, y = graph.nodes[node].activation, outputs[:, : graph.widths[node]]
    if activation not in ("sigmoid", "softmax", "bipolar", "tanh"):
        raise NeurotabError(f"Node {node!r} has {activation} units, which give no probability.")
    return (1 + y) / 2 if activation in ("bipolar", "tanh") else y


def with_weights(
    graph: Graph, node: str, weight: ArrayLike | None = None, bias: ArrayLike | None = None
) -> Graph:
    """A copy of the graph in which one layer has this `weight`, this `bias`, or both."""
    require_choice("node", node, [name for name, field in graph.arrays() if field == "weight"])
    return graph.with_arrays(
        {
            (node, field): finite_numbers(f"Node {node!r}: its {field}", values)
            for field, values in (("weight", weight), ("bias", bias))
            if values is not None
        }
    )


def train(
    graph: Graph,
    X: Values,
    y: Values,
    descent: Descent = Descent(),  # noqa: B008 (it is frozen)
    *,
    loss: Losses = "squared",
    quantile: float = 0.5,
    sample_weight: ArrayLike | None = None,
    validation: tuple[Values, Values] | None = None,
    restarts: int = 1,
    init: str = "glorot",
    seed: int = 0,
    n_jobs: int | None = -1,
    dtype: str = "float64",
) -> Fit:
    """Train a copy of the graph on `X` and `y` exactly as they are, with nothing scaled.

    The first start is the graph's own weights, and each further one of the `restarts` is drawn by
    `init`. With `validation`, a pair like `X` and `y`, the weights that did best on it are kept.
    """
    inputs, terms = input_rows(graph, X, dtype), loss_terms(graph, loss, quantile)
    require_weights(graph)
    if not isinstance(descent, Descent):
        raise NeurotabError(f"descent must be a Descent(...), not {descent!r}.")
    require_number("restarts", restarts, 1, whole=True)
    require_number("seed", seed, 0, 2**32, whole=True)
    require_choice("init", init, INITIALISERS)
    count = inputs.shape[0]
    side, held = side_rows(graph, terms, y, count, sample_weight), None
    if validation is not None:
        if not isinstance(validation, tuple | list) or len(validation) != 2:
            raise NeurotabError("validation must be a pair: the inputs and the targets.")
        more = input_rows(graph, validation[0], dtype)
        side = np.vstack([side, side_rows(graph, terms, validation[1], more.shape[0])])
        inputs, held = stacked(inputs, more), np.arange(count, len(side))

    random = np.random.default_rng([seed, 1])  # not the draws of a Builder with the same seed
    starts = [graph, *(redrawn(graph, init, random) for _ in range(restarts - 1))]
    rows = TrainingData(RowStore(inputs), side.astype(dtype), np.arange(count), held)
    workers = min(thread_count(n_jobs), restarts)
    watch = Watch(threads=thread_count(n_jobs) // workers)
    fits = [
        partial(fit_unless_separable, start, terms, rows, descent, seed + index, watch)
        for index, start in enumerate(starts)
    ]
    fit = best_start(side_by_side(fits, workers, watch.cancelled))
    for message in fit.history.warnings:
        warnings.warn(message, NeurotabWarning, stacklevel=2)
    return fit


def trace(
    graph: Graph,
    X: Values,
    y: Values | None = None,
    *,
    loss: Losses = "squared",
    quantile: float = 0.5,
    loss_factor: float = 1.0,
    dtype: str = "float64",
) -> Trace:
    """Every node's net input and output and, given `y`, its delta and its weights' gradients.

    L is `loss_factor` times the loss summed over the rows. Dropout is off.
    """
    rows = input_rows(graph, X, dtype)
    if y is None:
        return trace_rows(graph, rows)
    require_number("loss_factor", loss_factor)
    terms = loss_terms(graph, loss, quantile)
    side = side_rows(graph, terms, y, rows.shape[0])
    side[:, -1] *= loss_factor
    return trace_rows(graph, rows, terms, side)


def check_gradient(
    graph: Graph,
    X: Values,
    y: Values,
    *,
    loss: Losses = "squared",
    quantile: float = 0.5,
    step: float = 1e-6,
    most: int = 100,
) -> dict[Key, float]:
    """Compare backpropagation with central differences of the loss, in float64.

    Gives each array's largest error, relative to the gradient's size, over up to `most` of its
    weights. Expect less than 1e-6, unless a row lies within `step` of a kink such as ReLU's.
    """
    rows, terms = input_rows(graph, X), loss_terms(graph, loss, quantile)
    require_number("step", step, 1e-15)
    require_number("most", most, 1, whole=True)
    side = side_rows(graph, terms, y, rows.shape[0])
    return gradient_errors(graph, rows, terms, side, step, most)
