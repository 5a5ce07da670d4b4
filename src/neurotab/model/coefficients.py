"""The coefficients of a linear model, in the units of the table's own columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neurotab.errors import NeurotabError
from neurotab.model.model import ROWS, Model
from neurotab.network import nodes
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array


@dataclass(frozen=True, eq=False)
class Coefficients:
    """link(prediction) = intercept + Σ weight·value, with a value for each of `names`.

    "colour=red" is 1 for that level and 0 otherwise; a level with no name is the reference. A gap
    in a column of numbers counts as the column's median. With an exposure, the prediction is that
    for one unit of it.
    """

    names: tuple[str, ...]
    outputs: tuple[str, ...]  # targets or classes; of two classes, only the second
    weights: Array  # (names, outputs)
    intercept: Array  # (outputs,)
    link: str  # "logit", "identity" or "log"


def coefficients(model: Model) -> Coefficients:
    """Raises if the model is not linear. An average of linear models' scores is."""
    graph, layout, target = model.graph, model.encoding.layout, model.target
    link, graph, factor, shift = _linear_part(model, graph.upto(graph.outputs[:1]))
    plain, by_level, intercept = _slopes(graph)

    # An encoded number is (x − centre)/spread.
    count = layout.numbers + layout.flags
    plain[: layout.numbers] /= layout.spread[:, None]
    intercept -= layout.centre @ plain[: layout.numbers]
    inputs = [place for place in range(count) if place != layout.exposure]
    names, weights = [layout.names[place] for place in inputs], list(plain[inputs])
    for (column, code), slopes in sorted(by_level.items()):
        levels = layout.level_names[column - count]
        if code <= len(levels):
            name, level = layout.names[column], levels[code - 1]
            names.append(f"{name}={level}" if level else f"{name} is a gap")
            weights.append(slopes)

    classes = {"binary": target.classes[1:], "multiclass": target.classes}
    outputs = tuple(map(str, classes.get(target.kind, target.names)))
    matrix = np.reshape(weights, (len(names), len(outputs)))
    return Coefficients(tuple(names), outputs, matrix * factor, intercept * factor + shift, link)


def _linear_part(model: Model, graph: Graph) -> tuple[str, Graph, Array | float, Array | float]:
    """The link, and a graph for which link(prediction) = factor·output + shift."""
    centre, spread = model.outputs.centre, model.outputs.spread
    if centre is None or spread is None:
        return "logit", graph, 1.0, 0.0
    layout, name, factor, shift = model.encoding.layout, graph.outputs[0], spread, centre
    while (node := graph.nodes[name]).activation == "identity":
        if isinstance(node, nodes.Scale) and node.bias is not None:
            factor, shift = factor * node.weight, shift + factor * node.bias
        elif isinstance(node, nodes.Product) and layout.exposure is not None:
            factor = factor / layout.spread[layout.exposure]
        else:
            break
        name = node.sources[0]
    if node.activation == "exp" and factor.all() and (abs(shift) <= 1e-6 * factor).all():
        found = graph.nodes | {name: replace(node, activation="identity")}
        return "log", Graph(found).upto([name]), 1.0, np.log(factor)
    return "identity", graph.upto([name]), factor, shift


# From the slopes along a linear node's units, (units, outputs), to those along its sources' units,
# one source below the other. A node that reads codes gives steps instead.
SLOPES: dict[type[nodes.Node], Callable[[Any, Array, int], Array] | None] = {
    nodes.Dense: lambda node, slope, inputs: node.weight @ slope,
    nodes.Scale: lambda node, slope, inputs: node.weight[:, None] * slope,
    nodes.Sum: lambda node, slope, inputs: np.vstack(
        [factor * slope for factor in node.factors or [1] * len(node.sources)]
    ),
    nodes.Take: lambda node, slope, inputs: np.column_stack(
        [np.bincount(node.columns, output, inputs) for output in slope.T]
    ),
    **dict.fromkeys((nodes.Concat, nodes.Dropout), lambda node, slope, inputs: slope),
    **dict.fromkeys((nodes.Input, nodes.OneHot, nodes.Lookup)),
}


def _slopes(graph: Graph) -> tuple[Array, dict[tuple[int, int], Array], Array]:
    """The output's slopes along the encoded columns, its steps by (column, code), and its constant.

    Slopes are carried back from the output, so nothing of size columns × columns is ever built.
    """
    width = graph.widths[graph.outputs[0]]
    slopes = {name: np.zeros((units, width)) for name, units in graph.widths.items()}
    slopes[graph.outputs[0]] += np.eye(width)
    by_level: dict[tuple[int, int], Array] = {}
    constant = np.zeros(width)
    for name, node in reversed(graph.nodes.items()):
        if node.activation != "identity" or type(node) not in SLOPES:
            raise NeurotabError(
                f"The model is not linear, because of its node {name!r}, so it has no "
                "coefficients: Net(hidden=()), or --model logistic, fits one that is."
            )
        slope = slopes[name]  # (units, outputs)
        if "bias" in node.arrays():
            constant += node.arrays()["bias"] @ slope
        if rule := SLOPES[type(node)]:
            ends = np.cumsum([graph.widths[source] for source in node.sources])
            parts = np.split(rule(node, slope, ends[-1]), ends[:-1])
            for source, part in zip(node.sources, parts, strict=True):
                slopes[source] += part
        elif isinstance(node, nodes.OneHot | nodes.Lookup):
            columns = _columns(graph, node.sources[0])
            for column, (first, steps) in zip(columns, _level_steps(node, slope), strict=True):
                if first == 0:  # the unknown level becomes the reference
                    constant += steps[0]
                    first, steps = 1, steps[1:] - steps[0]
                for code, step in enumerate(steps, first):
                    by_level[column, code] = by_level.get((column, code), 0) + step
    return slopes[ROWS], by_level, constant


def _level_steps(node: nodes.OneHot | nodes.Lookup, slope: Array) -> Iterator[tuple[int, Array]]:
    """For each column of codes, its first code, and what each code from there adds: (codes, k)."""
    bounds = np.cumsum(node.sizes)[:-1]
    if isinstance(node, nodes.OneHot):
        return ((node.first, part) for part in np.split(slope, bounds))
    pairs = zip(np.split(node.table, bounds), np.split(slope, len(node.sizes)), strict=True)
    return ((0, table @ part) for table, part in pairs)


def _columns(graph: Graph, name: str) -> list[int]:
    """The encoded columns that a node of codes copies."""
    node = graph.nodes[name]
    if not node.sources:
        return list(range(graph.widths[name]))
    columns = _columns(graph, node.sources[0])
    return [columns[unit] for unit in node.columns] if isinstance(node, nodes.Take) else columns
