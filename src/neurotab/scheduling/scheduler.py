"""Runs the jobs that a learner asks for, side by side, here or on a cluster."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from neurotab.learners.jobs import Asks, Job, T, Trained
from neurotab.scheduling.checkpoint import Checkpoint
from neurotab.scheduling.cluster import Cluster
from neurotab.training.watch import Watch, side_by_side


class Scheduler:
    """`on_progress` gets the number of networks trained so far, with fractions, from any thread.

    With a `cluster`, each thread here only waits for one of its cores.
    """

    def __init__(
        self,
        threads: int,
        on_progress: Callable[[float], None] = lambda _: None,
        cluster: Cluster | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self.threads, self.on_progress = threads, on_progress
        self._cluster, self._checkpoint = cluster, checkpoint
        self._cancelled = threading.Event()
        self._finished = 0
        self._shares: list[float] = []

    def complete(self, asks: Asks[T]) -> T:
        try:
            jobs = next(asks)
            while True:
                results = self._run_all(jobs)
                if self._cluster:
                    self._cluster.forget(jobs)
                jobs = asks.send(results)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]

    def _run_all(self, jobs: list[Job]) -> list[Trained | None]:
        workers = min(self.threads, len(jobs))
        left = Counter(job.scope.family for job in jobs)
        calls = []
        for index, job in enumerate(jobs):
            turns = math.ceil(left[job.scope.family] / workers)
            left[job.scope.family] -= 1
            calls.append(partial(self._run, jobs, index, turns, self.threads // workers))
        self._finished, self._shares = self._finished + len(self._shares), [0.0] * len(jobs)
        return side_by_side(calls, workers, self._cancelled)

    def _run(self, jobs: list[Job], index: int, turns: int, threads: int) -> Trained | None:
        """`turns` is how many jobs of this family one worker has yet to do, this one included."""

        def report(share: float) -> None:
            self._shares[index] = share
            self.on_progress(self._finished + sum(self._shares))

        job, checkpoint = jobs[index], self._checkpoint
        file = checkpoint.file_of(job) if checkpoint else None
        result, now = checkpoint.load(file) if checkpoint and file else None, time.time()
        # The first always runs, so there is a model.
        if result is None and (index == 0 or now < job.scope.deadline):
            deadline = now + (job.scope.deadline - now) / turns
            watch = Watch(deadline, threads, self._cancelled, report)
            result = self._cluster.run(jobs, index, watch) if self._cluster else job.run(watch)
            if checkpoint and file:
                checkpoint.save(file, result)
        report(1)
        return result
