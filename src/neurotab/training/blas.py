"""Holds BLAS to one thread while SciPy's L-BFGS runs.

Its sums would otherwise change with the number of threads, whose spinning also slows the engine.
"""

import ctypes
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

ACCELERATE = "/System/Library/Frameworks/Accelerate.framework/Accelerate"
SINGLE_THREADED = 1  # in its BLAS_THREADING

_controller = cache(ThreadpoolController)
_lock, _limit = threading.Lock(), ExitStack()
_users = 0


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The limit is the whole process's, so overlapping fits set it once and restore it once."""
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        with _single_threaded_accelerate():
            yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()


@contextmanager
def _single_threaded_accelerate() -> Iterator[None]:
    """threadpoolctl does not reach Apple's BLAS. From macOS 15, each thread can ask for itself."""
    library = _accelerate()
    with ExitStack() as stack:
        if hasattr(library, "BLASSetThreading"):
            stack.callback(library.BLASSetThreading, library.BLASGetThreading())
            library.BLASSetThreading(SINGLE_THREADED)
        yield


@cache
def _accelerate() -> Any:
    return ctypes.CDLL(ACCELERATE) if sys.platform == "darwin" else None
