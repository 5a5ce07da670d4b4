"""Writes traced tensors as an ONNX file."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from neurotab.checks import require_extra
from neurotab.errors import NeurotabError
from neurotab.files import FilePath, atomic_write
from neurotab.formats.onnx.tracer import Tensor

# Old enough for any runtime since 2022.
IR_VERSION, OPSET, ML_OPSET = 8, 17, 2
TEXT_IR_VERSION, TEXT_OPSET = 9, 20  # StringSplit needs ONNX Runtime 1.17
ML_DOMAIN = "ai.onnx.ml"
MOST_BYTES = 2**31 - 2**24  # of constants: a file holds 2 GiB in all


class Result(NamedTuple):
    tensor: Tensor
    widths: tuple[int, ...] = ()  # its shape after the rows


def write(
    path: FilePath,
    inputs: Sequence[Tensor],
    results: Mapping[str, Result],
    metadata: Mapping[str, str],
) -> None:
    require_extra("onnx", "onnx", "Export to ONNX")
    from onnx import helper, numpy_helper

    def declare(name: str, tensor: Tensor, widths: Iterable[int]) -> Any:
        element = helper.np_dtype_to_tensor_dtype(tensor.numeric)
        return helper.make_tensor_value_info(name, element, ["rows", *widths])

    # Column names have no leading space, so they cannot clash with the names made here.
    names = {tensor.serial: tensor.attributes["name"] for tensor in inputs}
    names |= {result.tensor.serial: name for name, result in results.items()}
    constants: dict[tuple[Any, ...], Any] = {}

    def name_of(source: Any) -> str:
        if isinstance(source, Tensor):
            return str(names.setdefault(source.serial, f" t{len(names)}"))
        content = tuple(source.flat) if source.dtype == object else source.tobytes()
        key = (source.dtype, source.shape, content)
        if key not in constants:
            constants[key] = numpy_helper.from_array(source, f" c{len(constants)}")
        return str(constants[key].name)

    nodes, needed = [], _needed(result.tensor for result in results.values())
    has_text = any(tensor.op == "StringSplit" for tensor in needed)
    for tensor in needed:
        attributes: dict[str, Any] = {
            key: helper.np_dtype_to_tensor_dtype(value) if isinstance(value, np.dtype) else value
            for key, value in tensor.attributes.items()
        }
        sources = [name_of(source) for source in tensor.sources]
        if has_text and tensor.op == "ReduceMax":  # which in that opset takes its axes as an input
            sources.append(name_of(np.array(attributes.pop("axes"), np.int64)))
        targets = [name_of(tensor), *[f"{name_of(tensor)} counts"] * (tensor.op == "StringSplit")]
        nodes.append(helper.make_node(tensor.op, sources, targets, **attributes))
    if sum(len(content) for _, _, content in constants) > MOST_BYTES:
        raise NeurotabError("The model is larger than the 2 GiB that an ONNX file can hold.")

    graph = helper.make_graph(
        nodes,
        "neurotab",
        [declare(names[tensor.serial], tensor, tensor.attributes["widths"]) for tensor in inputs],
        [declare(name, *result) for name, result in results.items()],
        list(constants.values()),
    )
    opsets = [helper.make_opsetid("", TEXT_OPSET if has_text else OPSET)]
    if any(node.domain == ML_DOMAIN for node in nodes):
        opsets.append(helper.make_opsetid(ML_DOMAIN, ML_OPSET))
    model = helper.make_model(
        graph,
        opset_imports=opsets,
        ir_version=TEXT_IR_VERSION if has_text else IR_VERSION,
        producer_name="neurotab",
    )
    helper.set_model_props(model, dict(metadata))
    with atomic_write(path) as temporary:
        temporary.write_bytes(model.SerializeToString())


def _needed(results: Iterable[Tensor]) -> list[Tensor]:
    """The operators that the results depend on, in order. This drops the formulas' slopes."""
    found: dict[int, Tensor] = {}
    waiting = list(results)
    while waiting:
        tensor = waiting.pop()
        if tensor.serial not in found and tensor.op != "Input":
            found[tensor.serial] = tensor
            waiting += [source for source in tensor.sources if isinstance(source, Tensor)]
    return [found[serial] for serial in sorted(found)]
