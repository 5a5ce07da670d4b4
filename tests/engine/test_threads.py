"""How many threads there are, and that none outlives its call."""

import itertools
import os
import struct
import sys
import threading
import time
from types import SimpleNamespace

import pytest

from neurotab.engine import cores, threads
from neurotab.engine.threads import run_together, thread_count
from neurotab.training import blas


def test_results_keep_their_order_and_the_jobs_overlap():
    meeting = threading.Barrier(3, timeout=60)
    jobs = [lambda n=n: (meeting.wait(), n)[1] for n in range(9)]
    assert run_together(jobs, 3) == list(range(9))


def test_an_error_cancels_the_other_jobs():
    cancelled, started = threading.Event(), []
    jobs = [lambda: cancelled.wait(60), lambda: 1 / 0, lambda: started.append(True)]
    with pytest.raises(ZeroDivisionError):
        run_together(jobs, 2, cancelled.set)
    assert cancelled.is_set() and not started


def test_wherever_ctrl_c_lands_no_job_goes_on():
    """It is raised at each line in turn of `run_together`, and as `Thread.start` waits."""
    ran_late, interrupted = [], 0

    for countdown in itertools.count():
        lines, over = itertools.count(), threading.Event()

        def job(over=over):
            time.sleep(0.002)
            ran_late.append(over.is_set())

        def interrupt(frame, event, _, lines=lines, countdown=countdown):
            if frame.f_code.co_name not in ("lead", "work", "wait", "start"):
                return None
            ours = frame.f_code.co_filename == threads.__file__
            starting = event == "call" and frame.f_back.f_code.co_name == "start"
            if (ours or starting) and next(lines) == countdown:
                raise KeyboardInterrupt
            return interrupt

        before = sys.gettrace()
        sys.settrace(interrupt)
        try:
            run_together([job] * 4, 3)
            break
        except KeyboardInterrupt:
            interrupted += 1
        finally:
            sys.settrace(before)
            over.set()
    time.sleep(0.05)
    assert interrupted > 10 and not any(ran_late)


@pytest.mark.parametrize(
    ("siblings", "capacities", "atoms", "allowed", "expected"),
    [
        (["0,2", "1,3", "0,2", "1,3"], None, None, range(4), 2),
        (["0,2", "1,3", "0,2", "1,3"], None, None, [0, 2], 1),
        (["0-1", "0-1", "2-3", "2-3", "4", "5", "6"], None, "4-5,6", range(7), 2),
        (["0-1", "0-1", "2-3", "2-3", "4", "5", "6"], None, "4-6", [4, 5, 6], 3),
        (["0", "1", "2", "3", "4"], [414, 414, 980, 980, 1024], None, range(5), 3),
        ([], None, None, range(6), 6),
    ],
    ids=["two threads a core", "one core allowed", "Intel hybrid", "its slow cores", "Arm", "none"],
)
def test_cores_on_linux(siblings, capacities, atoms, allowed, expected, tmp_path):
    files = {f"system/cpu/cpu{n}/topology/thread_siblings_list": s for n, s in enumerate(siblings)}
    files |= {f"system/cpu/cpu{n}/cpu_capacity": c for n, c in enumerate(capacities or ())}
    for name, content in (files | ({"cpu_atom/cpus": atoms} if atoms else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert cores.linux_cores(tmp_path, allowed) == expected


def test_cores_on_windows():
    """Two fast cores of two threads each, and four slow ones."""
    described = [(0, 1), (0, 1), (2, 1), (2, 1), (4, 0), (5, 0), (6, 0), (7, 0)]
    records = b"".join(
        # Size, Type, Id, Group, the thread, core, cache, node and class, then flags and a tag.
        struct.pack("<IIIHBBBBBBIQ", 32, 0, 256 + thread, 0, thread, core, 0, 0, kind, 0, 0, 0)
        for thread, (core, kind) in enumerate(described)
    )
    assert cores.windows_cores(records) == 2


@pytest.mark.parametrize(("printed", "expected"), [("4\n10\n", 4), ("6\n", 6), ("", 0)])
def test_cores_on_macos(printed, expected, monkeypatch):
    monkeypatch.setattr("subprocess.run", lambda *_, **__: SimpleNamespace(stdout=printed))
    assert cores.macos_cores() == expected


def test_all_cores_are_the_performance_cores_within_the_users_limit(monkeypatch):
    assert 1 <= cores.performance_cores() <= os.cpu_count()
    monkeypatch.setattr(threads, "performance_cores", lambda: 6)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [thread_count(n_jobs) for n_jobs in (-1, -2, 12)] == [6, 5, 12]
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert thread_count(-1) == 3


def test_apples_blas_is_held_to_one_thread_and_released(monkeypatch):
    modes = [0]
    library = SimpleNamespace(BLASGetThreading=lambda: modes[-1], BLASSetThreading=modes.append)
    monkeypatch.setattr(blas, "_accelerate", lambda: library)
    with blas.single_threaded_blas():
        assert modes == [0, 1]
    assert modes == [0, 1, 0]
