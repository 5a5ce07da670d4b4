"""Reads a table of single numbers in every lane at once."""

from typing import Any

from llvmlite import ir
from numba import types

from neurotab.engine.cpu.vectors import INT32, REGISTER_BYTES, Pointer, call, inlined, instruction
from neurotab.network.primitives import Value, maximum, where

# AVX-512 picks among two registers without touching memory, which is quicker for a small table.
LANES, PICKED, MOST_PICKED = 16, 32, 128


@instruction
def _gathered(_: Any, table: Any, places: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        indices, result = builder.fptosi(args[1], places.of(INT32)), places.llvm(None)
        for lane in map(INT32, range(places.lanes)):
            entry = builder.load(builder.gep(args[0], [builder.extract_element(indices, lane)]))
            result = builder.insert_element(result, entry, lane)
        return result

    return places(table, places), generate


def _usable(real: Any) -> bool:
    return REGISTER_BYTES == 64 and real == types.float32


@instruction
def _can_pick(_: Any, pointer: Any) -> Any:
    usable = _usable(pointer.dtype)
    return types.boolean(pointer), lambda c, *_: c.get_constant(types.boolean, usable)


@instruction
def _picked(_: Any, table: Any, places: Any) -> Any:
    """table[place % PICKED]. That many entries must be readable."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def run(first: int, count: int) -> Any:
            return ir.VectorType(INT32, count)([*range(first, first + count)])

        if not _usable(table.dtype):  # a stand-in, in code that `_can_pick` cuts off
            return args[1]
        register = ir.VectorType(ir.FloatType(), LANES)
        start = builder.bitcast(args[0], register.as_pointer())
        low, high = (builder.load(builder.gep(start, [INT32(i)]), align=4) for i in (0, 1))
        indices, parts = builder.fptosi(args[1], places.of(INT32)), []
        for first in range(0, places.lanes, LANES):
            own = builder.shuffle_vector(indices, indices, run(first, LANES))
            parts.append(
                call(builder, "llvm.x86.avx512.vpermi2var.ps.512", register, low, own, high)
            )
        while len(parts) > 1:
            both = run(0, 2 * parts[0].type.count)
            parts = [
                builder.shuffle_vector(*parts[i : i + 2], both) for i in range(0, len(parts), 2)
            ]
        return parts[0]

    return places(table, places), generate


@inlined
def table_rows(codes: Value, size: int) -> Value:
    """A code outside a table reads its first row. The rest have yet to be rounded down."""
    return where(codes < size, maximum(codes, 0), 0)


@inlined
def pick(table: Pointer, codes: Value, size: int) -> Value:
    places = table_rows(codes, size)
    if not _can_pick(table) or size > MOST_PICKED:
        return _gathered(table, places)
    entries = _picked(table, places)
    for first in range(PICKED, size, PICKED):
        entries = where(places < first, entries, _picked(table + first, places))
    return entries
