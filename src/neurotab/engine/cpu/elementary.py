"""exp, log, cos, sin and random numbers on vectors, inline: a call to libm would go lane by lane.

Importing this module also lets compiled code call the formulas in `neurotab.network`.
"""

import inspect
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types

from neurotab.engine.cpu.vectors import INT32, Vector, inlined, instruction, lanewise, splat
from neurotab.network import activations, losses, primitives, updates

LN2_HIGH, LN2_LOW = 0.693359375, -2.1219444005469058e-4  # n·LN2_HIGH is exact


def _real(vector: Vector, value: float) -> Any:
    return vector.llvm([float(value)] * vector.lanes)


def _bits(vector: Vector, value: int) -> Any:
    return vector.bits([int(value)] * vector.lanes)


def _multiply_add(builder: Any, x: Any, y: Any, z: Any) -> Any:
    return builder.fadd(builder.fmul(x, y, flags=["contract"]), z, flags=["contract"])


def _polynomial(builder: Any, vector: Vector, x: Any, coefficients: Sequence[float]) -> Any:
    result = _real(vector, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        result = _multiply_add(builder, result, x, _real(vector, coefficient))
    return result


def _format(vector: Vector) -> tuple[int, int]:
    """The bits of the mantissa and the bias of the exponent."""
    return (23, 127) if vector.real.bitwidth == 32 else (52, 1023)


def _exp(builder: Any, vector: Vector, x: Any) -> Any:
    """e^x = 2^n e^r, where x = n ln 2 + r. Callers keep x below overflow."""
    mantissa, bias = _format(vector)
    floor = _real(vector, -60 if mantissa == 23 else -600)  # leaves room above the denormals
    x = builder.select(builder.fcmp_ordered("<", x, floor), floor, x)
    rounder = _real(vector, 1.5 * 2**mantissa + bias)  # adding it leaves n + bias in the low bits
    shifted = _multiply_add(builder, x, _real(vector, 1 / math.log(2)), rounder)
    n = builder.fsub(shifted, rounder)
    r = _multiply_add(builder, n, _real(vector, -LN2_HIGH), x)
    r = _multiply_add(builder, n, _real(vector, -LN2_LOW), r)
    power = builder.shl(builder.bitcast(shifted, vector.bits), _bits(vector, mantissa))
    series = [1 / math.factorial(k) for k in range(7 if mantissa == 23 else 14)]
    return builder.fmul(
        builder.bitcast(power, vector.llvm), _polynomial(builder, vector, r, series)
    )


def _log(builder: Any, vector: Vector, x: Any) -> Any:
    """log x = n ln 2 + 2 atanh((m − 1)/(m + 1)), where x = 2^n m > 0 and m lies in [√½, √2)."""
    mantissa, _ = _format(vector)
    bits, shift = builder.bitcast(x, vector.bits), _bits(vector, mantissa)
    lowest = builder.bitcast(_real(vector, math.sqrt(0.5)), vector.bits)
    n = builder.ashr(builder.sub(bits, lowest), shift)
    m = builder.bitcast(builder.sub(bits, builder.shl(n, shift)), vector.llvm)
    s = builder.fdiv(builder.fsub(m, _real(vector, 1)), builder.fadd(m, _real(vector, 1)))
    series = [2 / (2 * k + 1) for k in range(5 if mantissa == 23 else 11)]
    rest = builder.fmul(s, _polynomial(builder, vector, builder.fmul(s, s), series))
    rest = builder.fadd(rest, builder.fsub(x, x))  # NaN in, NaN out
    return _multiply_add(builder, builder.sitofp(n, vector.llvm), _real(vector, math.log(2)), rest)


def _turns(builder: Any, vector: Vector, x: Any, sine: bool) -> Any:
    """A polynomial in r², where r in [−½, ½] is x less the nearest integer."""
    mantissa, _ = _format(vector)
    rounder = _real(vector, 1.5 * 2**mantissa)
    r = builder.fsub(x, builder.fsub(builder.fadd(x, rounder), rounder))
    powers = range(sine, 32, 2)
    series = [(-1) ** (k // 2) * math.tau**k / math.factorial(k) for k in powers]
    if mantissa == 23:  # Chebyshev economisation: the same accuracy from fewer terms
        chebyshev = np.polynomial.Polynomial(series).convert([0, 0.25], np.polynomial.Chebyshev)
        series = [*chebyshev.truncate(7 - sine).convert(kind=np.polynomial.Polynomial).coef]
    value = _polynomial(builder, vector, builder.fmul(r, r), series)
    # Where x has no fraction left, r can be 1, for which the polynomial is wrong but finite.
    return builder.fmul(r, value) if sine else value


lanewise(primitives.exp, 1, _exp)
lanewise(primitives.log, 1, _log)
lanewise(primitives.cos_turns, 1, lambda b, v, x: _turns(b, v, x, sine=False))
lanewise(primitives.sin_turns, 1, lambda b, v, x: _turns(b, v, x, sine=True))


@instruction
def uniform(_: Any, pointer: Any, counter: Any) -> Any:
    """Numbers in [0, 1) that depend on nothing but `counter` plus the lane's number."""
    vector = Vector(pointer)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def each(value: int) -> Any:
            return vector.of(INT32)([value] * vector.lanes)

        x = splat(builder, builder.trunc(args[1], INT32), vector.lanes)
        x = builder.add(x, vector.of(INT32)([*range(vector.lanes)]))
        for multiplier in (0x7FEB352D, 0x846CA68B):
            x = builder.mul(builder.xor(x, builder.lshr(x, each(15))), each(multiplier))
        top = builder.sitofp(builder.lshr(x, each(8)), vector.llvm)
        return builder.fmul(top, _real(vector, 2.0**-24))

    return vector(pointer, types.intp), generate


for _module in (activations, losses, updates):
    for _, _formula in inspect.getmembers(_module, inspect.isfunction):
        if _formula.__module__ == _module.__name__ and _formula is not losses.require_targets:
            inlined(_formula)
