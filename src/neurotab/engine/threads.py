"""Runs compiled code, which holds no GIL, on several threads."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from functools import cache
from numbers import Integral

from neurotab.errors import NeurotabError


def run_together(jobs: Sequence[Callable[[], object]]) -> None:
    """The first job runs on this thread. No thread outlives the call, so forking stays safe."""
    helpers = [threading.Thread(target=job) for job in jobs[1:]]
    try:
        for helper in helpers:
            helper.start()
        jobs[0]()
    finally:
        for helper in helpers:
            if helper.ident is not None:
                helper.join()


def thread_count(n_jobs: int | None) -> int:
    """`n_jobs` as scikit-learn means it. In a joblib worker, "all cores" is its share."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise NeurotabError(f"n_jobs must be a number of threads, or -1 for all, not {n_jobs!r}.")
    if n_jobs is None or n_jobs > 0:
        return int(n_jobs or 1)
    cores = _cores()
    if (
        share := os.environ.get("OMP_NUM_THREADS", "")
    ).isdigit():  # joblib sets it in its processes
        cores = min(cores, int(share))
    elif (
        "joblib" in sys.modules
        and sys.modules["joblib"].parallel.get_active_backend()[0].nesting_level
    ):
        cores = 1
    return max(1, cores + 1 + int(n_jobs))


@cache
def _cores() -> int:
    """Those that this process may use, which in a container is fewer than the machine has."""
    from joblib import cpu_count  # slow to import

    return int(cpu_count())
