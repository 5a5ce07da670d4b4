"""A stand-in for an array, which records what NumPy code does to it as ONNX operators."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from neurotab.network.nodes import Array

_ARITHMETIC = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "negative": "Neg",
    "maximum": "Max",
    "minimum": "Min",
    "matmul": "MatMul",
    "exp": "Exp",
    "log": "Log",
    "sqrt": "Sqrt",
    "sin": "Sin",
    "cos": "Cos",
    "floor": "Floor",
}
_TESTS = {
    "greater": "Greater",
    "greater_equal": "GreaterOrEqual",
    "less": "Less",
    "equal": "Equal",
    "isnan": "IsNaN",
    "bitwise_and": "And",
    "bitwise_or": "Or",
}
_serials = count()


class Tensor(NDArrayOperatorsMixin):
    """The result of the operator `op` on `sources`, which are tensors or constant arrays.

    Literals that meet it take the type `numeric`: its own or, for a truth value, that of the
    numbers compared. So `1 + x` and `where(x > 0, 1, 0)` stay in the precision of x.
    """

    def __init__(
        self, op: str, sources: Sequence["Tensor | Array"], numeric: DTypeLike, **attributes: Any
    ) -> None:
        self.op, self.sources, self.attributes = op, tuple(sources), attributes
        self.numeric = np.dtype(numeric)
        self.serial = next(_serials)  # always above those of its sources

    def apply(self, op: str, *others: "Tensor | Array", **attributes: Any) -> "Tensor":
        return Tensor(op, (self, *others), self.numeric, **attributes)

    def _operands(self, values: Sequence[Any]) -> list["Tensor | Array"]:
        return [v if isinstance(v, Tensor) else np.asarray(v, self.numeric) for v in values]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *values: Any, **options: Any) -> Any:
        name = ufunc.__name__
        if method != "__call__" or options:
            return NotImplemented
        if name == "floor_divide":
            return np.floor(values[0] / values[1])
        if name == "remainder":  # with the divisor's sign, which ONNX's Mod lacks for floats
            return values[0] - values[0] // values[1] * values[1]
        if name == "cos" and self.numeric == np.float64:  # older runtimes have only Sin for these
            return np.sin(self + np.pi / 2)
        op = _ARITHMETIC.get(name) or _TESTS.get(name)
        return Tensor(op, self._operands(values), self.numeric) if op else NotImplemented

    def __array_function__(self, function: Any, types: Any, values: Any, options: Any) -> Any:
        if function is np.where:
            return Tensor("Where", self._operands(values), self.numeric)
        if function is np.concatenate:
            return Tensor("Concat", self._operands(values[0]), self.numeric, **options)
        if function is np.clip:
            return self.clip(*values[1:])
        return NotImplemented

    def __getitem__(self, key: tuple[Any, ...]) -> "Tensor":
        """Only `x[:, ..., last]`, where the last index is None, a position or a list of them."""
        *leading, last = key
        assert all(index == slice(None) for index in leading)
        if last is None:
            return self.apply("Unsqueeze", np.array([len(leading)], np.int64))
        return self.apply("Gather", np.array(last, np.int64), axis=len(leading))

    def astype(self, dtype: DTypeLike) -> "Tensor":
        return Tensor("Cast", (self,), dtype, to=np.dtype(dtype))

    def clip(self, low: Any, high: Any) -> "Tensor":
        return self.apply("Max", *self._operands([low])).apply("Min", *self._operands([high]))

    def round(self, decimals: int) -> "Tensor":
        return (self * 10.0**decimals).apply("Round") / 10.0**decimals  # type: ignore[no-any-return]

    def max(self, axis: int, keepdims: bool) -> "Tensor":
        return self.apply("ReduceMax", axes=[axis], keepdims=int(keepdims))

    def sum(self, axis: int, keepdims: bool) -> "Tensor":
        return self.apply("ReduceSum", np.array([axis], np.int64), keepdims=int(keepdims))

    def argmax(self, axis: int) -> "Tensor":
        return Tensor("ArgMax", (self,), np.int64, axis=axis, keepdims=0)

    def pick_from(self, table: Array) -> "Tensor":
        """table[self], for whole numbers of any type."""
        return Tensor("Gather", (table, self.astype(np.int64)), table.dtype, axis=0)


def placeholder(name: str, dtype: DTypeLike, *widths: int) -> Tensor:
    """An input of shape (rows, *widths)."""
    return Tensor("Input", (), dtype, name=name, widths=widths)
