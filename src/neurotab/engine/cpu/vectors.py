"""A Numba type for one vector register, with operators, so that kernels are plain Python.

A scalar that meets a vector takes the vector's precision, so `1 + x` stays float32.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
)

from neurotab.engine.pipeline import register
from neurotab.network import primitives

Pointer: TypeAlias = Any
Function = TypeVar("Function", bound=Callable[..., Any])

FEATURES: str = (
    binding.get_host_cpu_features().flatten()
    if config.CPU_FEATURES is None
    else config.CPU_FEATURES
)
REGISTER_BYTES = 64 if "+avx512f" in FEATURES else 32 if "+avx" in FEATURES else 16
REGISTERS = 16 if "+sse2" in FEATURES and REGISTER_BYTES < 64 else 32
SIDE_BY_SIDE = REGISTERS // 8  # registers in a wide vector, which never spans more than a slot

INT32 = ir.IntType(32)


def kernel(function: Function) -> Function:
    """Let compiled code call a function."""
    register(function, inline=False)
    return function


def inlined(function: Function) -> Function:
    """Like `kernel`, for a function that belongs inside its caller's loop."""
    register(function, inline=True)
    return function


def instruction(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's `intrinsic`: `typer` returns a signature and a function that emits LLVM code."""
    return intrinsic(typer)  # type: ignore[no-any-return]


class WidePointer(types.CPointer):  # type: ignore[misc]
    def __init__(self, real: Any) -> None:
        super().__init__(real)
        self.name = f"wide {real}*"


register_model(WidePointer)(models.PointerModel)


class Vector(types.Type):  # type: ignore[misc]
    """What is loaded from a pointer of this type."""

    def __init__(self, pointer: Any) -> None:
        real, count = pointer.dtype, SIDE_BY_SIDE if isinstance(pointer, WidePointer) else 1
        self.real, self.lanes = real, count * REGISTER_BYTES * 8 // real.bitwidth
        self.llvm = self.of(ir.FloatType() if real.bitwidth == 32 else ir.DoubleType())
        self.bits = self.of(ir.IntType(real.bitwidth))
        self.suffix = f"v{self.lanes}f{real.bitwidth}"
        super().__init__(f"{real}x{self.lanes}")

    def of(self, element: Any) -> Any:
        return ir.VectorType(element, self.lanes)


class Mask(types.Type):  # type: ignore[misc]
    """The result of comparing vectors."""

    def __init__(self, vector: Vector) -> None:
        self.vector, self.llvm = vector, vector.of(ir.IntType(1))
        super().__init__(f"mask({vector})")


for _kind in (Vector, Mask):
    register_model(_kind)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm))


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Call a function of LLVM or of the C library."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def splat(builder: Any, scalar: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, lanes)(None), scalar, INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT32, lanes)(None))


def as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector | Mask):
        return value
    return splat(builder, context.cast(builder, value, kind, vector.real), vector.lanes)


def _vector_among(kinds: Any) -> Vector | None:
    for kind in kinds:
        if isinstance(kind, Vector | Mask):
            return kind if isinstance(kind, Vector) else kind.vector
    return None


def lanewise(function: Any, arity: int, emit: Callable[..., Any], compares: bool = False) -> None:
    """Teach `function` to take vectors. `emit(builder, vector, *values)` gives its LLVM code."""

    def result(*kinds: Any) -> Any:
        vector = _vector_among(kinds)
        return Mask(vector) if vector and compares else vector

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _vector_among(signature.args)
        assert vector is not None
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, vector, *(as_vector(context, builder, *p, vector) for p in pairs))

    typers = (lambda x: result(x), lambda x, y: result(x, y), lambda x, y, z: result(x, y, z))
    type_callable(function)(lambda _: typers[arity - 1])
    scalar = types.Number
    patterns = (
        [(Vector,)],
        [(Vector, Vector), (Vector, scalar), (scalar, Vector)],
        [(Mask, types.Any, types.Any)],
    )
    for pattern in patterns[arity - 1]:
        lower_builtin(function, *pattern)(lower)


# "contract" allows fused multiply-adds and nothing else, so NaN checks stay.
for _operators, _name in (
    ((operator.add, operator.iadd), "fadd"),
    ((operator.sub, operator.isub), "fsub"),
    ((operator.mul, operator.imul), "fmul"),
    ((operator.truediv,), "fdiv"),
):
    for _operator in _operators:
        lanewise(_operator, 2, lambda b, _, x, y, n=_name: getattr(b, n)(x, y, flags=["contract"]))
for _operator, _name in ((operator.lt, "<"), (operator.gt, ">"), (operator.eq, "==")):
    lanewise(_operator, 2, lambda b, _, x, y, n=_name: b.fcmp_ordered(n, x, y), compares=True)
lanewise(operator.neg, 1, lambda b, _, x: b.fneg(x))
lanewise(primitives.maximum, 2, lambda b, _, x, y: b.select(b.fcmp_ordered("<", x, y), y, x))
lanewise(primitives.minimum, 2, lambda b, _, x, y: b.select(b.fcmp_ordered(">", x, y), y, x))
lanewise(primitives.where, 3, lambda b, _, mask, x, y: b.select(mask, x, y))
lanewise(primitives.sqrt, 1, lambda b, v, x: call(b, f"llvm.sqrt.{v.suffix}", v.llvm, x))


@instruction
def wide(_: Any, pointer: Any) -> Any:
    """The same address, with vectors of several registers. Their instructions alternate, so a long
    formula does not wait for its own results, and a scalar is fetched once for them all.
    """
    return WidePointer(pointer.dtype)(pointer), lambda c, b, s, a: a[0]


@instruction
def lanes(_: Any, pointer: Any) -> Any:
    """How many of the values that `pointer` points to fill a register."""
    return types.intp(pointer), lambda c, *_: c.get_constant(types.intp, Vector(pointer).lanes)


@instruction
def spread(_: Any, pointer: Any, value: Any) -> Any:
    """`value` in every lane, at the precision of `pointer`."""
    vector = Vector(pointer)
    return vector(pointer, value), lambda c, b, s, a: as_vector(c, b, a[1], s.args[1], vector)


@instruction
def lane_numbers(_: Any, pointer: Any) -> Any:
    vector = Vector(pointer)
    return vector(pointer), lambda *_: vector.llvm([float(i) for i in range(vector.lanes)])


@instruction
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, folded in halves."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, count = args[0], vector.lanes
        while count := count // 2:
            low, high = (
                builder.shuffle_vector(value, value, ir.VectorType(INT32, count)([*indices]))
                for indices in (range(count), range(count, 2 * count))
            )
            value = builder.fadd(low, high)
        return builder.extract_element(value, INT32(0))

    return vector.real(vector), generate


def _offset_type(pointer: Any, count: Any) -> Any:
    return pointer if isinstance(pointer, types.CPointer) else None


def _offset(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    count = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(args[0], [count], inbounds=True)


type_callable(operator.add)(lambda _: _offset_type)
lower_builtin(operator.add, types.CPointer, types.Integer)(_offset)
