"""What runs on a Dask worker."""

import threading
import time
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neurotab.engine.cpu.compiler import entry_point
from neurotab.engine.matrices import Matrix
from neurotab.learners.net.job import Job, Trained
from neurotab.network.nodes import Array
from neurotab.storage.disk import store
from neurotab.training.watch import Cancelled, Watch

TOPIC = "neurotab-progress"
REPORT_SECONDS = 0.25

_assembling = threading.Lock()


@dataclass(frozen=True)
class Jobs:
    """Dask would take a bare list apart."""

    jobs: list[Job]


@dataclass
class Parts:
    """A matrix larger than memory, as the keys of its parts, which Dask may spill to disk."""

    keys: list[str]
    _rows: Array | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Parts, (self.keys,)

    def rows(self, worker: Any) -> Array:
        """Joined once, in a file in the worker's own folder."""
        with _assembling:
            if self._rows is None:
                parts = (_part(worker, key) for key in self.keys)
                self._rows = store(parts, worker.local_directory)
            return self._rows


def _part(worker: Any, key: str) -> Any:
    from distributed import get_client

    return worker.data[key] if key in worker.data else fetched(get_client(), key)  # a late joiner


def fetched(client: Any, key: str) -> Any:
    """A value from the cluster. `Client.gather` can wait for ever for one that has been lost."""
    found = client.sync(client.scheduler.gather, keys=[key])
    if found["status"] != "OK":
        raise CancelledError(key)
    return found["data"][key]


def compile_for(dtype: str) -> None:
    for name in ("train", "predict"):
        entry_point(name, np.dtype(dtype))


def train(
    jobs: Jobs, rows: Matrix | Parts, index: int, deadline: float, threads: int, task: str
) -> Trained | None:
    """`deadline` is on the scheduler's clock. Gives None only if nobody waits for the result."""
    from distributed import get_worker

    worker, job = get_worker(), jobs.jobs[index]
    state, reported = worker.state.tasks[worker.get_current_task()], 0.0

    def report(share: float) -> None:
        nonlocal reported
        if state.state == "cancelled":  # by Ctrl-C, or by the end of the process that asked
            raise Cancelled
        if time.time() - reported > REPORT_SECONDS:
            reported = time.time()
            worker.log_event(TOPIC, (task, share))

    problem = replace(job.problem, rows=rows.rows(worker) if isinstance(rows, Parts) else rows)
    threads = min(threads, worker.state.nthreads)
    watch = Watch(deadline - worker.scheduler_delay, threads, on_progress=report)
    try:
        return replace(job, problem=problem).run(watch)
    except Cancelled:
        return None
