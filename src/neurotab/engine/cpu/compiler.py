"""Compiles an entry point once for each precision, and keeps it in the user's cache folder."""

import hashlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import config, types
from platformdirs import user_cache_path

from neurotab.engine.cpu import walk
from neurotab.engine.cpu.vectors import FEATURES, OPTIONS
from neurotab.engine.steps import STEP, TICK

_compiled: dict[str, Callable[..., Any]] = {}
_lock = threading.Lock()


@cache
def entry_point(name: str, dtype: np.dtype[Any]) -> Callable[..., Any]:
    """`walk.train` or `walk.predict`, compiled."""
    return compiled(getattr(walk, name), _signature(name, dtype), f"{dtype} {name}")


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
    return types.void(*inputs, matrix, flat, types.intp, types.intp, *shared, matrix, flat)


def _compile(function: Callable[..., Any], signature: Any, label: str) -> Callable[..., Any]:
    folder = _cache_folder(label)
    saved = folder is not None and (folder / "complete").exists()
    with nullcontext() if saved or folder is None else _file_lock(folder):
        if folder is None or not (folder / "complete").exists():
            note = "Later runs will reuse it" if folder else "No cache folder is writable"
            print(
                f"neurotab: compiling {label} code for this processor. {note}.",
                file=sys.stderr,
            )
        with _cache_in(folder):
            options = OPTIONS | {"nogil": True, "cache": folder is not None}
            dispatcher = numba.njit(**options)(function)
        dispatcher.compile(signature)
        dispatcher.disable_compile()
        if folder is not None and not saved:
            (folder / "complete").touch()
    return dispatcher  # type: ignore[no-any-return]


def _cache_folder(label: str) -> Path | None:
    """Numba watches only the entry point's own file, so the folder's name covers the rest."""
    package = Path(__file__).parents[2]
    formulas = [package / "network" / f"{stem}.py" for stem in ("activations", "losses", "updates")]
    sources = [*sorted(Path(__file__).parent.rglob("*.py")), *formulas, package / "engine/steps.py"]
    # Numba also tells installations and their times apart, and would compile again unannounced.
    place = (package, Path(walk.__file__).stat().st_mtime, sys.version_info[:2])
    digest = hashlib.sha256(repr((place, numba.__version__, config.CPU_NAME, FEATURES)).encode())
    for source in sources:
        digest.update(source.read_bytes())
    root = Path(os.environ.get("NEUROTAB_CACHE") or user_cache_path("neurotab"))
    folder = root / f"{label.replace(' ', '-')}-{digest.hexdigest()[:16]}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


def _file_lock(folder: Path) -> Any:
    from filelock import FileLock  # slow to import, and needed only on the first run

    return FileLock(folder / "lock")


@contextmanager
def _cache_in(folder: Path | None) -> Iterator[None]:
    """The cache folder is a global setting of Numba's, which is read at decoration."""
    previous, config.CACHE_DIR = config.CACHE_DIR, str(folder or "")
    try:
        yield
    finally:
        config.CACHE_DIR = previous
