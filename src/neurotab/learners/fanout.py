"""Runs the jobs that a learner asks for, side by side."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

from neurotab.learners.base import Asks, T
from neurotab.learners.job import Job, Trained
from neurotab.training.watch import Watch


class Fanout:
    """`on_progress` gets the number of networks trained so far, with fractions, from any thread."""

    def __init__(self, threads: int, on_progress: Callable[[float], None] = lambda _: None) -> None:
        self.threads, self.on_progress = threads, on_progress
        self._cancelled = threading.Event()
        self._finished = 0
        self._shares: list[float] = []

    def complete(self, asks: Asks[T]) -> T:
        try:
            jobs = next(asks)
            while True:
                jobs = asks.send(self._run_all(jobs))
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]

    def _run_all(self, jobs: list[Job]) -> list[Trained | None]:
        workers = min(self.threads, len(jobs))
        left = Counter(job.scope.family for job in jobs)
        calls = []
        for index, job in enumerate(jobs):
            turns = math.ceil(left[job.scope.family] / workers)
            left[job.scope.family] -= 1
            calls.append(partial(self._run, job, index, turns, self.threads // workers))
        self._finished, self._shares = self._finished + len(self._shares), [0.0] * len(jobs)
        if workers == 1:
            return [call() for call in calls]
        with ThreadPoolExecutor(workers) as pool:
            try:
                futures = [pool.submit(call) for call in calls]
                for future in futures:
                    while not future.done():  # an endless wait could sleep through Ctrl-C
                        wait([future], timeout=0.1)
                    future.result()
                return [future.result() for future in futures]
            except BaseException:  # Ctrl-C too: the other jobs end at their next report
                self._cancelled.set()
                pool.shutdown(cancel_futures=True)
                raise

    def _run(self, job: Job, index: int, turns: int, threads: int) -> Trained | None:
        """`turns` is how many jobs of this family one worker has yet to do, this one included."""

        def report(share: float) -> None:
            self._shares[index] = share
            self.on_progress(self._finished + sum(self._shares))

        now, result = time.time(), None
        if index == 0 or now < job.scope.deadline:  # the first always runs, so there is a model
            deadline = now + (job.scope.deadline - now) / turns
            result = job.run(Watch(deadline, threads, self._cancelled, report))
        report(1)
        return result
