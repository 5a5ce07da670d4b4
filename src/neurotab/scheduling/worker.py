"""What runs on a Dask worker."""

import threading
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neurotab.engine.cpu.compiler import entry_point
from neurotab.engine.precompile import compile_others, others_meanwhile
from neurotab.learners.jobs import Job, Trained
from neurotab.scheduling.dask_internals import fetched, is_cancelled, scheduler_lead, threads_of
from neurotab.storage.disk import DiskStore
from neurotab.storage.store import RowStore
from neurotab.training.watch import Cancelled, Watch

TOPIC = "neurotab-progress"
REPORT_SECONDS = 0.25

_assembling = threading.Lock()


@dataclass(frozen=True)
class Jobs:
    """Dask would take a bare list apart."""

    jobs: list[Job]


@dataclass
class Chunks:
    """A matrix larger than memory, as the keys of its chunks, which Dask may spill to disk."""

    keys: list[str]
    _store: RowStore | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Chunks, (self.keys,)

    def store(self, worker: Any) -> RowStore:
        """Joined once, in a file in the worker's own folder."""
        with _assembling:
            if self._store is None:
                chunks = (_chunk(worker, key) for key in self.keys)
                self._store = DiskStore.of(chunks, worker.local_directory)
            return self._store


def _chunk(worker: Any, key: str) -> Any:
    from distributed import get_client

    return worker.data[key] if key in worker.data else fetched(get_client(), key)  # a late joiner


def compile_for(dtype: str, trees: bool = True) -> None:
    """Every entry point, at one precision. `neurotab compile` runs this too."""
    with others_meanwhile(dtype, trees):
        entry_point("train", np.dtype(dtype))
        compile_others(dtype, trees)


def train(
    jobs: Jobs, rows: RowStore | Chunks, index: int, deadline: float, threads: int, task: str
) -> Trained | None:
    """`deadline` is on the scheduler's clock. Gives None only if nobody waits for the result."""
    from distributed import get_worker

    worker, job = get_worker(), jobs.jobs[index]
    key, reported = worker.get_current_task(), 0.0

    def report(share: float) -> None:
        nonlocal reported
        if is_cancelled(worker, key):  # by Ctrl-C, or by the end of the process that asked
            raise Cancelled
        if time.time() - reported > REPORT_SECONDS:
            reported = time.time()
            worker.log_event(TOPIC, (task, share))

    problem = replace(job.problem, store=rows.store(worker) if isinstance(rows, Chunks) else rows)
    threads = min(threads, threads_of(worker))
    watch = Watch(deadline - scheduler_lead(worker), threads, on_progress=report)
    try:
        return replace(job, problem=problem).run(watch)
    except Cancelled:
        return None
