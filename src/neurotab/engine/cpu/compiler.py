"""Compiles an entry point once for each precision, and keeps it in the user's cache folder."""

import gc
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from neurotab.engine.code_cache import CachedCode
from neurotab.engine.cpu import walk
from neurotab.engine.pipeline import OPTIONS, Pipeline
from neurotab.engine.steps import STEP, TICK
from neurotab.errors import NeurotabError

unsaved: list[str] = []  # the labels of what this process compiled and could not keep
_compiled: dict[str, Callable[..., Any]] = {}
_lock = threading.Lock()


@cache
def entry_point(name: str, dtype: np.dtype[Any]) -> Callable[..., Any]:
    """`walk.train` or `walk.predict`, compiled."""
    return compiled(getattr(walk, name), _signature(name, dtype), f"{dtype} {name}")


def is_compiled(name: str, dtype: np.dtype[Any]) -> bool:
    """Whether that entry point is loaded, or has a file in the cache."""
    label, function = f"{dtype} {name}", getattr(walk, name)
    return label in _compiled or _code(function, _signature(name, dtype), label)[1].exists()


def compiled(function: Callable[..., Any], signature: Any, label: str) -> Callable[..., Any]:
    """A function of this folder, which then holds no GIL. `label` names it and its signature."""
    with _lock:
        if label not in _compiled:
            _compiled[label] = _compile(function, signature, label)
    return _compiled[label]


def array(kind: Any, dimensions: int = 1, readonly: bool = True) -> Any:
    """The type of a C-contiguous array, for a signature."""
    return types.Array(numba.from_dtype(np.dtype(kind)), dimensions, "C", readonly=readonly)


def _signature(name: str, dtype: np.dtype[Any]) -> Any:
    steps, rows, sparse = array(STEP), array(dtype, 2), (array(np.int32), array(np.int64))
    flat, matrix = array(dtype, 1, False), array(dtype, 2, False)
    if name == "predict":
        return types.boolean(
            steps, rows, *sparse, array(dtype), flat, matrix, types.intp, types.intp
        )
    inputs = (steps, steps, array(TICK), array(np.int64), rows, rows, *sparse)
    shared = (array(np.int64, 1, False), array(np.float64, 2, False))
    return types.void(*inputs, matrix, flat, flat, types.intp, types.intp, *shared, matrix, flat)


def _code(function: Callable[..., Any], signature: Any, label: str) -> tuple[Any, CachedCode]:
    dispatcher = numba.njit(nogil=True, pipeline_class=Pipeline, **OPTIONS)(function)
    return dispatcher, CachedCode(dispatcher, signature, label)


def _compile(function: Callable[..., Any], signature: Any, label: str) -> Callable[..., Any]:
    dispatcher, code = _code(function, signature, label)
    if not code.load():
        with code.locked():
            if not code.load():  # which another process may have saved meanwhile
                _tell(f"compiling {label} code for this processor, to keep for later runs.")
                with _without_collection():
                    dispatcher.compile(signature)
                try:
                    code.save()
                except NeurotabError as problem:
                    unsaved.append(label)
                    _tell(f"No cache folder is writable: set NEUROTAB_CACHE. {problem}")
    dispatcher.disable_compile()
    return dispatcher  # type: ignore[no-any-return]


@contextmanager
def _without_collection() -> Iterator[None]:
    """Compiling makes millions of objects, and searching them for garbage adds a sixth to it."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def _tell(message: str) -> None:
    print(f"neurotab: {message}", file=sys.stderr)
