"""Brings the next strip's rows into the cache while this strip is multiplied.

A tile asks for one line at each step of its inner loop. Asking for many at once only waits for
memory a little earlier.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from neurotab.engine.cpu.vectors import INT32, Pointer, call, inlined, instruction, kernel

LINE = 64  # bytes
MOST_LINES = 4096

# A queue is integers: how many lines were taken, how many there are, and their addresses.
_TAKEN, _COUNT, _LINES = range(3)


def _empty_queue(room: int) -> Callable[[], Pointer]:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        queue = cgutils.alloca_once(builder, ir.IntType(64), _LINES + room)
        cgutils.memset(builder, queue, ir.IntType(64)(8 * _LINES), 0)
        return queue

    return instruction(lambda _: (types.CPointer(types.int64)(), generate))


new_queue, no_queue = _empty_queue(MOST_LINES), _empty_queue(0)  # both on the stack


@instruction
def _address(_: Any, pointer: Any) -> Any:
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
    size, lines = _address(rows + stride) - _address(rows), 0
    for index in range(min(count, MOST_LINES // (size // LINE + 2))):
        start = _address(rows + order[index] * stride)
        for address in range(start - start % LINE, start + size, LINE):
            queue[_LINES + lines] = address
            lines += 1
    queue[_TAKEN], queue[_COUNT] = 0, lines


@inlined
def take(queue: Pointer, most: int) -> tuple[Pointer, int]:
    """The next addresses, and how many they are."""
    first = queue[_TAKEN]
    count = min(most, queue[_COUNT] - first)
    queue[_TAKEN] = first + count
    return queue + (_LINES + first), count
