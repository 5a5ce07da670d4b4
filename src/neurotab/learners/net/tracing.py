"""Puts a loss back on a fitted model's graph, so that its backward pass can be read."""

from dataclasses import replace
from typing import Any

import numpy as np

from neurotab.classical.inspection import Trace, trace_rows
from neurotab.errors import NeurotabError
from neurotab.learners.net.architecture import OUTPUT, class_targets, loss_and_output
from neurotab.learners.net.net import Net
from neurotab.model.model import Model
from neurotab.model.objective import Objective
from neurotab.network.graph import Graph
from neurotab.network.losses import Term
from neurotab.network.nodes import Array, Scale, Sum


def trace_model(model: Model, net: Net | None, table: Any, y: Any) -> Trace:
    """`net` is the learner, if it was a lone network."""
    scores = model.graph.upto(model.graph.outputs[:1])
    objective = model.objective
    lone = net is not None and OUTPUT in scores.nodes
    term, activation = loss_and_output(net if net and lone else Net(), objective)
    graph = _as_trained(scores, activation) if lone else _with_output(scores, objective, activation)
    term, rows = replace(term, node=graph.outputs[0]), model.encode(table)
    if y is None:
        return trace_rows(graph, rows)

    targets = model.target.encode(y)
    if len(targets) != rows.shape[0]:
        raise NeurotabError(f"X has {rows.shape[0]:,} rows and y has {len(targets):,}.")
    if objective.kind == "regression":
        targets = _number_targets(model, targets, term)
    else:
        targets = class_targets(objective, targets, activation)
    weights = np.full(len(targets), net.loss_factor if net and lone else 1)
    return trace_rows(graph, rows, [term], np.column_stack([targets, weights]))


def _as_trained(scores: Graph, activation: str) -> Graph:
    """Without the nodes that turn the output units' values into scores."""
    output = replace(scores.nodes[OUTPUT], activation=activation)
    return Graph(scores.nodes | {OUTPUT: output}).upto([OUTPUT])


def _with_output(scores: Graph, objective: Objective, activation: str) -> Graph:
    """With a last node that holds the probabilities, or the standardised values."""
    graph, name = scores.copy(), scores.outputs[0]
    if objective.link != "identity":
        name = graph.add(f"{objective.link}_prediction", Sum((name,), activation=objective.link))
    return graph.upto([graph.add("prediction", Sum((name,), activation=activation))])


def _number_targets(model: Model, values: Array, term: Term) -> Array:
    """The values on the scale of the node that bears the loss."""
    scores: Array = (values - model.outputs.centre) / model.outputs.unit
    last = model.graph.nodes[model.graph.outputs[0]]
    if isinstance(last, Scale) and last.sources == (term.node,):
        scores = (scores - last.bias) / last.weight
    return scores
