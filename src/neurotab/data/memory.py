"""How much memory a file may take before it is read in chunks."""

import re
from contextlib import suppress
from pathlib import Path

from neurotab.errors import NeurotabError

PREDICTING_BYTES = 1 << 28  # a file that needs more is predicted on in chunks
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def byte_count(size: str) -> int:
    found = re.fullmatch(r"(\d+\.?\d*) ?([kmgt])(i?)b?", str(size).strip().lower())
    if not found or not float(found[1]):
        raise NeurotabError(
            f"--memory (memory=) must be a size such as 500MB or 4GB, not {size!r}."
        )
    return int(float(found[1]) * (1024 if found[3] else 1000) ** ("kmgt".index(found[2]) + 1))


def memory_to_predict(size: str | None) -> int:
    return PREDICTING_BYTES if size is None else min(byte_count(size), PREDICTING_BYTES)


def memory_to_fit(size: str | None) -> int:
    """All there is, and not what is free now, so that one command always gives one model."""
    if size is not None:
        return byte_count(size)
    import psutil

    limits = [psutil.virtual_memory().total]
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # not in a container, or "max"
            limits.append(int(Path(file).read_text()))
    return int(min(limits))
