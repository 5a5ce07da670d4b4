"""Lowers each node of a graph to the steps of its forward pass."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import Any

from neurotab.engine.lowering.slots import Block, Draft, Slot
from neurotab.engine.steps import NONE, STRIP, Finish, Op, copy_stride
from neurotab.engine.weights import WeightLayout
from neurotab.errors import NeurotabError
from neurotab.network import nodes
from neurotab.network.activations import Activation
from neurotab.network.graph import Graph

# In a smaller layer, rounding to bfloat16 takes as long as the products then save.
PAIRED_INPUTS, PAIRED_UNITS = 8, 16


class Forward:
    """The steps so far, and the slots of each node's net input, output and slope.

    `columns` is the width of the first data matrix: inputs beyond it are read from the second.
    The values of `probed` nodes are never overwritten. If `mixed`, layers that learn multiply in
    bfloat16 where that is quicker.
    """

    def __init__(
        self, graph: Graph, columns: int, sparse: bool, probed: Collection[str], mixed: bool
    ) -> None:
        self.graph, self.layout, self.columns = graph, WeightLayout(graph), columns
        self.probed, self.mixed = probed, mixed
        self._readers = Counter(source for node in graph.nodes.values() for source in node.sources)
        self.sparse_input = graph.inputs[0] if sparse else None
        self.columns_read = 0
        self.steps: list[Draft] = []
        self.nets: dict[str, Slot] = {}
        self.outputs: dict[str, Slot] = {}
        self.slopes: dict[str, tuple[Finish, Slot]] = {}
        self.masks: dict[str, Slot | None] = {}  # None if it is part of its source's slopes
        self.forward_copies: dict[str, int] = {}  # of the layers that multiply in bfloat16
        self.copied_words = 0

    def step(self, op: Op, **fields: Any) -> None:
        self.steps.append({"op": op, **fields})

    def result(self, op: Op, width: int, **fields: Any) -> Slot:
        """A step that writes `width` new slots."""
        target = Slot(Block(width))
        self.step(op, target=target, width=width, **fields)
        return target

    def paired(self, op: Op, source: Slot, width: int) -> Slot:
        """A step that rounds `width` slots to bfloat16."""
        target = Slot(Block((width + 1) // 2))
        self.step(op, source=source, target=target, width=width)
        return target

    def new_copy(self, rows: int, words: int) -> int:
        """Room for a matrix of bfloat16 pairs."""
        start, self.copied_words = self.copied_words, self.copied_words + rows * copy_stride(words)
        return start

    def offset(self, name: str, field: str) -> int:
        return self.layout.offsets.get((name, field), NONE)

    def gather(self, width: int) -> Slot:
        """The next columns of the data."""
        start, self.columns_read = self.columns_read, self.columns_read + width
        second = start >= self.columns
        if not second and self.columns_read > self.columns:
            raise NeurotabError(f"The data has {self.columns} columns, which ends inside an input.")
        return self.result(Op.GATHER, width, code=second, offset=start - self.columns * second)

    def lower(self, name: str, dropout: bool, keep_net: bool, keep_slope: bool) -> None:
        node, width = self.graph.nodes[name], self.graph.widths[name]
        if name == self.sparse_input:
            self.columns_read += width
            return
        if isinstance(node, nodes.Dropout) and not dropout:
            net, keep_net = self.outputs[node.sources[0]], True  # shared, so never overwritten
        else:
            net = self._net(name, node, width)
            keep_net |= isinstance(node, COPIES)  # which may be its sources' own slots
        self.nets[name] = self.outputs[name] = net
        if node.activation == "identity":
            return
        if node.activation == "relu" and not keep_net and self.steps[-1]["op"] == Op.DENSE:
            self.steps[-1]["code"], self.slopes[name] = Finish.relu, (Finish.relu_slope, net)
            return
        self.outputs[name] = Slot(Block(width)) if keep_net else net
        fields: Draft = {"source": net, "target": self.outputs[name], "width": width}
        if node.activation in ("softmax", "hardmax"):
            self.step(Op[node.activation.upper()], **fields)
            return
        if keep_slope:
            fields["other"] = Slot(Block(width))
            self.slopes[name] = Finish.slope, fields["other"]
        self.step(Op.ACTIVATE, code=Activation[node.activation], **fields)

    def _net(self, name: str, node: nodes.Node, width: int) -> Slot:
        if self.sparse_input not in node.sources:
            return nodes.rule_for(NETS, name, node, "forward pass")(self, name, node, width)
        if not isinstance(node, nodes.Dense):
            raise NeurotabError(f"Node {name!r} reads sparse rows, as only a dense layer can.")
        return self.result(Op.SPARSE_DENSE, width, other=Slot(Block(STRIP)), **self._weights(name))

    def _has_one_use(self, name: str) -> bool:
        return self._readers[name] == 1 and name not in self.probed

    def _weights(self, name: str) -> Draft:
        return {"weight": self.offset(name, "weight"), "bias": self.offset(name, "bias")}

    def _dense(self, name: str, node: nodes.Dense, width: int) -> Slot:
        source, inputs = self.outputs[node.sources[0]], len(node.weight)
        fields = self._weights(name)
        if self.mixed and node.pace and inputs >= PAIRED_INPUTS and width >= PAIRED_UNITS:
            source = self.paired(Op.PAIR_UNITS, source, inputs)
            self.forward_copies[name] = self.new_copy((inputs + 1) // 2, width)
            fields |= {"paired": True, "forward_copy": self.forward_copies[name]}
        return self.result(Op.DENSE, width, source=source, inputs=inputs, **fields)

    def _scale(self, name: str, node: nodes.Scale, width: int) -> Slot:
        source = self.outputs[node.sources[0]]
        return self.result(Op.SCALE, width, source=source, **self._weights(name))

    def _product(self, name: str, node: nodes.Product, width: int) -> Slot:
        left, right = (self.outputs[source] for source in node.sources)
        return self.result(Op.MULTIPLY, width, source=left, other=right)

    def _dropout(self, name: str, node: nodes.Dropout, width: int) -> Slot:
        (origin,), number = node.sources, len(self.masks)
        source, (finish, slopes) = self.outputs[origin], self.slopes.get(origin, (None, None))
        fields: Draft = {"source": source, "value": node.rate, "code": node.rescale}
        if self._has_one_use(origin) and name not in self.probed and finish == Finish.slope:
            self.masks[name], fields["add"], target = None, True, source
        else:
            slopes = self.masks[name] = Slot(Block(width))
            target = Slot(Block(width))
        self.step(Op.DROPOUT, target=target, other=slopes, width=width, offset=number, **fields)
        return target

    def _curves(self, name: str, node: nodes.Curves, width: int) -> Slot:
        source, net = self.outputs[node.sources[0]], Slot(Block(width))
        self.step(Op.CURVES, source=source, target=net, **self.curve_fields(name, node))
        return net

    def _one_hot(self, name: str, node: nodes.OneHot, width: int) -> Slot:
        source, net = self.outputs[node.sources[0]], Slot(Block(width))
        for column, (start, size) in enumerate(ranges(node.sizes)):
            slots = {"source": source + column, "target": net + start}
            self.step(Op.ONE_HOT, width=size, offset=node.first, **slots)
        return net

    def _lookup(self, name: str, node: nodes.Lookup, width: int) -> Slot:
        source, net = self.outputs[node.sources[0]], Slot(Block(width))
        for column, fields in enumerate(self.lookup_fields(name, node)):
            target = net + column * fields["width"]
            self.step(Op.LOOKUP, source=source + column, target=target, **fields)
        return net

    def _cuts(self, name: str, node: nodes.Cuts, width: int) -> Slot:
        arrays = {"weight": self.offset(name, "units"), "bias": self.offset(name, "counts")}
        return self.result(Op.CUTS, width, source=self.outputs[node.sources[0]], **arrays)

    def _levels(self, name: str, node: nodes.Levels, width: int) -> Slot:
        keys = {"weight": self.offset(name, "keys"), "inputs": len(node.keys)}
        return self.result(Op.LEVELS, width, source=self.outputs[node.sources[0]], **keys)

    def _pooled(self, name: str, node: nodes.Pooled, width: int) -> Slot:
        source, inputs = self.outputs[node.sources[0]], self.graph.widths[node.sources[0]]
        table = {"weight": self.offset(name, "table"), "size": node.size or len(node.table)}
        (origin,), last = node.sources, self.steps[-1]
        cuts = isinstance(self.graph.nodes[origin], nodes.Cuts) and self._has_one_use(origin)
        if cuts and width == 1 and node.size and (last["op"], last["target"]) == (Op.CUTS, source):
            net = Slot(Block(1))
            last |= {"op": Op.TREES, "target": net, "first": table["weight"], "size": node.size}
            return net
        return self.result(
            Op.POOLED, width, source=source, inputs=inputs, code=not node.size, **table
        )

    def _copied(self, name: str, node: nodes.Node, width: int) -> Slot:
        net, copies = Slot(Block(width)), list(self.copies(node))
        if len(copies) == 1 and copies[0][-1] == 1:
            return self.outputs[copies[0][0]] + copies[0][1]
        for index, (origin, start, place, size, factor) in enumerate(copies):
            block = self.outputs[origin].block
            if isinstance(node, nodes.Concat) and block.size == size and block.within is None:
                block.within = net + place
                continue
            slots = {"source": self.outputs[origin] + start, "target": net + place}
            add = isinstance(node, nodes.Sum) and index > 0
            self.step(Op.COPY, width=size, value=factor, add=add, **slots)
        return net

    def curve_fields(self, name: str, node: nodes.Curves) -> Draft:
        return {
            "width": node.basis.shape[0],
            "inputs": node.basis.shape[1],
            "weight": self.offset(name, "mix"),
            "bias": self.offset(name, "basis"),
            "code": isinstance(node, nodes.Waves),
        }

    def lookup_fields(self, name: str, node: nodes.Lookup) -> Iterator[Draft]:
        width = node.table.shape[1]
        for start, size in ranges(node.sizes):
            weight = self.offset(name, "table") + start * width
            yield {"width": width, "inputs": size, "weight": weight}

    def copies(self, node: nodes.Node) -> Iterator[tuple[str, int, int, int, float]]:
        """A Sum, Concat or Take as (source, first unit there, first unit here, size, factor)."""
        widths = [self.graph.widths[source] for source in node.sources]
        if isinstance(node, nodes.Sum):
            for index, source in enumerate(node.sources):
                yield source, 0, 0, widths[0], node.factors[index] if node.factors else 1
        elif isinstance(node, nodes.Take):
            columns, start = node.columns, 0
            for stop in range(1, len(columns) + 1):
                if stop == len(columns) or columns[stop] != columns[stop - 1] + 1:
                    yield node.sources[0], columns[start], start, stop - start, 1
                    start = stop
        else:
            for source, (place, size) in zip(node.sources, ranges(widths), strict=True):
                yield source, 0, place, size, 1


COPIES = (nodes.Sum, nodes.Concat, nodes.Take)
# Each adds the steps that give a node's net input.
NETS: dict[type[nodes.Node], Callable[[Forward, str, Any, int], Slot]] = {
    nodes.Input: lambda forward, name, node, width: forward.gather(width),
    nodes.Dense: Forward._dense,
    nodes.Scale: Forward._scale,
    nodes.Product: Forward._product,
    nodes.Dropout: Forward._dropout,
    nodes.OneHot: Forward._one_hot,
    nodes.Lookup: Forward._lookup,
    nodes.Cuts: Forward._cuts,
    nodes.Levels: Forward._levels,
    nodes.Pooled: Forward._pooled,
    **dict.fromkeys((nodes.Waves, nodes.Ramps), Forward._curves),
    **dict.fromkeys(COPIES, Forward._copied),
}


def ranges(sizes: Collection[int]) -> Iterator[tuple[int, int]]:
    """The start and size of each of several things laid end to end."""
    start = 0
    for size in sizes:
        yield start, size
        start += size
