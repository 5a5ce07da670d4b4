"""Brings the next strip's rows into the cache while this strip is multiplied.

A tile asks for one line at each step of its inner loop. Asking for many at once only waits for
memory a little earlier.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from neurotab.engine.cpu.vectors import INT32, Pointer, call, inlined, instruction, kernel

LINE = 64  # bytes
MOST_LINES = 4096
CACHED = 1 << 18  # a matrix of fewer values stays near enough by itself

# A queue is integers: how many lines were taken, how many there are, and their addresses.
_TAKEN, _COUNT, _LINES = range(3)


@instruction
def new_queue(_: Any) -> Any:
    """An empty one, on the caller's stack."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        queue = cgutils.alloca_once(builder, ir.IntType(64), _LINES + MOST_LINES)
        cgutils.memset(builder, queue, ir.IntType(64)(8 * _LINES), 0)
        return queue

    return types.CPointer(types.int64)(), generate


@instruction
def no_queue(_: Any) -> Any:
    return types.CPointer(types.int64)(), lambda *_: ir.IntType(64).as_pointer()(None)


@instruction
def address_of(_: Any, pointer: Any) -> Any:
    return types.int64(pointer), lambda c, builder, s, a: builder.ptrtoint(a[0], ir.IntType(64))


@instruction
def prefetch(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = builder.inttoptr(args[0], cgutils.voidptr_t)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, INT32(0), INT32(2), INT32(1))

    return types.void(types.int64), generate


@kernel
def enqueue(queue: Pointer, rows: Pointer, stride: int, order: Pointer, count: int) -> None:
    """Replace the queue by the lines of `count` rows, as far as there is room."""
    size, lines = address_of(rows + stride) - address_of(rows), 0
    each = (size + LINE - 2) // LINE + 1  # the most that a row touches: a fixed count is foreseen
    for index in range(min(count, MOST_LINES // each)):
        start = address_of(rows + order[index] * stride)
        for line in range(each):
            queue[_LINES + lines + line] = start + min(line * LINE, size - 1)
        lines += each
    queue[_TAKEN], queue[_COUNT] = 0, lines


@inlined
def take(queue: Pointer, most: int) -> tuple[Pointer, int]:
    """The next addresses, and how many they are."""
    if not address_of(queue):
        return queue, 0
    first = queue[_TAKEN]
    count = min(most, queue[_COUNT] - first)
    queue[_TAKEN] = first + count
    return queue + (_LINES + first), count
