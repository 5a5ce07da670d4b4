"""Counts the cores that are worth a thread each.

A second hardware thread shares its core's vector units, and an efficiency core holds up every
batch that it takes part in. So neither is counted.
"""

import ctypes
import os
import struct
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

FULL_CAPACITY = 0.7  # of the fastest core's, on Linux. Cores of one kind differ a little.


@cache
def performance_cores() -> int:
    """Those that this process may use, which in a container is fewer than the machine has."""
    from joblib import cpu_count  # slow to import

    found = 0
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        if sys.platform == "linux":
            found = linux_cores(Path("/sys/devices"), os.sched_getaffinity(0))
        elif sys.platform == "darwin":
            found = macos_cores()
        elif sys.platform == "win32":
            ask, size = ctypes.windll.kernel32.GetSystemCpuSetInformation, ctypes.c_ulong()
            ask(None, 0, ctypes.byref(size), None, 0)
            records = ctypes.create_string_buffer(size.value)
            if ask(records, size, ctypes.byref(size), None, 0):
                found = windows_cores(records.raw)
    allowed = int(cpu_count())
    return min(found, allowed) or allowed


def linux_cores(devices: Path, allowed: Iterable[int]) -> int:
    def read(name: str, default: str) -> str:
        return (devices / name).read_text().strip() if (devices / name).exists() else default

    # Intel lists its efficiency cores, as in "8-15,20". Arm gives each core a capacity.
    spans = [span.split("-") for span in read("cpu_atom/cpus", "").split(",") if span]
    efficient = {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}
    capacities = {}  # by core, which is known by the list of its threads
    for cpu in set(allowed) - efficient or allowed:
        core = read(f"system/cpu/cpu{cpu}/topology/thread_siblings_list", str(cpu))
        capacities[core] = int(read(f"system/cpu/cpu{cpu}/cpu_capacity", "1"))
    least = FULL_CAPACITY * max(capacities.values())
    return sum(capacity >= least for capacity in capacities.values())


def macos_cores() -> int:
    """Level 0 is the fastest, and there are no levels before macOS 12."""
    command = ["/usr/sbin/sysctl", "-n", "hw.perflevel0.physicalcpu", "hw.physicalcpu"]
    counts = subprocess.run(command, capture_output=True, text=True, check=False).stdout.split()
    return int(counts[0]) if counts else 0


def windows_cores(records: bytes) -> int:
    """From a SYSTEM_CPU_SET_INFORMATION for each thread. The highest class is the fastest."""
    classes, start = {}, 0
    while start < len(records):
        size, group, core, efficiency_class = struct.unpack_from("<I8xHxB2xB", records, start)
        classes[group, core], start = efficiency_class, start + size
    return list(classes.values()).count(max(classes.values()))
