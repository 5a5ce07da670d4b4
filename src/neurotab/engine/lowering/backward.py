"""Derives the backward pass from the forward one: each node's delta, then its weights' gradient."""

from collections.abc import Collection
from typing import Any

from neurotab.engine.lowering.forward import Forward
from neurotab.engine.lowering.slots import Block, Draft, Slot
from neurotab.engine.steps import ALIGNMENT, Op
from neurotab.engine.weights import round_up
from neurotab.errors import NeurotabError
from neurotab.network import nodes
from neurotab.network.activations import THRESHOLDS
from neurotab.network.graph import Graph
from neurotab.network.updates import Rule

TASK_INPUTS = 64  # a dense layer's gradient is split into tasks of this many inputs


def nodes_with_deltas(graph: Graph, wanted: Collection[str]) -> set[str]:
    """The `wanted` nodes and all through which a change in them reaches further."""
    found = set(wanted)
    for name, node in graph.nodes.items():
        reads_codes = isinstance(node, nodes.OneHot | nodes.Lookup)
        if not reads_codes and found.intersection(node.sources):
            found.add(name)
    return found


class Backward:
    """Adds backward steps to `forward`. `rule` is None if no weight's gradient is wanted."""

    def __init__(self, forward: Forward, needed: set[str], rule: Rule | None) -> None:
        self.forward, self.graph, self.needed, self.rule = forward, forward.graph, needed, rule
        self.gradients: dict[str, Slot] = {}  # ∂L/∂output
        self.deltas: dict[str, Slot] = {}  # ∂L/∂net
        self.tasks: list[Draft] = []
        self.hidden: set[str] = set()  # nodes whose output reaches a dense layer
        self.ones = forward.result(Op.FILL, 1, value=1)

    def send(self, name: str, op: Op, start: int = 0, whole: bool = True, **fields: Any) -> None:
        """Add a step's result to the gradient of a node's output, from unit `start`."""
        if name not in self.needed:
            return
        width = self.graph.widths[name]
        add = name in self.gradients or not whole
        if name not in self.gradients:
            self.gradients[name] = Slot(Block(width))
            if not whole:
                self.forward.step(Op.FILL, target=self.gradients[name], width=width)
        self.forward.step(op, target=self.gradients[name] + start, add=add, **fields)

    def seed(self, name: str, gradient: Slot) -> None:
        """Add a loss's derivative to the gradient of a node's output."""
        if name in self.gradients:
            self.send(name, Op.COPY, source=gradient, width=self.graph.widths[name], value=1)
        else:
            self.gradients[name] = gradient

    def lower(self, name: str) -> None:
        """Call for each node after all of its readers."""
        node = self.graph.nodes[name]
        if isinstance(node, nodes.Dense) or name in self.hidden:
            self.hidden.update(node.sources)
        delta = self._delta(name, node)
        if delta is None or not node.sources:
            return
        self._to_sources(name, node, delta)
        if self.rule is not None and node.learned and node.pace:
            self._to_weights(name, node, delta)

    def _delta(self, name: str, node: nodes.Node) -> Slot | None:
        forward, width = self.forward, self.graph.widths[name]
        delta, from_loss = self.gradients.get(name), self.deltas.get(name)
        if delta is None:
            return from_loss
        if node.activation in THRESHOLDS:
            raise NeurotabError(
                f"Node {name!r} has {node.activation} units, whose slope is zero everywhere, "
                "so no gradient can pass through it: use sigmoid, bipolar or tanh units to train."
            )
        in_place = {"source": delta, "target": delta, "width": width}
        if node.activation == "softmax":
            forward.step(Op.SOFTMAX_BACK, other=forward.outputs[name], **in_place)
        elif node.activation != "identity":
            forward.step(Op.MULTIPLY, other=forward.slopes[name], **in_place)
        if from_loss is not None:
            forward.step(Op.COPY, source=from_loss, target=delta, width=width, value=1, add=True)
        self.deltas[name] = delta
        return delta

    def _to_sources(self, name: str, node: nodes.Node, delta: Slot) -> None:
        forward, source, width = self.forward, node.sources[0], self.graph.widths[name]
        weight = forward.offset(name, "weight")
        match node:
            case nodes.Dense():
                sizes: Draft = {"inputs": self.graph.widths[source], "width": width}
                self.send(source, Op.DENSE_BACK, source=delta, weight=weight, **sizes)
            case nodes.Scale():
                self.send(source, Op.SCALE, source=delta, weight=weight, width=width)
            case nodes.Dropout() if name in forward.masks:
                self.send(source, Op.MULTIPLY, source=delta, other=forward.masks[name], width=width)
            case nodes.Curves():
                fields = forward.curve_fields(name, node)
                numbers = forward.outputs[source]
                self.send(source, Op.CURVES_BACK, source=delta, other=numbers, **fields)
            case nodes.Sum() | nodes.Concat() | nodes.Take() | nodes.Dropout():
                for origin, start, place, size, factor in forward.copies(node):
                    whole = size == self.graph.widths[origin]
                    fields = {"source": delta + place, "width": size, "value": factor}
                    self.send(origin, Op.COPY, start, whole, **fields)

    def _task(self, op: Op, node: nodes.Node, first: int, size: int, **fields: Any) -> None:
        rule = Rule.adam if self.rule == Rule.muon else self.rule
        defaults = {"op": op, "rule": rule, "value": node.pace, "decayed": True, "weight": first}
        self.tasks.append(defaults | {"first": first, "size": size} | fields)

    def _to_weights(self, name: str, node: nodes.Node, delta: Slot) -> None:
        forward, width = self.forward, self.graph.widths[name]
        source = forward.outputs.get(node.sources[0])  # None for sparse rows
        fields: Draft
        match node:
            case nodes.Dense():
                self._dense_tasks(name, node, source, delta)
            case nodes.Scale():
                fields = {"source": source, "other": delta, "width": width}
                self._task(Op.UNIT_GRADIENT, node, forward.offset(name, "weight"), width, **fields)
                if node.bias is not None:
                    fields |= {"code": True, "decayed": False}
                    self._task(
                        Op.UNIT_GRADIENT, node, forward.offset(name, "bias"), width, **fields
                    )
            case nodes.Lookup():
                assert source is not None
                for column, fields in enumerate(forward.lookup_fields(name, node)):
                    fields |= {"source": source + column, "other": delta + column * fields["width"]}
                    size = fields["inputs"] * fields["width"]
                    self._task(Op.LOOKUP_GRADIENT, node, fields["weight"], size, **fields)
            case nodes.Curves():
                first = forward.offset(name, node.learned[0])
                size = forward.offset(name, "mix") + node.mix.size - first
                fields = forward.curve_fields(name, node) | {"source": source, "other": delta}
                self._task(Op.CURVES_GRADIENT, node, first, size, **fields)

    def _dense_tasks(self, name: str, node: nodes.Dense, source: Slot | None, delta: Slot) -> None:
        forward, op, (inputs, width) = self.forward, Op.DENSE_GRADIENT, node.weight.shape
        first, transposed = forward.offset(name, "weight"), Slot(Block(round_up(width, ALIGNMENT)))
        fields: Draft = {"width": width, "code": source is None}
        forward.step(Op.TRANSPOSE, source=delta, target=transposed, **fields)
        fields["other"] = transposed
        if node.bias is not None:  # the weight of an input that is always 1
            ones: Draft = {"source": self.ones, "inputs": 1, "decayed": False}
            self._task(op, node, forward.offset(name, "bias"), width, **fields, **ones)
        if source is None:
            self._task(Op.SPARSE_GRADIENT, node, first, inputs * width, **fields)
            return
        chunk = TASK_INPUTS
        if self.rule == Rule.muon and name in self.hidden:
            chunk, fields["rule"] = inputs, Rule.muon  # it needs the whole matrix at once
        for start in range(0, inputs, chunk):
            count = min(chunk, inputs - start)
            place = (first + start * width, count * width)
            self._task(op, node, *place, source=source + start, inputs=count, **fields)
