"""Turns a `Net` and a problem into a graph to train, and the trained graph into one of scores."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from neurotab.data.problem import Problem
from neurotab.errors import NeurotabError
from neurotab.learners.combining import add_affine
from neurotab.learners.features.derived import Derived, Fold, with_derived
from neurotab.learners.net.inputs import add_inputs
from neurotab.learners.net.monotone import add_hidden, add_rising
from neurotab.learners.net.parameters import NetParameters
from neurotab.model.model import new_graph
from neurotab.model.objective import CrossEntropy, Objective, Squared
from neurotab.network import nodes
from neurotab.network.graph import Graph
from neurotab.network.losses import LINKS, Term, require_targets
from neurotab.network.nodes import Array
from neurotab.training.initialisers import initial_weights

OUTPUT = "output"
MOST_WEIGHTS = 200_000_000
# For each output unit that gives a probability, the logit's multiple of its net input.
LOGIT_FACTORS = {"sigmoid": 1.0, "bipolar": 1.0, "tanh": 2.0}


@dataclass(frozen=True)
class Network:
    graph: Graph
    term: Term
    side: Array  # (n, any derived columns + targets + 1), the last column being the row's weight
    objective: Objective
    unit: tuple[Array | float, Array | float] | None  # score = factor·output + shift, unless None
    derived: list[Derived]

    def finish(self, trained: Graph) -> Graph:
        found, kind = dict(trained.nodes), self.objective.kind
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
        return with_derived(graph.upto([name]), self.derived)


def add_logits(graph: Graph, probabilities: str, kind: str) -> str:
    """Scores whose softmax or sigmoid gives these probabilities back."""
    log = graph.add(f"log_{probabilities}", nodes.Sum((probabilities,), activation="log"))
    if kind == "multiclass":
        return log
    log_rest = add_affine(graph, f"log_not_{probabilities}", probabilities, -1, 1, "log")
    return graph.add(f"logit_{probabilities}", nodes.Sum((log, log_rest), (1, -1)))


def assemble(
    net: NetParameters, problem: Problem, fold: Fold, rows: Array, random: np.random.Generator
) -> Network:
    objective, graph = problem.objective, new_graph(problem.store.matrix.shape[1])
    term, activation = loss_and_output(NetParameters() if problem.residual else net, objective)
    targets, unit = _targets(net, problem, rows, term, activation)
    features, rising, derived = add_inputs(graph, net, problem, fold, rows, random)
    widths = [
        sum(graph.widths[name] for name in (features, rising) if name),
        *net.layers,
        objective.width,
    ]
    if (size := sum(a * b for a, b in pairwise(widths))) > MOST_WEIGHTS:
        raise NeurotabError(f"The network has {size:,} weights and the limit is {MOST_WEIGHTS:,}.")

    def dense(source: str, units: int, activation: str, gain: float = 1) -> nodes.Dense:
        start, gain = ("lecun", gain) if net.init == "auto" else (net.init, 1)
        weight = gain * initial_weights(start, graph.widths[source], units, random)
        bias = np.zeros(units) if net.bias else None
        return nodes.Dense((source,), weight, bias, activation=activation)

    name, above = features, rising  # the last layer of free units, and of monotone ones
    for index, units in enumerate(net.layers, 1):
        if above:
            free = dense(name, units, "identity") if name else None
            above = add_hidden(graph, f"rising{index}", dense(above, units, "identity"), free)
        if name:
            name = graph.add(f"hidden{index}", dense(name, units, net.activation))
        if name and net.dropout:
            name = graph.add(f"dropout{index}", nodes.Dropout((name,), net.dropout))
    if net.skip and net.hidden:
        name = name and graph.add("skip", nodes.Concat((name, str(features))))
        above = above and graph.add("rising_skip", nodes.Concat((above, str(rising))))
    gain = 0.3 if net.hidden else 0
    output = dense(above or str(name), objective.width, activation, gain)
    if net.init == "auto" and term.loss == CrossEntropy.name and net.bias:
        output = replace(output, bias=problem.constant_scores(rows))
    free = dense(name, objective.width, "identity", gain) if name and above else None
    graph.outputs = (
        add_rising(graph, OUTPUT, output, free) if above else graph.add(OUTPUT, output),
    )

    columns = [*(each.values for each in derived), targets, problem.weights[:, None]]
    return Network(graph, term, _side(problem, columns), objective, unit, derived)


def _side(problem: Problem, columns: list[Array]) -> Array:
    """The columns side by side, kept where the rows are."""
    return problem.store.beside(
        np.hstack([column[chunk] for column in columns], dtype=problem.store.dtype)
        for chunk in problem.policy.chunks(len(problem.store))
    )


def loss_and_output(net: NetParameters, objective: Objective) -> tuple[Term, str]:
    regression, activation = objective.kind == "regression", net.output_activation
    own = objective
    if net.loss != "auto":
        own = net.objective(objective.kind, objective.width)
    elif activation not in ("auto", objective.output_unit) and own.name in LINKS:
        own = Squared(objective.kind, objective.width)
    if isinstance(own, CrossEntropy) == regression and not isinstance(own, Squared):
        task = "regression" if regression else "classification"
        raise NeurotabError(f"The {own.name} loss does not apply to {task}.")
    if activation == "auto":
        activation = (own if regression else objective).output_unit
    if activation == "softmax" and objective.width == 1:
        if regression:
            raise NeurotabError("A lone softmax unit always gives 1, so it cannot fit a number.")
        activation = "sigmoid"  # softmax over two classes
    indexed = objective.kind == "multiclass" and activation not in ("bipolar", "tanh")
    return Term(OUTPUT, own.name, own.parameter, indexed), activation


def class_targets(objective: Objective, classes: Array, activation: str) -> Array:
    """Units that range over ±1 are trained towards ±1, and the rest read the class indices."""
    return 2 * objective.dense(classes) - 1 if activation in ("bipolar", "tanh") else classes


def _targets(
    net: NetParameters, problem: Problem, rows: Array, term: Term, activation: str
) -> tuple[Array, tuple[Array | float, Array | float] | None]:
    """What the output units are trained towards, and for numbers the way back to scores."""
    objective, targets = problem.objective, problem.targets
    if objective.kind != "regression":
        return class_targets(objective, targets, activation), None
    if activation == "identity" and net.scaling != "none":
        return targets, None
    # The outputs are to be (value − origin)/unit.
    values = problem.centre + problem.spread * targets
    origin: Array | float = 0.0
    unit: Array | float = 1.0
    require_targets(term.loss, values + 1e-9 * np.max(problem.spread), "The target")
    if net.scaling != "none" and activation in LOGIT_FACTORS:  # keep clear of the units' limits
        low, span = values[rows].min(axis=0), np.maximum(np.ptp(values[rows], axis=0), 1e-300)
        unit = span / (0.8 if activation == "sigmoid" else 1.6)
        origin = low - unit * (0.1 if activation == "sigmoid" else -0.8)
    elif net.scaling != "none":
        unit = np.maximum(np.abs(values[rows]).mean(axis=0), 1e-300)
    return (values - origin) / unit, (
        unit / problem.spread,
        (origin - problem.centre) / problem.spread,
    )
