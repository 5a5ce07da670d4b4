"""Runs compiled code, which holds no GIL, on several threads."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from numbers import Integral
from typing import TypeVar

from neurotab.errors import NeurotabError

T = TypeVar("T")


def run_together(jobs: Sequence[Callable[[], T]]) -> list[T]:
    """The first job runs on this thread. No thread outlives the call, so forking stays safe."""
    if len(jobs) == 1:
        return [jobs[0]()]
    with ThreadPoolExecutor(len(jobs) - 1) as pool:
        others = [pool.submit(job) for job in jobs[1:]]
        return [jobs[0](), *(other.result() for other in others)]


def thread_count(n_jobs: int | None, cores: int | None = None) -> int:
    """`n_jobs` as scikit-learn means it. In a joblib worker, "all cores" is its share.

    `cores` are a cluster's, if the work goes to one.
    """
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise NeurotabError(f"n_jobs must be a number of threads, or -1 for all, not {n_jobs!r}.")
    if n_jobs is None or n_jobs > 0:
        return int(n_jobs or 1)
    return max(1, (cores or _own_share()) + 1 + int(n_jobs))


def _own_share() -> int:
    cores = _cores()
    if (
        share := os.environ.get("OMP_NUM_THREADS", "")
    ).isdigit():  # joblib sets it in its processes
        cores = min(cores, int(share))
    elif in_dask_task() or (
        "joblib" in sys.modules
        and sys.modules["joblib"].parallel.get_active_backend()[0].nesting_level
    ):
        cores = 1
    return cores


def in_dask_task() -> bool:
    """joblib's Dask backend does not count how deeply it is nested."""
    if "distributed" not in sys.modules:
        return False
    with suppress(ValueError):
        return sys.modules["distributed"].get_worker() is not None
    return False


@cache
def _cores() -> int:
    """Those that this process may use, which in a container is fewer than the machine has."""
    from joblib import cpu_count  # slow to import

    return int(cpu_count())
