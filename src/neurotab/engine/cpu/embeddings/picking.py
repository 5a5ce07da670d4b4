"""Reads a small table in every lane at once, which AVX-512 does without touching memory."""

from typing import Any

from numba import types

from neurotab.engine.cpu.memory import load
from neurotab.engine.cpu.vectors import INT32, REGISTER_BYTES, Pointer, call, inlined, instruction
from neurotab.network.primitives import Value

PICKED = 32  # entries in two registers


def _usable(real: Any) -> bool:
    return REGISTER_BYTES == 64 and real == types.float32


@instruction
def can_pick(_: Any, pointer: Any) -> Any:
    usable = _usable(pointer.dtype)
    return types.boolean(pointer), lambda c, *_: c.get_constant(types.boolean, usable)


@instruction
def _permuted(_: Any, low: Any, high: Any, places: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not _usable(low.real):  # a stand-in, in code that `can_pick` cuts off
            return args[0]
        index = builder.fptosi(args[2], low.of(INT32))
        return call(builder, "llvm.x86.avx512.vpermi2var.ps.512", low.llvm, args[0], index, args[1])

    return low(low, high, places), generate


@inlined
def pick(table: Pointer, places: Value) -> Value:
    """table[int(place) % PICKED] in each lane. That many entries must be readable."""
    return _permuted(load(table, 0), load(table, PICKED // 2), places)
