"""Pairs of bfloat16 numbers, each pair in the room of one float32.

One instruction multiplies two such pairs in every lane and adds both products to a float32 sum. So
a product of matrices that are paired along its depth runs on the same tiles, and is half as deep.
"""

from typing import Any

from llvmlite import ir
from numba import types

from neurotab.engine.cpu.memory import Strided, load, store
from neurotab.engine.cpu.vectors import (
    FEATURES,
    INT32,
    Vector,
    call,
    inlined,
    instruction,
    lanes,
    spread,
)
from neurotab.network.primitives import Value

# Only AMD has SSE4a. Intel's cores run the instruction no faster than two multiply-adds.
QUICK = "+avx512bf16" in FEATURES and "+sse4a" in FEATURES

# These are the intrinsics' types from before LLVM had bfloat. It upgrades them as it reads them.
_HALVES = ir.VectorType(ir.IntType(16), 32)


def _usable(vector: Vector) -> bool:
    """Otherwise the instructions below are stand-ins, in code that `can_pair` cuts off."""
    return QUICK and vector.real == types.float32


@instruction
def can_pair(_: Any, pointer: Any) -> Any:
    usable = _usable(Vector(pointer))
    return types.boolean(pointer), lambda c, *_: c.get_constant(types.boolean, usable)


def _rounding(order: list[int]) -> Any:
    """Rounds two vectors to the nearest bfloat16, and puts the 32 results in this order."""

    def typer(_: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            if not _usable(first):
                return args[0]
            halves = call(builder, "llvm.x86.avx512bf16.cvtne2ps2bf16.512", _HALVES, *args[::-1])
            halves = builder.shuffle_vector(halves, halves, ir.VectorType(INT32, 32)(order))
            return builder.bitcast(halves, first.llvm)

        return first(first, second), generate

    return instruction(typer)


_joined = _rounding([*range(32)])
_interleaved = _rounding([lane + half for lane in range(16) for half in (0, 16)])


@instruction
def _add_pairs(_: Any, summed: Any, x: Any, y: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not _usable(summed):
            return args[0]
        words = (builder.bitcast(value, summed.bits) for value in args[1:])
        return call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", summed.llvm, args[0], *words)

    return summed(summed, x, y), generate


@inlined
def multiply_add(paired: bool, summed: Value, x: Value, y: Value) -> Value:
    return _add_pairs(summed, x, y) if paired else summed + x * y


# Both of these read and write whole vectors, so the ends of their rows need room.
@inlined
def pair_down(source: Strided, target: Strided, rows: int, columns: int) -> None:
    """target[i, j] = source[2i, j] and source[2i + 1, j], or 0 below the last row."""
    for row in range(0, rows, 2):
        upper, out = source[0] + row * source[1], target[0] + (row >> 1) * target[1]
        for at in range(0, columns, lanes(out)):
            lower = load(upper, source[1] + at) if row + 1 < rows else spread(out, 0)
            store(out, at, _interleaved(load(upper, at), lower))


@inlined
def pair_along(source: Strided, target: Strided, rows: int, columns: int) -> None:
    """target[i, j] = source[i, 2j] and source[i, 2j + 1], or 0 past the last vector."""
    size = lanes(source[0])
    for row in range(rows):
        own, out = source[0] + row * source[1], target[0] + row * target[1]
        for at in range(0, columns, 2 * size):
            second = load(own, at + size) if at + size < columns else spread(own, 0)
            store(out, at >> 1, _joined(load(own, at), second))
