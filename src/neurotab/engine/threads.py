"""Runs compiled code, which holds no GIL, on several threads."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any, TypeVar

from neurotab.engine.cores import performance_cores
from neurotab.errors import NeurotabError

T = TypeVar("T")


def run_together(
    jobs: Sequence[Callable[[], T]],
    workers: int | None = None,
    cancel: Callable[[], None] = lambda: None,
) -> list[T]:
    """On `workers` threads, this one among them. None outlives the call, so forking stays safe.

    After an error or Ctrl-C no job starts, and `cancel` is called to end the running ones.
    A ThreadPoolExecutor will not do: Ctrl-C while it starts a thread makes it forget that thread.
    """
    workers = workers or len(jobs)
    if workers == 1:
        return [job() for job in jobs]
    turns, results = iter(range(len(jobs))), list[Any]([None] * len(jobs))
    errors: list[BaseException] = []

    def work() -> None:
        for index in turns:
            if errors:
                break
            results[index] = jobs[index]()

    def attempt(action: Callable[[], None], done: Any = None) -> None:
        try:
            action()
        except BaseException as error:
            errors.append(error)
            cancel()
        finally:
            if done:
                done.set()

    def wait() -> None:
        for thread, done in zip(threads, ends, strict=True):
            if thread.ident is not None:  # one that begins only later finds `errors`, and ends
                while not done.wait(0.1):  # an endless wait could sleep through Ctrl-C
                    pass
                thread.join()

    def lead() -> None:
        for thread in threads:
            thread.start()
        work()
        wait()

    ends = [threading.Event() for _ in range(workers - 1)]
    threads = [threading.Thread(target=attempt, args=(work, done)) for done in ends]
    attempt(lead)
    if errors:
        wait()
        raise errors[0]
    return results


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
    limit = os.environ.get("OMP_NUM_THREADS", "")  # joblib sets it in its processes
    if limit and _left_by_dask():
        limit = _FIRST_LIMIT
    if limit.isdigit():
        return min(performance_cores(), int(limit))
    nested = in_dask_task() or (
        "joblib" in sys.modules
        and sys.modules["joblib"].parallel.get_active_backend()[0].nesting_level
    )
    return 1 if nested else performance_cores()


def _left_by_dask() -> bool:
    """A local cluster puts its workers' limits in its starter's environment, and leaves them."""
    if "distributed" not in sys.modules:
        return False
    meant = sys.modules["dask"].config.get("distributed.nanny.pre-spawn-environ", {})
    left = {name: str(value) for name, value in meant.items() if value is not None}
    return "OMP_NUM_THREADS" in left and all(os.environ.get(name) == left[name] for name in left)


_FIRST_LIMIT = "" if _left_by_dask() else os.environ.get("OMP_NUM_THREADS", "")


def in_dask_task() -> bool:
    """joblib's Dask backend does not count how deeply it is nested."""
    if "distributed" not in sys.modules:
        return False
    with suppress(ValueError):
        return sys.modules["distributed"].get_worker() is not None
    return False
