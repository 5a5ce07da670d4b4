"""Sends jobs to the workers of a Dask cluster. `worker.py` is the other end."""

import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from neurotab.checks import require_extra
from neurotab.engine.threads import in_dask_task
from neurotab.errors import NeurotabError
from neurotab.learners.jobs import Job, Trained
from neurotab.scheduling import worker
from neurotab.scheduling.dask_internals import fetched, joblib_client
from neurotab.storage.disk import DiskStore
from neurotab.storage.store import RowStore
from neurotab.training.watch import Watch

POLL_SECONDS = 0.1
WAIT_SECONDS = 60  # for a cluster that has no workers
CONNECT_SECONDS = 10
ATTEMPTS = 4  # at a job whose data is lost with the workers that held it

_listeners: dict[str, Callable[[float], None]] = {}  # by task


def active_cluster() -> "Cluster | None":
    """The one that joblib is configured for, unless this fit is itself one of its tasks."""
    if "distributed" not in sys.modules or in_dask_task():
        return None
    client = joblib_client()
    return None if client is None else Cluster(client)


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Inside, a fit goes to the Dask scheduler at this address."""
    if address is None:
        yield
        return
    require_extra("distributed", "cluster", "--cluster")
    from distributed import Client
    from joblib import parallel_config

    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError, RuntimeError) as error:
        raise NeurotabError(f"No Dask scheduler answers at {address}: {error}.") from None
    with client, parallel_config(backend="dask"):
        yield


def _hear(event: tuple[float, tuple[str, float]]) -> None:
    task, share = event[1]
    if listener := _listeners.get(task):
        listener(share)


class Cluster:
    """For one fit."""

    def __init__(self, client: Any) -> None:
        self._client, self._lock = client, threading.Lock()
        self._sent: dict[int, tuple[object, list[Any]]] = {}  # by id, the thing kept alive with it
        self._table: RowStore | None = None
        self._clock = 0.0  # the scheduler's, less ours

    def cores(self) -> int:
        began = time.time()
        while not (cores := sum(self._client.nthreads().values())):
            if time.time() - began > WAIT_SECONDS:
                raise NeurotabError(f"The cluster has had no workers for {WAIT_SECONDS} seconds.")
            time.sleep(POLL_SECONDS)
        return int(cores)

    @contextmanager
    def holding(self, rows: RowStore) -> Iterator[None]:
        """Inside, every worker has compiled and has the table."""
        try:
            self._prepare(rows)
            yield
        finally:
            for key in list(self._sent):
                self._free(key)
            self._table = None

    def _prepare(self, rows: RowStore) -> None:
        from distributed import KilledWorker

        client, placed = self._client, {"allow_other_workers": True, "pure": False}
        self._table = rows
        client.subscribe_topic(worker.TOPIC, _hear)
        compiling = [
            client.submit(worker.compile_for, rows.dtype.name, workers=[address], **placed)
            for address in client.nthreads()
        ]
        try:
            self._send(rows)
            for future in compiling:
                self._result(future, lambda: None)
        except (ImportError, RuntimeError, KilledWorker) as error:
            raise NeurotabError(
                f"The cluster cannot run neurotab ({error}): install the same version on the "
                "scheduler and every worker."
            ) from None
        self._clock = client.run_on_scheduler(time.time) - time.time()

    def run(self, jobs: list[Job], index: int, watch: Watch) -> Trained:
        """Blocks until a worker has trained `jobs[index]`. Any number of threads may call it."""
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        task = f"neurotab-{uuid.uuid4().hex}"
        _listeners[task] = watch.on_progress
        try:
            for attempt in range(ATTEMPTS):
                # Dask itself moves the job of a worker that dies, if another has its data.
                with suppress(CancelledError, CommClosedError):
                    parcels = self._send(jobs), self._send(jobs[index].problem.store)
                    limits = (watch.deadline + self._clock, watch.threads)
                    future = self._client.submit(
                        worker.train, *parcels, index, *limits, task, key=f"{task}-{attempt}"
                    )
                    return self._result(future, watch.check)  # type: ignore[no-any-return]
                if self._client.status != "running":
                    break
        except KilledWorker:
            raise NeurotabError(
                "Every worker that took one of the networks died: give the workers more memory."
            ) from None
        finally:
            del _listeners[task]
        raise NeurotabError("The cluster was lost, or keeps losing all its workers.")

    def forget(self, jobs: list[Job]) -> None:
        """Free the workers of these jobs, and of any matrix of theirs but the table."""
        for thing in (jobs, *(job.problem.store for job in jobs)):
            if thing is not self._table:
                self._free(id(thing))

    def _free(self, key: int) -> None:
        for future in self._sent.pop(key, (None, []))[1]:
            future.release()

    def _result(self, future: Any, check: Callable[[], None]) -> Any:
        idle_since = time.time()
        try:
            while True:
                with suppress(TimeoutError):
                    if error := future.exception(POLL_SECONDS):
                        raise error
                    return fetched(self._client, future.key)
                check()
                if time.time() - idle_since > WAIT_SECONDS:
                    self.cores()  # refuses to wait for ever on an empty cluster
                    idle_since = time.time()
        finally:
            future.release()  # a task that nobody waits for is cancelled, which the worker sees

    def _send(self, thing: list[Job] | RowStore) -> Any:
        """The future of a copy on every worker, which is sent again only if it was lost."""
        with self._lock:
            futures = self._sent.get(id(thing), (None, []))[1]
            if not futures or any(future.status != "finished" for future in futures):
                self.cores()
                futures = self._scatter(thing)
                self._sent[id(thing)] = thing, futures
            return futures[0]

    def _scatter(self, thing: list[Job] | RowStore) -> list[Any]:
        def scatter(value: object) -> Any:
            return self._client.scatter([value], broadcast=True, hash=False)[0]

        if isinstance(thing, list):  # without their matrices, and still sharing their problems
            bare = {job.problem: replace(job.problem, store=None) for job in thing}  # type: ignore[arg-type]
            return [scatter(worker.Jobs([replace(j, problem=bare[j.problem]) for j in thing]))]
        if not isinstance(thing, DiskStore):
            return [scatter(thing)]
        chunks = [scatter(thing.matrix[chunk]) for chunk in thing.scan()]
        return [scatter(worker.Chunks([chunk.key for chunk in chunks])), *chunks]
