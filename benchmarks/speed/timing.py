"""Clocks, and the core's measured limit."""

import time
from collections.abc import Callable

import numba
import numpy as np

from neurotab.engine.cpu.memory import load, pointer_to, registers, store
from neurotab.engine.cpu.vectors import REGISTER_BYTES, lanes, spread, total

CHAINS = 12  # independent sums, more than the multiply-add units can keep in flight


def best_seconds(*calls: Callable[[], object], rounds: int = 3, repeats: int = 1) -> list[float]:
    """Each call's shortest time. They take turns, so that a busy moment does not favour one."""
    best = [np.inf] * len(calls)
    for _ in range(rounds):
        for index, call in enumerate(calls):
            began = time.perf_counter()
            for _ in range(repeats):
                call()
            best[index] = min(best[index], (time.perf_counter() - began) / repeats)
    return best


@numba.njit
def _multiply_adds(values: np.ndarray, count: int) -> float:
    source = pointer_to(values)
    sums, size, factor = registers(source), lanes(source), load(source, 0)
    for chain in range(CHAINS):
        store(sums, chain * size, load(source, chain))
    for _ in range(count):
        for chain in range(CHAINS):
            store(sums, chain * size, load(sums, chain * size) * factor + factor)
    summed = spread(source, 0)
    for chain in range(CHAINS):
        summed += load(sums, chain * size)
    return total(summed)


def peak_flops() -> float:
    """float32 operations a second on one core, from multiply-adds on registers alone."""
    values, count = np.full(64, 0.5, np.float32), 20_000_000
    seconds = best_seconds(lambda: _multiply_adds(values, count), rounds=6)[0]
    return 2 * count * CHAINS * (REGISTER_BYTES // 4) / seconds
