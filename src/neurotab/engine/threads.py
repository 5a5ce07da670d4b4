"""Runs compiled code, which holds no GIL, on several threads."""

import threading
from collections.abc import Callable, Sequence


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
