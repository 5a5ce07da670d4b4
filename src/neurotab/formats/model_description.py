"""A model as plain JSON data and named arrays, and back, with every value's type checked."""

import math
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, Literal, TypeAlias, get_type_hints

import numpy as np

from neurotab.errors import NeurotabError
from neurotab.model.model import Model
from neurotab.model.outputs import Outputs
from neurotab.network.graph import Graph
from neurotab.network.nodes import NODE_TYPES, Array, Node
from neurotab.tables import Encoding, Target
from neurotab.tables.records import damaged, from_plain

Arrays: TypeAlias = dict[str, Array]

_NODE_TYPES = {kind.__name__: kind for kind in NODE_TYPES}


@dataclass(frozen=True)
class _NodeEntry:
    name: str
    type: str
    fields: dict[str, Any]  # an array's entry is the name of its tensor


@dataclass(frozen=True)
class _Description:
    dtype: Literal["float32", "float64"]
    encoding: Any
    target: Any
    nodes: tuple[_NodeEntry, ...]
    graph_outputs: tuple[str, ...]
    outputs: dict[str, Any]
    summary: dict[str, Any]


def describe(model: Model) -> tuple[dict[str, Any], Arrays]:
    arrays: Arrays = {}

    def entries(record: Node | Outputs, prefix: str, dtype: str) -> dict[str, Any]:
        values = {field.name: getattr(record, field.name) for field in fields(record)}
        for name, value in values.items():
            if isinstance(value, np.ndarray):
                values[name] = f"{prefix}.{name}"
                arrays[values[name]] = value.astype(dtype, copy=False)
        return values

    nodes = [
        vars(_NodeEntry(name, type(node).__name__, entries(node, str(number), model.dtype)))
        for number, (name, node) in enumerate(model.graph.nodes.items())
    ]
    description = {
        "dtype": model.dtype,
        "encoding": model.encoding.to_json(),
        "target": model.target.to_json(),
        "nodes": _plain(nodes),
        "graph_outputs": list(model.graph.outputs),
        "outputs": _plain(entries(model.outputs, "outputs", "float64")),
        "summary": _plain(model.summary),
    }
    return description, arrays


def _plain(value: Any) -> Any:
    """JSON has no infinity, which the learning curve of a diverging network may: it is null."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def rebuild(data: Any, arrays: Arrays) -> Model:
    """Takes each array out of `arrays` as it is used, so none can count twice."""
    description = from_plain(_Description, data, "description")
    nodes: dict[str, Node] = {}
    for entry in description.nodes:
        if entry.type not in _NODE_TYPES or entry.name in nodes:
            raise damaged(f"its node {entry.name!r} is repeated or of no known type")
        nodes[entry.name] = _record(
            _NODE_TYPES[entry.type], entry.fields, arrays, description.dtype
        )
    outputs = _record(Outputs, description.outputs, arrays, "float64")
    if arrays:
        raise damaged("it has weights that belong to no node")
    try:
        graph = Graph(nodes, description.graph_outputs)
    except NeurotabError as problem:
        raise damaged(str(problem)[0].lower() + str(problem)[1:].removesuffix(".")) from None
    encoding, target = (
        Encoding.from_json(description.encoding),
        Target.from_json(description.target),
    )
    return Model(encoding, target, graph, outputs, description.dtype, description.summary)


@cache
def _field_types(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind)}


def _record(kind: type, entries: dict[str, Any], arrays: Arrays, dtype: str) -> Any:
    values, hints = {}, _field_types(kind)
    for name, entry in entries.items():
        if name not in hints:
            raise damaged(f"a {kind.__name__} has no entry {name!r}")
        if hints[name] not in (Array, Array | None):
            values[name] = from_plain(hints[name], entry, name)
        elif isinstance(entry, str) and entry in arrays and arrays[entry].dtype == dtype:
            values[name] = arrays.pop(entry)
        elif entry is not None or hints[name] == Array:
            raise damaged(f"the {name} of a {kind.__name__} is not an array of {dtype}")
    try:
        return kind(**values)
    except TypeError:
        raise damaged(f"a {kind.__name__} is incomplete") from None
