"""Turns a `Net` and a problem into a graph to train, and the trained graph into one of scores."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from neurotab.data.problem import Problem, Task
from neurotab.errors import NeurotabError
from neurotab.learners.base import new_graph
from neurotab.learners.net.features import STATISTICS, add_features
from neurotab.learners.net.target_encoding import TargetEncoding
from neurotab.network import nodes
from neurotab.network.graph import Graph
from neurotab.network.losses import Term
from neurotab.network.nodes import Array
from neurotab.storage.disk import on_disk, store_beside
from neurotab.training.initialisers import initial_weights

if TYPE_CHECKING:
    from neurotab.learners.net.net import Net

OUTPUT = "output"
MOST_WEIGHTS = 200_000_000
# For each output unit that gives a probability, the logit's multiple of its net input.
LOGIT_FACTORS = {"sigmoid": 1.0, "bipolar": 1.0, "tanh": 2.0}


@dataclass(frozen=True)
class Network:
    graph: Graph
    term: Term
    side: Array  # (n, any statistics + targets + 1), the last column being the row's weight
    task: Task
    unit: tuple[Array | float, Array | float] | None  # score = factor·output + shift, unless None
    encoding: TargetEncoding | None

    def finish(self, trained: Graph) -> Graph:
        found, kind = dict(trained.nodes), self.task.kind
        if self.encoding:
            table = self.encoding.table.astype(self.side.dtype)
            found[STATISTICS] = nodes.Lookup(("counted_codes",), table, self.encoding.sizes, pace=0)
        activation = found[OUTPUT].activation
        on_logits = activation == "softmax" or (
            activation in LOGIT_FACTORS and kind != "multiclass"
        )
        if kind != "regression" and on_logits:
            found[OUTPUT] = replace(found[OUTPUT], activation="identity")
        graph, name = Graph(found), OUTPUT
        if kind == "regression":
            name = name if self.unit is None else add_affine(graph, "score", name, *self.unit)
        elif not on_logits:  # read the outputs as probabilities, whatever their range
            if activation in ("bipolar", "tanh"):
                name = add_affine(graph, "probability", name, 0.5, 0.5)
            name = add_logits(graph, name, kind)
        elif activation == "tanh":
            name = graph.add("score", nodes.Sum((name,), (LOGIT_FACTORS[activation],)))
        return graph.upto([name])


def add_affine(
    graph: Graph,
    name: str,
    source: str,
    factor: Array | float,
    shift: Array | float,
    activation: str = "identity",
) -> str:
    arrays = (np.full(graph.widths[source], value, float) for value in (factor, shift))
    return graph.add(name, nodes.Scale((source,), *arrays, activation=activation, pace=0))


def add_logits(graph: Graph, probabilities: str, kind: str) -> str:
    """Scores whose softmax or sigmoid gives these probabilities back."""
    log = graph.add(f"log_{probabilities}", nodes.Sum((probabilities,), activation="log"))
    if kind == "multiclass":
        return log
    log_rest = add_affine(graph, f"log_not_{probabilities}", probabilities, -1, 1, "log")
    return graph.add(f"logit_{probabilities}", nodes.Sum((log, log_rest), (1, -1)))


def assemble(net: "Net", problem: Problem, rows: Array, random: np.random.Generator) -> Network:
    task, graph = problem.task, new_graph(problem.rows.shape[1])
    term, activation = loss_and_output(net, task)
    targets, unit = _targets(net, problem, rows, term, activation)
    features, encoding = add_features(graph, net, problem, rows, random)
    widths = [graph.widths[features], *net.layers, task.width]
    if (size := sum(a * b for a, b in pairwise(widths))) > MOST_WEIGHTS:
        raise NeurotabError(f"The network has {size:,} weights and the limit is {MOST_WEIGHTS:,}.")

    def dense(source: str, units: int, activation: str, gain: float = 1) -> nodes.Dense:
        start, gain = ("lecun", gain) if net.init == "auto" else (net.init, 1)
        weight = gain * initial_weights(start, graph.widths[source], units, random)
        bias = np.zeros(units) if net.bias else None
        return nodes.Dense((source,), weight, bias, activation=activation)

    name = features
    for index, units in enumerate(net.layers, 1):
        name = graph.add(f"hidden{index}", dense(name, units, net.activation))
        if net.dropout:
            name = graph.add(f"dropout{index}", nodes.Dropout((name,), net.dropout))
    if net.skip and net.hidden:
        name = graph.add("skip", nodes.Concat((name, features)))
    output = dense(name, task.width, activation, 0.3 if net.hidden else 0)
    if net.init == "auto" and term.loss == "cross_entropy" and net.bias:
        output = replace(output, bias=problem.constant_scores(rows))
    graph.outputs = (graph.add(OUTPUT, output),)

    columns = [*([encoding.values] if encoding else []), targets, problem.weights[:, None]]
    return Network(graph, term, _side(problem, columns), task, unit, encoding)


def _side(problem: Problem, columns: list[Array]) -> Array:
    """The columns side by side. If the rows are on disk, so are these."""
    if not on_disk(problem.rows):
        return np.hstack(columns, dtype=problem.rows.dtype)
    parts = (
        np.hstack([column[part] for column in columns], dtype=problem.rows.dtype)
        for part in problem.policy.stretches(len(problem.rows))
    )
    return store_beside(problem.rows, parts)


def loss_and_output(net: "Net", task: Task) -> tuple[Term, str]:
    if task.residual:
        return Term(OUTPUT), "identity"
    regression, activation = task.kind == "regression", net.output_activation
    natural = "softmax" if task.kind == "multiclass" else "sigmoid"
    loss, quantile = (task.loss, task.quantile) if net.loss == "auto" else (net.loss, net.quantile)
    if net.loss == "auto" and activation not in ("auto", "exp" if loss == "poisson" else natural):
        loss = "quantile" if loss == "quantile" else "squared"
    if loss == "cross_entropy" if regression else loss in ("poisson", "quantile"):
        task_name = "regression" if regression else "classification"
        raise NeurotabError(f"The {loss} loss does not apply to {task_name}.")
    if activation == "auto":
        activation = "exp" if loss == "poisson" else "identity" if regression else natural
    if activation == "softmax" and task.width == 1:
        if regression:
            raise NeurotabError("A lone softmax unit always gives 1, so it cannot fit a number.")
        activation = "sigmoid"  # softmax over two classes
    indexed = task.kind == "multiclass" and activation not in ("bipolar", "tanh")
    return Term(OUTPUT, loss, quantile, indexed), activation


def class_targets(task: Task, classes: Array, activation: str) -> Array:
    """Units that range over ±1 are trained towards ±1, and the rest read the class indices."""
    return 2 * task.dense(classes) - 1 if activation in ("bipolar", "tanh") else classes


def _targets(
    net: "Net", problem: Problem, rows: Array, term: Term, activation: str
) -> tuple[Array, tuple[Array | float, Array | float] | None]:
    """What the output units are trained towards, and for numbers the way back to scores."""
    task, targets = problem.task, problem.targets
    if task.kind != "regression":
        return class_targets(task, targets, activation), None
    if activation == "identity" and net.scaling != "none":
        return targets, None
    # The outputs are to be (value − origin)/unit.
    values = task.centre + task.spread * targets
    origin: Array | float = 0.0
    unit: Array | float = 1.0
    if term.loss == "poisson" and values.min() < -1e-9 * np.max(task.spread):
        raise NeurotabError("The poisson loss needs a target that is never negative.")
    if net.scaling != "none" and activation in LOGIT_FACTORS:  # keep clear of the units' limits
        low, span = values[rows].min(axis=0), np.maximum(np.ptp(values[rows], axis=0), 1e-300)
        unit = span / (0.8 if activation == "sigmoid" else 1.6)
        origin = low - unit * (0.1 if activation == "sigmoid" else -0.8)
    elif net.scaling != "none":
        unit = np.maximum(np.abs(values[rows]).mean(axis=0), 1e-300)
    return (values - origin) / unit, (unit / task.spread, (origin - task.centre) / task.spread)
