"""Derives the backward pass from the forward one: each node's delta, then its weights' gradient."""

from collections.abc import Callable, Collection
from typing import Any

from neurotab.engine.lowering.forward import COPIES, Forward
from neurotab.engine.lowering.slots import Block, Draft, Slot
from neurotab.engine.steps import ALIGNMENT, Op, copy_stride
from neurotab.engine.weights import LARGE_TABLE, round_up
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
        reached = not found.isdisjoint(node.sources)
        if reached and nodes.rule_for(TO_SOURCES, name, node, "backward pass") is not None:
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
        self._last_sent: dict[str, Draft] = {}  # the step that completes a gradient
        self._backward_copies: dict[str, int] = {}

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
        self._last_sent[name] = self.forward.steps[-1]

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
        if to_sources := nodes.rule_for(TO_SOURCES, name, node, "backward pass"):
            to_sources(self, name, node, delta)
        if self.rule is not None and node.learned and node.pace:
            source = self.forward.outputs.get(node.sources[0])  # None for sparse rows
            nodes.rule_for(TO_WEIGHTS, name, node, "gradient")(self, name, node, source, delta)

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
            if (step := self._last_sent.get(name, {})).get("op") != Op.DENSE_BACK:
                forward.step(Op.MULTIPLY, **in_place)
                step = forward.steps[-1]
            step["code"], step["other"] = forward.slopes[name]
        if from_loss is not None:
            forward.step(Op.COPY, source=from_loss, target=delta, width=width, value=1, add=True)
        self.deltas[name] = delta
        return delta

    def _dense(self, name: str, node: nodes.Dense, delta: Slot) -> None:
        (inputs, width), weight = node.weight.shape, self.forward.offset(name, "weight")
        fields: Draft = {"inputs": inputs, "width": width, "weight": weight}
        if name in self.forward.forward_copies and node.sources[0] in self.needed:
            delta = self.forward.paired(Op.PAIR_UNITS, delta, width)
            self._backward_copies[name] = self.forward.new_copy(inputs, (width + 1) // 2)
            fields |= {"paired": True, "backward_copy": self._backward_copies[name]}
        self.send(node.sources[0], Op.DENSE_BACK, source=delta, **fields)

    def _scale(self, name: str, node: nodes.Scale, delta: Slot) -> None:
        weight = self.forward.offset(name, "weight")
        self.send(node.sources[0], Op.SCALE, source=delta, weight=weight, width=len(node.weight))

    def _product(self, name: str, node: nodes.Product, delta: Slot) -> None:
        for origin, partner in zip(node.sources, reversed(node.sources), strict=True):
            fields: Draft = {"other": self.forward.outputs[partner], "source": delta}
            self.send(origin, Op.MULTIPLY, width=self.graph.widths[name], **fields)

    def _curves(self, name: str, node: nodes.Curves, delta: Slot) -> None:
        numbers = self.forward.outputs[node.sources[0]]
        fields = self.forward.curve_fields(name, node)
        self.send(node.sources[0], Op.CURVES_BACK, source=delta, other=numbers, **fields)

    def _dropout(self, name: str, node: nodes.Dropout, delta: Slot) -> None:
        (origin,), masks = node.sources, self.forward.masks
        if name not in masks:
            self._copied(name, node, delta)
        elif mask := masks[name]:
            self.send(origin, Op.MULTIPLY, source=delta, other=mask, width=self.graph.widths[name])
        else:
            self.gradients[origin] = delta
            if node.activation == "identity":
                self._last_sent[origin] = self._last_sent.get(name, {})

    def _copied(self, name: str, node: nodes.Node, delta: Slot) -> None:
        # Where each unit has one source, that source can take its part of the delta over.
        divisible = name not in self.forward.probed and (
            isinstance(node, nodes.Concat) or len(node.sources) == 1
        )
        for origin, start, place, size, factor in self.forward.copies(node):
            whole = size == self.graph.widths[origin]
            if divisible and whole and factor == 1 and origin not in self.gradients:
                self.gradients[origin] = delta + place
            else:
                fields: Draft = {"source": delta + place, "width": size, "value": factor}
                self.send(origin, Op.COPY, start, whole, **fields)

    def _task(self, op: Op, node: nodes.Node, first: int, size: int, **fields: Any) -> None:
        rule = Rule.adam if self.rule == Rule.muon else self.rule
        defaults = {"op": op, "rule": rule, "value": node.pace, "decayed": True, "weight": first}
        self.tasks.append(defaults | {"first": first, "size": size} | fields)

    def _scale_tasks(self, name: str, node: nodes.Scale, source: Slot, delta: Slot) -> None:
        for field, array in node.arrays().items():
            fields: Draft = {"source": source, "other": delta, "width": array.size}
            fields |= {"code": field == "bias", "decayed": field != "bias"}
            self._task(
                Op.UNIT_GRADIENT, node, self.forward.offset(name, field), array.size, **fields
            )

    def _lookup_tasks(self, name: str, node: nodes.Lookup, source: Slot, delta: Slot) -> None:
        for column, fields in enumerate(self.forward.lookup_fields(name, node)):
            fields |= {"source": source + column, "other": delta + column * fields["width"]}
            size = fields["inputs"] * fields["width"]
            if fields["inputs"] > LARGE_TABLE and self.rule != Rule.none:
                fields["bias"] = self.forward.layout.marks[name] + sum(node.sizes[:column]) + column
            self._task(Op.LOOKUP_GRADIENT, node, fields["weight"], size, **fields)

    def _curves_tasks(self, name: str, node: nodes.Curves, source: Slot, delta: Slot) -> None:
        first = self.forward.offset(name, node.learned[0])
        size = self.forward.offset(name, "mix") + node.mix.size - first
        fields = self.forward.curve_fields(name, node) | {"source": source, "other": delta}
        fields["floored"] = bool(nodes.floored_field(node))
        self._task(Op.CURVES_GRADIENT, node, first, size, **fields)

    def _dense_tasks(self, name: str, node: nodes.Dense, source: Slot | None, delta: Slot) -> None:
        forward, op, (inputs, width) = self.forward, Op.DENSE_GRADIENT, node.weight.shape
        first, paired = forward.offset(name, "weight"), name in forward.forward_copies
        one = self.ones
        if paired and source:
            one = forward.paired(Op.PAIR_ROWS, one, 1)
            source = forward.paired(Op.PAIR_ROWS, source, inputs)
            delta = forward.paired(Op.PAIR_ROWS, delta, width)
        transposed = Slot(Block(round_up(width, ALIGNMENT) >> paired))
        fields: Draft = {"width": width, "code": source is None, "paired": paired}
        forward.step(Op.TRANSPOSE, source=delta, target=transposed, **fields)
        fields["other"] = transposed
        if node.bias is not None:  # the weight of an input that is always 1
            ones: Draft = {"source": one, "inputs": 1, "decayed": False}
            self._task(op, node, forward.offset(name, "bias"), width, **fields, **ones)
        fields["floored"] = node.rising
        if source is None:
            self._task(Op.SPARSE_GRADIENT, node, first, inputs * width, **fields)
            return
        chunk = TASK_INPUTS
        # Weights that lie on their floor would take up most of an orthogonal step.
        if self.rule == Rule.muon and name in self.hidden and not node.rising:
            chunk, fields["rule"] = inputs, Rule.muon  # it needs the whole matrix at once
        for start in range(0, inputs, chunk):
            count = min(chunk, inputs - start)
            place = (first + start * width, count * width)
            if paired:
                stride = copy_stride(width)
                fields["forward_copy"] = forward.forward_copies[name] + start // 2 * stride
            if name in self._backward_copies:
                stride = copy_stride((width + 1) // 2)
                fields["backward_copy"] = self._backward_copies[name] + start * stride
            self._task(op, node, *place, source=source + (start >> paired), inputs=count, **fields)


# Each sends a node's delta on to its sources. Nothing passes back through codes.
TO_SOURCES: dict[type[nodes.Node], Callable[[Backward, str, Any, Slot], None] | None] = {
    nodes.Dense: Backward._dense,
    nodes.Scale: Backward._scale,
    nodes.Product: Backward._product,
    **dict.fromkeys((nodes.Waves, nodes.Ramps), Backward._curves),
    nodes.Dropout: Backward._dropout,
    **dict.fromkeys(COPIES, Backward._copied),
    **dict.fromkeys((nodes.OneHot, nodes.Lookup, nodes.Cuts, nodes.Levels, nodes.Pooled)),
}
# Each adds the tasks that sum the gradient of a node's weights.
TO_WEIGHTS: dict[type[nodes.Node], Callable[[Backward, str, Any, Any, Slot], None]] = {
    nodes.Dense: Backward._dense_tasks,
    nodes.Scale: Backward._scale_tasks,
    nodes.Lookup: Backward._lookup_tasks,
    **dict.fromkeys((nodes.Waves, nodes.Ramps), Backward._curves_tasks),
}
