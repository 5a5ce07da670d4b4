"""Keeps a function's machine code in one file, named by content and guarded by a checksum.

Numba's own cache runs whatever bytes it finds, needs a folder that it can write even to read, and
is tied to the path of the installation. This uses its private interface.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import serialize
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from platformdirs import user_cache_path

from neurotab.files import atomic_write

CHECKSUM_BYTES = 32


def cache_folder() -> Path:
    return Path(os.environ.get("NEUROTAB_CACHE") or user_cache_path("neurotab"))


@cache
def _sources() -> str:
    """A digest of every file whose formulas or constants can end up in machine code."""
    package, digest = Path(__file__).parents[1], hashlib.sha256(Path(__file__).read_bytes())
    for pattern in ("engine/cpu/**/*.py", "engine/pipeline.py", "engine/steps.py", "network/*.py"):
        for source in sorted(package.glob(pattern)):
            digest.update(source.read_bytes())
    return digest.hexdigest()


class CachedCode:
    """The file for one signature of a Numba function, on this kind of processor."""

    def __init__(self, dispatcher: Any, signature: Any, label: str) -> None:
        self._dispatcher, self._context = dispatcher, dispatcher.targetctx
        versions = sys.version_info[:2], numba.__version__, llvmlite.__version__
        processor = self._context.codegen().magic_tuple()
        key = _sources(), dispatcher.__qualname__, str(signature), versions, processor
        digest = hashlib.sha256(repr(key).encode()).hexdigest()
        self.path = cache_folder() / f"{label.replace(' ', '-')}-{digest[:16]}.nbc"

    def exists(self) -> bool:
        return os.path.exists(self.path)  # noqa: PTH110, since a Path raises if it may not look

    def load(self) -> bool:
        """Whether the file was there and whole, so that the function can now be called."""
        try:
            content = self.path.read_bytes()
        except OSError:
            return False
        checksum, code = content[:CHECKSUM_BYTES], content[CHECKSUM_BYTES:]
        if checksum != self._checksum(code):
            return False
        with global_compiler_lock:
            self._context.refresh()
            self._dispatcher.add_overload(
                CompileResult._rebuild(self._context, *pickle.loads(code))
            )
        return True

    def save(self) -> None:
        (result,) = self._dispatcher.overloads.values()
        code = serialize.dumps(result._reduce())
        with atomic_write(self.path) as temporary:
            temporary.write_bytes(self._checksum(code) + code)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Other processes wait for the code instead of compiling it too, if a lock can be had."""
        from filelock import FileLock  # slow to import, and needed only on the first run

        lock = self.path.with_suffix(".lock")
        with ExitStack() as stack:
            with suppress(OSError, NotImplementedError):
                lock.parent.mkdir(parents=True, exist_ok=True)
                lock.touch()  # FileLock may wait for ever for a file that it cannot make
                stack.enter_context(FileLock(lock))
            yield

    def _checksum(self, code: bytes) -> bytes:
        """It covers the name, so another function's file in this one's place counts as damage."""
        return hashlib.sha256(self.path.name.encode() + code).digest()
