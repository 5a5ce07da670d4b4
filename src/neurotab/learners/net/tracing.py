"""Puts a loss back on a fitted model's graph, so that its backward pass can be read."""

from dataclasses import replace
from typing import Any

import numpy as np

from neurotab.classical.inspection import Trace, trace_rows
from neurotab.data.problem import Task
from neurotab.errors import NeurotabError
from neurotab.learners.net.architecture import OUTPUT, class_targets, loss_and_output
from neurotab.learners.net.net import Net
from neurotab.model.model import Model
from neurotab.network.graph import Graph
from neurotab.network.losses import Term
from neurotab.network.nodes import Array, Scale, Sum


def trace_model(model: Model, net: Net | None, table: Any, y: Any) -> Trace:
    """`net` is the learner, if it was a lone network."""
    scores = model.graph.upto(model.graph.outputs[:1])
    width, summary = scores.widths[scores.outputs[0]], model.summary
    task = Task(model.target.kind, width, summary["loss"], summary.get("quantile", 0.5))
    lone = net is not None and OUTPUT in scores.nodes
    term, activation = loss_and_output(net if net and lone else Net(), task)
    graph = _as_trained(scores, activation) if lone else _with_output(scores, activation)
    term, rows = replace(term, node=graph.outputs[0]), model.encode(table)
    if y is None:
        return trace_rows(graph, rows)

    targets = model.target.encode(y)
    if len(targets) != rows.shape[0]:
        raise NeurotabError(f"X has {rows.shape[0]:,} rows and y has {len(targets):,}.")
    if task.kind == "regression":
        targets = _number_targets(model, targets, term)
    else:
        targets = class_targets(task, targets, activation)
    weights = np.full(len(targets), net.loss_factor if net and lone else 1)
    return trace_rows(graph, rows, [term], np.column_stack([targets, weights]))


def _as_trained(scores: Graph, activation: str) -> Graph:
    """Without the nodes that turn the output units' values into scores."""
    output = replace(scores.nodes[OUTPUT], activation=activation)
    return Graph(scores.nodes | {OUTPUT: output}).upto([OUTPUT])


def _with_output(scores: Graph, activation: str) -> Graph:
    """With a last node that holds the probabilities, or the standardised values."""
    graph, name = Graph(scores.nodes), scores.outputs[0]
    if activation == "exp":  # the scores are means already, and the loss reads their logarithm
        name = graph.add("log_prediction", Sum((name,), activation="log"))
    return graph.upto([graph.add("prediction", Sum((name,), activation=activation))])


def _number_targets(model: Model, values: Array, term: Term) -> Array:
    """The values on the scale of the node that bears the loss."""
    centre, spread = model.outputs.centre, model.outputs.spread
    assert centre is not None and spread is not None
    scores: Array = (values - centre) / np.where(spread > 0, spread, 1)
    last = model.graph.nodes[model.graph.outputs[0]]
    if isinstance(last, Scale) and last.sources == (term.node,):
        scores = (scores - last.bias) / last.weight
    return scores
