"""Has a second process compile the smaller entry points while the first compiles `train`.

Numba compiles one function at a time in a process. The code comes back through the cache, whose
locks keep the two from doing the same work, and whatever the second leaves undone the first does.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

from neurotab.engine.cpu.compiler import entry_point, is_compiled
from neurotab.engine.cpu.histograms.crosses import judge
from neurotab.engine.cpu.histograms.trees import booster
from neurotab.engine.threads import thread_count


def compile_others(dtype: str, trees: bool) -> None:
    entry_point("predict", np.dtype(dtype))
    if trees:
        booster()
        judge()


@contextmanager
def others_meanwhile(dtype: str, trees: bool) -> Iterator[None]:
    # In a frozen program or an application server, the executable is something else.
    python = Path(sys.executable or "").name.lower().startswith("python")
    with ExitStack() as stack:
        if python and not is_compiled("train", np.dtype(dtype)) and thread_count(-1) > 1:
            script = f"import {__name__} as module; module.compile_others({dtype!r}, {trees})"
            with suppress(OSError):
                process = subprocess.Popen(
                    [sys.executable, "-P", "-c", script],
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
                stack.enter_context(process)
                stack.callback(process.kill)
        yield
