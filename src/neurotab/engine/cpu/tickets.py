"""Lets any number of threads share a sequence of phases, each a list of independent jobs.

Jobs are numbered straight through. A thread draws the next number, waits until every job of the
earlier phases is done, and does its own. Nobody waits for a thread that holds no job.
"""

import sys
from typing import Any

from llvmlite import binding, ir
from numba import types

from neurotab.engine.cpu.vectors import INT32, Pointer, call, inlined, instruction

DRAWN, DONE = 0, 16  # on different cache lines
COUNTERS = 32
SPINS = 100  # each with a pause, so a few microseconds in all


@instruction
def advance(_: Any, counters: Any, index: Any) -> Any:
    """Add 1 to a counter, and return what it was."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.gep(args[0], [args[1]])
        return builder.atomic_rmw("add", address, ir.IntType(64)(1), "acq_rel")

    return types.int64(counters, types.intp), generate


@instruction
def _read(_: Any, counters: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(builder.gep(args[0], [args[1]]), "acquire", 8)

    return types.int64(counters, types.intp), generate


@instruction
def _yield_core(_: Any) -> Any:
    name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
    return types.int32(), lambda c, builder, s, a: call(builder, name, INT32)


@instruction
def _pause(_: Any) -> Any:
    """Tells the processor that this is a spin loop, so that it spares the core's other thread."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        if (triple := binding.get_process_triple()).startswith("x86_64"):
            call(builder, "llvm.x86.sse2.pause", ir.VoidType())
        elif triple.startswith(("aarch64", "arm64")):  # most Arm cores skip YIELD, but wait on ISB
            call(builder, "llvm.aarch64.isb", ir.VoidType(), INT32(15))

    return types.void(), generate


@inlined
def wait_for(counters: Pointer, jobs: int) -> None:
    spins = 0
    while _read(counters, DONE) < jobs:
        spins += 1
        if spins > SPINS:  # the thread we wait for may need this core
            _yield_core()
        else:
            _pause()
