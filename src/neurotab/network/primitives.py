"""The few functions, besides operators, that formulas are written from.

Here they are NumPy's. Each executor supplies its own, so one formula runs on arrays, on vector
registers and on a tracer.
"""

from typing import Any, TypeAlias

import numpy as np

# An array, a register of lanes or a tracer: whatever the executor computes with.
Value: TypeAlias = Any


def exp(x: Value) -> Value:
    return np.exp(x)


def log(x: Value) -> Value:
    return np.log(x)


def sqrt(x: Value) -> Value:
    return np.sqrt(x)


def cos_turns(x: Value) -> Value:
    return np.cos(2 * np.pi * x)


def sin_turns(x: Value) -> Value:
    return np.sin(2 * np.pi * x)


def maximum(x: Value, y: Value) -> Value:
    """A NaN in x survives."""
    return np.maximum(x, y)


def minimum(x: Value, y: Value) -> Value:
    """A NaN in x survives."""
    return np.minimum(x, y)


def where(condition: Value, x: Value, y: Value) -> Value:
    return np.where(condition, x, y)
