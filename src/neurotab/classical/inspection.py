"""Reads both passes of backpropagation out of the engine, and checks one against the other."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from neurotab.engine.lowering.plan import Probe, make_plan
from neurotab.engine.matrices import Matrix, is_sparse, precision
from neurotab.engine.runner import Runner
from neurotab.engine.weights import Key
from neurotab.errors import NeurotabError
from neurotab.network.activations import THRESHOLDS
from neurotab.network.graph import Graph
from neurotab.network.losses import Term
from neurotab.network.nodes import Array
from neurotab.storage.store import RowStore
from neurotab.training.descent import Descent
from neurotab.training.epochs import TrainingData
from neurotab.training.lbfgs import objective
from neurotab.training.trainer import Trainer

SUMMED = Descent(reduction="sum")


@dataclass(frozen=True, eq=False)
class Trace:
    """What the engine computed for some rows. Each node's arrays have the shape (rows, units).

    The rest needs targets. L is the loss summed over the rows, without any penalty on weights.
    """

    nets: dict[str, Array]  # before the activation
    outputs: dict[str, Array]
    deltas: dict[str, Array] = field(default_factory=dict)  # ∂L/∂net
    gradients: dict[Key, Array] = field(default_factory=dict)  # ∂L/∂w, by node and array
    loss: float | None = None


def trace_rows(
    graph: Graph, rows: Matrix, terms: Sequence[Term] = (), side: Array | None = None
) -> Trace:
    """`side` holds the terms' targets and then each row's weight."""
    sparse, everything = is_sparse(rows), np.arange(rows.shape[0])
    names = [name for name in graph.nodes if not (sparse and name == graph.inputs[0])]
    trainer = Trainer(graph, terms, precision(rows))
    side = np.zeros((len(everything), 0)) if side is None else side

    def read(part: Literal["net", "output", "delta"], names: list[str]) -> dict[str, Array]:
        probes: list[Probe] = [(name, part) for name in names]
        plan = make_plan(graph, probes, terms, columns=rows.shape[1], sparse=sparse)
        values = Runner(plan, trainer.state).bind(rows, side).read(everything)
        return dict(zip(names, values, strict=False))

    forward = Trace(read("net", names), read("output", names))
    if not terms:
        return forward
    require_weights(graph)
    evaluate, learned = objective(trainer, TrainingData(RowStore(rows), side, everything), SUMMED)
    loss = evaluate(trainer.weights[learned])[0]
    gradients = trainer.layout.views(trainer.state[1].copy())
    # No delta exists at or before a threshold unit, which a frozen layer may well have.
    flat = [name for name, node in graph.nodes.items() if node.activation in THRESHOLDS]
    cut_off = graph.upto(flat).nodes if flat else {}
    return replace(
        forward,
        deltas=read("delta", [name for name in names if name not in cut_off]),
        gradients={key: gradients[key] for key in trainer.learned()},
        loss=loss,
    )


def gradient_errors(
    graph: Graph, rows: Matrix, terms: Sequence[Term], side: Array, step: float, most: int
) -> dict[Key, float]:
    """For each array, the largest gap between its gradient and (L(w + h) − L(w − h))/2h.

    Up to `most` of an array's weights are tried. Gaps are shares of the largest gradient.
    """
    require_weights(graph)
    trainer = Trainer(graph, terms, np.float64)
    data = TrainingData(RowStore(rows), side, np.arange(len(side)))
    evaluate, learned = objective(trainer, data, SUMMED)
    weights = trainer.weights[learned]
    loss, gradient = evaluate(weights)
    # Near a minimum the gradient vanishes while the rounding error of the loss does not.
    size = max(np.abs(gradient).max(), 0.01 * abs(loss), 1e-12)

    def gap(place: int) -> float:
        nudge = np.zeros(len(weights))
        nudge[place] = step
        slope = (evaluate(weights + nudge)[0] - evaluate(weights - nudge)[0]) / (2 * step)
        return float(abs(slope - gradient[place]) / size)

    errors, first, random = {}, 0, np.random.default_rng(0)
    for key in trainer.learned():
        count = int(np.prod(trainer.layout.shapes[key]))
        errors[key] = max(map(gap, first + random.permutation(count)[:most]))
        first += count
    return errors


def require_weights(graph: Graph) -> None:
    if not any(node.learned and node.pace for node in graph.nodes.values()):
        raise NeurotabError("The network has no weights to learn: add a layer that is not frozen.")
