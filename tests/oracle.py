"""Plain NumPy versions of what the engine computes, written without its formulas."""

import numpy as np
from scipy.special import expit, huber, softmax

from neurotab.network import nodes

ACTIVATIONS = {
    "identity": lambda t: t,
    "relu": lambda t: np.where(t > 0, t, 0),
    "silu": lambda t: t * expit(t),
    "sigmoid": expit,
    "tanh": np.tanh,
    "bipolar": lambda t: np.tanh(t / 2),
    "exp": np.exp,
    "log": lambda t: np.log(np.maximum(t, 1e-12)),
    "squash": lambda t: t / np.hypot(1, t / 3),
    "sign": lambda t: np.where(t > 0, 1.0, -1.0),
    "step": lambda t: (t > 0) * 1.0,
    "softmax": lambda t: softmax(t, axis=1),
    "hardmax": lambda t: np.eye(t.shape[1])[t.argmax(axis=1)],
}


def net_input(node, sources):
    x = sources[0]
    bias = 0 if getattr(node, "bias", None) is None else node.bias
    match node:
        case nodes.Dense():
            return x @ node.weight + bias
        case nodes.Scale():
            return x * node.weight + bias
        case nodes.Sum():
            return np.tensordot(node.factors or np.ones(len(sources)), sources, 1)
        case nodes.Product():
            return np.prod(sources, axis=0)
        case nodes.Concat():
            return np.hstack(sources)
        case nodes.Take():
            return x[:, list(node.columns)]
        case nodes.Dropout():
            return x
        case nodes.OneHot():
            marks = [x[:, [j]] == node.first + np.arange(n) for j, n in enumerate(node.sizes)]
            return np.hstack(marks) * 1.0
        case nodes.Lookup():
            codes = np.where((x >= 0) & (x < node.sizes), x, 0).astype(int)
            return node.table[codes + np.cumsum(node.sizes) - node.sizes].reshape(len(x), -1)
        case nodes.Cuts():
            fired = (x[:, node.units[:, 0].astype(int)] > node.units[:, 1]) * node.units[:, 2]
            return np.add.reduceat(fired, (np.cumsum(node.counts) - node.counts).astype(int), 1)
        case nodes.Levels():
            return (x[..., None] == node.keys) @ np.arange(1, len(node.keys) + 1)
        case nodes.Pooled():
            codes = np.where((x >= 0) & (x < (node.size or len(node.table))), x, 0).astype(int)
            summed = node.table[codes + node.size * np.arange(x.shape[1])].sum(axis=1)
            return summed if node.size else summed / np.sqrt((codes > 0).sum(1).clip(1))[:, None]
    first, second, x = node.basis[..., 0], node.basis[..., 1], x[..., None]
    if isinstance(node, nodes.Waves):
        basis = np.cos(2 * np.pi * (first * x + second))
    else:
        basis = np.clip(first * (x - second), 0, 1)
    return np.einsum("rnf,nfo->rno", basis, node.mix).reshape(len(x), -1)


def forward(graph, rows):
    """Every node's output, by name."""
    values, column = {}, 0
    for name, node in graph.nodes.items():
        if isinstance(node, nodes.Input):
            net, column = rows[:, column : column + node.units], column + node.units
        else:
            net = net_input(node, [values[source] for source in node.sources])
        values[name] = ACTIVATIONS[node.activation](np.asarray(net, float))
    return values


def row_losses(term, output, target):
    if term.indexed:
        target = np.eye(output.shape[1])[target[:, 0].astype(int)]
    if term.loss == "squared":
        losses = (output - target) ** 2 / 2
    elif term.loss == "quantile":
        losses = np.maximum(
            term.parameter * (target - output), (term.parameter - 1) * (target - output)
        )
    elif term.loss == "poisson":
        losses = output - target + target * np.log(target / output)
    elif term.loss == "huber":
        losses = huber(term.parameter, output - target)
    elif term.loss == "gamma":
        losses = np.log(output / target) + target / output - 1
    elif term.loss == "tweedie":
        a, b = 1 - term.parameter, 2 - term.parameter
        losses = target**b / (a * b) - target * output**a / a + output**b / b
    elif term.indexed:
        losses = -target * np.log(output)
    else:
        losses = -target * np.log(output) - (1 - target) * np.log1p(-output)
    return losses.sum(axis=1)
