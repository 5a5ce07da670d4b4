"""A model as plain JSON data and named arrays, and back, with every value's type checked."""

import json
from dataclasses import fields
from typing import Any, Literal, TypeAlias, TypeVar

import msgspec
import numpy as np

from neurotab.errors import NeurotabError
from neurotab.model.model import Model
from neurotab.model.outputs import Outputs
from neurotab.model.settings import Setting
from neurotab.model.summary import Summary
from neurotab.network.graph import Graph
from neurotab.network.nodes import NODE_TYPES, Array, Node
from neurotab.records import Record
from neurotab.tables import Encoding
from neurotab.tables.target.target import StoredTarget

Arrays: TypeAlias = dict[str, Array]
T = TypeVar("T")

BACKGROUND = "background"  # a tensor's name

_NODE_TYPES = {kind.__name__: kind for kind in NODE_TYPES}


class _Node(Record, frozen=True):
    name: str
    type: str
    fields: dict[str, Any]  # an array's entry is the name of its tensor


class _Description(Record, frozen=True):
    dtype: Literal["float32", "float64"]
    encoding: Encoding
    target: StoredTarget
    loss: str
    nodes: tuple[_Node, ...]
    graph_outputs: tuple[str, ...]
    outputs: dict[str, Any]
    summary: Summary
    settings: dict[str, Setting]


def describe(model: Model) -> tuple[dict[str, Any], Arrays]:
    arrays: Arrays = {}

    def entries(record: Node | Outputs, prefix: str, dtype: str) -> dict[str, Any]:
        values = {field.name: getattr(record, field.name) for field in fields(record)}
        for name, value in values.items():
            if isinstance(value, np.ndarray):
                values[name] = f"{prefix}.{name}"
                arrays[values[name]] = value.astype(dtype, copy=False)
        return values

    description = _Description(
        model.dtype,  # type: ignore[arg-type]
        model.encoding,
        model.target.stored(),
        model.loss,
        tuple(
            _Node(name, type(node).__name__, entries(node, str(number), model.dtype))
            for number, (name, node) in enumerate(model.graph.nodes.items())
        ),
        model.graph.outputs,
        entries(model.outputs, "outputs", "float64"),
        model.summary,
        model.settings,
    )
    if model.background is not None:
        arrays[BACKGROUND] = model.background
    plain = msgspec.to_builtins(description, enc_hook=lambda value: value.item())
    # JSON has no infinity, which the learning curve of a diverging network may: it is null.
    plain["summary"] = json.loads(json.dumps(plain["summary"]), parse_constant=lambda _: None)
    return plain, arrays


def rebuild(data: Any, arrays: Arrays) -> Model:
    """Takes each array out of `arrays` as it is used. A problem is raised as a clause."""
    found = _convert(data, _Description)
    nodes: dict[str, Node] = {}
    for entry in found.nodes:
        if entry.type not in _NODE_TYPES or entry.name in nodes:
            raise NeurotabError(f"its node {entry.name!r} is repeated or of no known type")
        nodes[entry.name] = _with_arrays(entry.fields, _NODE_TYPES[entry.type], arrays, found.dtype)
    outputs = _with_arrays(found.outputs, Outputs, arrays, "float64")
    background = arrays.pop(BACKGROUND, None)
    if background is not None and background.dtype != found.dtype:
        raise NeurotabError("its background has another precision than its weights")
    if arrays:
        raise NeurotabError("it has weights that belong to no node")
    parts = found.encoding, found.target.target(), Graph(nodes, found.graph_outputs), outputs
    return Model(*parts, found.loss, found.dtype, found.summary, found.settings, background)


def _convert(data: Any, kind: type[T], hook: Any = None) -> T:
    try:
        return msgspec.convert(data, kind, dec_hook=hook)
    except (msgspec.ValidationError, RecursionError, UnicodeError) as error:
        raise NeurotabError(f"its description is not valid ({error})") from None


def _with_arrays(entries: dict[str, Any], kind: type[T], arrays: Arrays, dtype: str) -> T:
    def array(_: type, name: Any) -> Array:
        if not isinstance(name, str) or name not in arrays or arrays[name].dtype != dtype:
            raise ValueError(f"Not an array of {dtype}")
        return arrays.pop(name)

    record = _convert(entries, kind, array)
    if unknown := entries.keys() - vars(record).keys():
        raise NeurotabError(f"a {kind.__name__} has no entry {min(unknown)!r}")
    return record
