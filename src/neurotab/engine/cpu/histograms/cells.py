"""A histogram's cell holds Σ slope in its high 32 bits and Σ curvature in its low ones.

One integer addition then sums both, and a child's histogram is exactly its parent's less its
sibling's.
"""

from typing import Any

from llvmlite import ir
from numba import types

from neurotab.engine.cpu.memory import load_some
from neurotab.engine.cpu.vectors import INT32, Pointer, inlined, instruction, lanes
from neurotab.network.primitives import Value


@instruction
def _words(_: Any, cells: Any) -> Any:
    pointer = ir.FloatType().as_pointer()
    return types.CPointer(types.float32)(cells), lambda c, b, s, a: b.bitcast(a[0], pointer)


def _every_other(first: int) -> Any:
    """Of the 32-bit integers in two vectors, as real numbers."""

    def typer(_: Any, low: Any, high: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            chosen = builder.shuffle_vector(*args, low.of(INT32)([*range(first, 2 * low.lanes, 2)]))
            return builder.sitofp(builder.bitcast(chosen, low.bits), low.llvm)

        return low(low, high), generate

    return instruction(typer)


_low_halves, _high_halves = _every_other(0), _every_other(1)


@inlined
def unpacked(cells: Pointer, count: int) -> tuple[Value, Value]:
    """The slopes and curvatures of a vector's worth of cells, of which at most `count` are read."""
    words = _words(cells)
    first = load_some(words, 0, 2 * count)
    second = load_some(words, lanes(words), 2 * count - lanes(words))
    return _high_halves(first, second), _low_halves(first, second)
