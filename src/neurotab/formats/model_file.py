"""The model file: one safetensors file with the weights, a JSON description and a checksum."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from neurotab.errors import NeurotabError
from neurotab.files import FilePath, atomic_write
from neurotab.formats.migration import FORMAT_VERSION, migrate
from neurotab.formats.model_checks import check_model
from neurotab.formats.model_description import Arrays, describe, rebuild
from neurotab.messages import terminal_safe
from neurotab.model.model import Model

MAX_FILE_BYTES = 1 << 32

# The header's one metadata entry. It comes first, so a file that was cut short still shows it.
_MARK = re.compile(rb'\{"__metadata__":\{"neurotab":"([1-9][0-9]{0,8})"')
_MARK_OFFSET, _MARK_BYTES = 8, 64


def save_model(model: Model, path: FilePath) -> None:
    """The file appears whole or not at all."""
    try:
        check_model(model)
    except NeurotabError as problem:
        raise NeurotabError(f"The model cannot be saved: {problem}.") from None
    content = pack(*describe(model))
    _check_size(len(content))
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)


def load_model(path: FilePath) -> Model:
    """Runs no code from the file, and checks all of it before any kernel sees it."""
    try:
        with Path(path).open("rb") as file:
            head = file.read(_MARK_BYTES)
            version = _version(head)  # before reading what may be a huge foreign file
            _check_size(Path(path).stat().st_size)
            description, arrays = unpack(head + file.read())
        try:
            migrate(description, version)
            check_model(model := rebuild(description, arrays))
        except NeurotabError as problem:
            raise _damaged(str(problem)[0].lower() + str(problem)[1:].removesuffix(".")) from None
    except (OSError, NeurotabError) as error:
        reason = f"{error.strerror}." if isinstance(error, OSError) else str(error)
        message = f"Cannot load {path}: {reason[0].lower()}{reason[1:]}"
        raise NeurotabError(terminal_safe(message)) from None
    return model


def pack(description: Any, arrays: Arrays) -> bytes:
    """The description is a tensor of bytes, because safetensors limits its header to 100 MB."""
    text = json.dumps(description, allow_nan=False, separators=(",", ":"))
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    tensors["description"] = np.frombuffer(text.encode(), np.uint8)
    tensors["checksum"] = np.frombuffer(_checksum(tensors), np.uint8)
    return safetensors.numpy.save(tensors, {"neurotab": str(FORMAT_VERSION)})


def unpack(content: bytes) -> tuple[Any, Arrays]:
    try:
        tensors = safetensors.numpy.load(content)
    except (SafetensorError, KeyError, ValueError):  # KeyError: a type that NumPy lacks
        raise NeurotabError("The model file is cut short or damaged: copy it again.") from None
    if tensors.pop("checksum", np.zeros(0)).tobytes() != _checksum(tensors):
        raise _damaged("its checksum does not match its content")
    try:
        return json.loads(tensors.pop("description").tobytes()), tensors
    except (KeyError, ValueError, RecursionError):
        raise _damaged("its description is not JSON") from None


def _checksum(tensors: Arrays) -> bytes:
    digest = hashlib.sha256()
    for name, array in sorted(tensors.items()):
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}\n".encode())
        digest.update(array.tobytes())
    return digest.digest()


def _damaged(what: str) -> NeurotabError:
    return NeurotabError(f"The model file is damaged: {what}.")


def _version(head: bytes) -> int:
    mark = _MARK.match(head, _MARK_OFFSET)
    if mark is None:
        reason = "empty or cut short" if len(head) < _MARK_BYTES else "of another kind"
        raise NeurotabError(f"It is not a neurotab model file: it is {reason}.")
    if int(mark[1]) > FORMAT_VERSION:
        raise NeurotabError(
            f"It is in model format {int(mark[1])}, from a newer neurotab than this one, which "
            f"reads up to format {FORMAT_VERSION}: upgrade neurotab."
        )
    return int(mark[1])


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise NeurotabError(f"The model has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}.")
