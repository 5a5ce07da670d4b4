"""A directed acyclic graph of named nodes."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from neurotab.errors import NeurotabError
from neurotab.network.activations import Activation
from neurotab.network.nodes import Array, Input, Node


class Graph:
    """Nodes by name, each after its sources, and the names of the outputs.

    Every node is checked as it is added, so a graph's sizes always agree. The kernels rely on it.
    """

    def __init__(self, nodes: Mapping[str, Node] | None = None, outputs: Iterable[str] = ()):
        """`nodes` may come in any order."""
        self.nodes: dict[str, Node] = {}
        self.widths: dict[str, int] = {}
        nodes = nodes or {}
        for name in _sorted(nodes):
            self.add(name, nodes[name])
        self.outputs = self._checked_outputs(tuple(outputs))

    def _checked_outputs(self, outputs: tuple[str, ...]) -> tuple[str, ...]:
        for name in outputs:
            if name not in self.nodes:
                raise NeurotabError(f"The output {name!r} is not a node of the graph.")
        return outputs

    def __repr__(self) -> str:
        return f"Graph({len(self.nodes)} nodes, {self.size:,} weights, outputs={self.outputs})"

    @property
    def inputs(self) -> list[str]:
        return [name for name, node in self.nodes.items() if isinstance(node, Input)]

    @property
    def size(self) -> int:
        return sum(array.size for array in self.arrays().values())

    def arrays(self) -> dict[tuple[str, str], Array]:
        """Every array, by the names of its node and its field."""
        return {
            (name, field): array
            for name, node in self.nodes.items()
            for field, array in node.arrays().items()
        }

    def add(self, name: str, node: Node) -> str:
        try:
            self.widths[name] = self._checked_width(name, node)
        except NeurotabError as problem:
            raise NeurotabError(f"Node {name!r}: {problem}.") from None
        self.nodes[name] = node
        return name

    def _checked_width(self, name: str, node: Node) -> int:
        if name in self.nodes:
            raise NeurotabError("the name is used twice")
        if node.activation not in Activation.__members__:
            choices = ", ".join(Activation.__members__)
            raise NeurotabError(f"the activation {node.activation!r} is not one of {choices}")
        for source in node.sources:
            if source not in self.nodes:
                raise NeurotabError(f"its source {source!r} does not exist")
        width = node.width([self.widths[source] for source in node.sources])
        if width < 1:
            raise NeurotabError("it has no units")
        return width

    def include(self, other: "Graph", prefix: str, inputs: Mapping[str, str]) -> str:
        """Copy `other` in as `prefix/name`, with `inputs` naming the nodes that feed its inputs.

        Returns the new name of its first output.
        """
        names = dict(inputs)
        for name, source in inputs.items():
            if self.widths[source] != other.widths[name]:
                raise NeurotabError(f"Node {source!r} does not have the size of {name!r}.")
        for name, node in other.nodes.items():
            if name in inputs:
                continue
            if (new := f"{prefix}/{name}".lstrip("/")) in self.nodes:
                raise NeurotabError(f"Node {new!r}: the name is used twice.")
            self.nodes[new] = rewired(node, names)
            names[name], self.widths[new] = new, other.widths[name]
        return names[other.outputs[0]]

    def copy(self) -> "Graph":
        """To add nodes to."""
        return self._part(self.nodes, self.outputs)

    def _part(self, names: Container[str], outputs: tuple[str, ...]) -> "Graph":
        """These nodes, which include all their sources, and need no checking again."""
        graph = Graph()
        graph.nodes = {name: node for name, node in self.nodes.items() if name in names}
        graph.widths, graph.outputs = {name: self.widths[name] for name in graph.nodes}, outputs
        return graph

    def with_arrays(self, arrays: Mapping[tuple[str, str], Array]) -> "Graph":
        nodes = dict(self.nodes)
        for (name, field), array in arrays.items():
            if array is not getattr(nodes[name], field):
                nodes[name] = replace(nodes[name], **{field: array})  # type: ignore[arg-type]
        return Graph(nodes, self.outputs)

    def upto(self, outputs: Iterable[str]) -> "Graph":
        """The inputs, and the nodes that `outputs` depend on."""
        outputs = tuple(outputs)
        needed = {*outputs, *self.inputs}
        for name in reversed(self.nodes):
            if name in needed:
                needed.update(self.nodes[name].sources)
        return self._part(needed, self._checked_outputs(outputs))


def rewired(node: Node, names: Mapping[str, str]) -> Node:
    """With its sources renamed. An ensemble does this to every node, so `replace` is too slow."""
    new = object.__new__(type(node))
    vars(new).update(vars(node), sources=tuple([names[source] for source in node.sources]))
    return new


def _sorted(nodes: Mapping[str, Node]) -> list[str]:
    """Sources before their readers, and otherwise in the order given."""
    position = {name: index for index, name in enumerate(nodes)}
    sources = {name: [s for s in node.sources if s in nodes] for name, node in nodes.items()}
    if all(position[source] < position[name] for name in nodes for source in sources[name]):
        return list(nodes)
    try:
        order = list(TopologicalSorter(sources).static_order())
    except CycleError as error:
        cycle = " -> ".join(map(repr, error.args[1]))
        raise NeurotabError(f"The graph has a cycle: {cycle}.") from None
    return [name for name in nodes if not sources[name]] + [n for n in order if sources[n]]
