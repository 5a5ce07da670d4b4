"""Vectors to and from memory, through bare pointers: array views cost more than small steps."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from neurotab.engine.cpu.vectors import (
    INT32,
    Pointer,
    Vector,
    as_vector,
    call,
    inlined,
    instruction,
    lanes,
    splat,
)
from neurotab.engine.steps import STRIP
from neurotab.network.primitives import Value

MOST_REGISTERS = 16

Strided = tuple[Pointer, int]  # a matrix, whose [i, j] lies at pointer + i·stride + j


@instruction
def pointer_to(_: Any, array: Any) -> Any:
    signature = types.CPointer(array.dtype)(array)
    return signature, lambda c, b, s, a: c.make_array(array)(c, b, a[0]).data


def _room_for(vectors: int) -> Callable[[Pointer], Pointer]:
    def typer(_: Any, pointer: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            room = cgutils.alloca_once(builder, ir.ArrayType(Vector(pointer).llvm, vectors))
            return builder.bitcast(room, args[0].type)

        return pointer(pointer), generate

    return instruction(typer)


# Both are on the stack. Indexed by constants alone, the first ends up in registers.
registers, strip_of_vectors = _room_for(MOST_REGISTERS), _room_for(STRIP)


@instruction
def indices(_: Any) -> Any:
    """Room on the stack for an index for each row of a strip."""
    room = ir.IntType(64), STRIP
    return types.CPointer(types.int64)(), lambda c, b, s, a: cgutils.alloca_once(b, *room)


@instruction
def on_stack(_: Any, value: Any) -> Any:
    """A pointer to a copy. Passing a large tuple itself, from many places, is slow to compile."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once_value(
            builder, context.get_value_as_data(builder, value, args[0])
        )

    return types.CPointer(value)(value), generate


def _address(builder: Any, vector: Vector, args: Any) -> Any:
    return builder.bitcast(builder.gep(args[0], [args[1]], inbounds=True), vector.llvm.as_pointer())


def _first_lanes(builder: Any, vector: Vector, count: Any) -> Any:
    limit = splat(builder, builder.trunc(count, INT32), vector.lanes)
    return builder.icmp_signed("<", vector.of(INT32)([*range(vector.lanes)]), limit)


@instruction
def load(_: Any, pointer: Any, index: Any) -> Any:
    vector = Vector(pointer)
    return vector(pointer, types.intp), lambda c, b, s, a: b.load(_address(b, vector, a), align=4)


@instruction
def store(_: Any, pointer: Any, index: Any, value: Any) -> Any:
    vector = Vector(pointer)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lanes = as_vector(context, builder, args[2], value, vector)
        builder.store(lanes, _address(builder, vector, args), align=4)

    return types.void(pointer, types.intp, value), generate


# LLVM 22 dropped the masked calls' alignment argument, and upgrades this older form as it reads it.
@instruction
def _load_masked(_: Any, pointer: Any, index: Any, count: Any) -> Any:
    vector = Vector(pointer)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, mask = _address(builder, vector, args), _first_lanes(builder, vector, args[2])
        name = f"llvm.masked.load.{vector.suffix}.p0"
        return call(builder, name, vector.llvm, address, INT32(4), mask, vector.llvm(None))

    return vector(pointer, types.intp, types.intp), generate


@instruction
def _store_masked(_: Any, pointer: Any, index: Any, value: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address, mask = _address(builder, value, args), _first_lanes(builder, value, args[3])
        name = f"llvm.masked.store.{value.suffix}.p0"
        call(builder, name, ir.VoidType(), args[2], address, INT32(4), mask)

    return types.void(pointer, types.intp, value, types.intp), generate


@inlined
def load_some(pointer: Pointer, index: int, count: int) -> Value:
    """At most `count` values. Further lanes are zero, and their memory is not touched."""
    return load(pointer, index) if count >= lanes(pointer) else _load_masked(pointer, index, count)


@inlined
def store_some(pointer: Pointer, index: int, value: Value, count: int) -> None:
    if count >= lanes(pointer):
        store(pointer, index, value)
    else:
        _store_masked(pointer, index, value, count)


@inlined
def put(pointer: Pointer, index: int, value: Value, add: int) -> None:
    store(pointer, index, value + load(pointer, index) if add else value)


@instruction
def transpose_registers(_: Any, pointer: Any) -> Any:
    """Transpose a square of vectors, by swapping off-diagonal blocks of halving size."""
    vector = Vector(pointer)
    count = vector.lanes

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        places = [_address(builder, vector, (args[0], INT32(i * count))) for i in range(count)]
        rows = [builder.load(place, align=4) for place in places]
        size = count
        while size := size // 2:
            upper = [count + j - size if j & size else j for j in range(count)]
            lower = [index + size for index in upper]
            for i in range(count):
                if not i & size:
                    pair = rows[i], rows[i + size]
                    rows[i] = builder.shuffle_vector(*pair, vector.of(INT32)(upper))
                    rows[i + size] = builder.shuffle_vector(*pair, vector.of(INT32)(lower))
        for row, place in zip(rows, places, strict=True):
            builder.store(row, place, align=4)

    return types.void(pointer), generate
