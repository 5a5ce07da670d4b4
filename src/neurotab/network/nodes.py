"""The kinds of node. Each computes a net input from its sources, then applies its activation."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from neurotab.errors import NeurotabError

Array: TypeAlias = NDArray[Any]

T = TypeVar("T")

CURVE_OUTPUTS = 4
EXACT_CODES = 2**24  # float32 holds whole numbers up to here


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise NeurotabError(problem)


def _require_shape(name: str, array: Array, shape: tuple[int, ...]) -> None:
    _require(array.shape == shape, f"its {name} has shape {array.shape} where {shape} is needed")


def _are_whole(values: Array, low: int, below: int) -> bool:
    return bool(((low <= values) & (values < below) & (values == np.floor(values))).all())


@dataclass(frozen=True, eq=False)
class Node:
    """`sources` names the nodes read. `pace` multiplies the step size, and 0 freezes the node."""

    sources: tuple[str, ...]
    _: KW_ONLY
    activation: str = "identity"
    pace: float = 1.0

    learned: ClassVar[tuple[str, ...]] = ()

    def arrays(self) -> dict[str, Array]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def width(self, widths: list[int]) -> int:
        """The number of units, given those of the sources. Raises if the sizes disagree."""
        _require(len(widths) == 1, f"it needs one source and has {len(widths)}")
        return self._width(widths[0])

    def _width(self, inputs: int) -> int:
        return inputs


@dataclass(frozen=True, eq=False)
class Input(Node):
    """Columns of the data. A graph's inputs lie side by side in the order they were added."""

    units: int

    def width(self, widths: list[int]) -> int:
        _require(not widths, "an input cannot have sources")
        return self.units


@dataclass(frozen=True, eq=False)
class Dense(Node):
    """x @ weight + bias, with weight of shape (inputs, units).

    If `rising`, training holds the weights at 0 or above, so no unit falls as an input rises.
    """

    weight: Array
    bias: Array | None = None
    _: KW_ONLY
    rising: bool = False

    learned = ("weight", "bias")

    def _width(self, inputs: int) -> int:
        _require(self.weight.ndim == 2, "its weight must have the shape (inputs, units)")
        units = int(self.weight.shape[1])
        _require_shape("weight", self.weight, (inputs, units))
        if self.bias is not None:
            _require_shape("bias", self.bias, (units,))
        return units


@dataclass(frozen=True, eq=False)
class Scale(Node):
    """x * weight + bias, unit by unit."""

    weight: Array
    bias: Array | None = None

    learned = ("weight", "bias")

    def _width(self, inputs: int) -> int:
        for name, array in self.arrays().items():
            _require_shape(name, array, (inputs,))
        return inputs


@dataclass(frozen=True, eq=False)
class Sum(Node):
    """Σ factor·source. The factors are 1 if none are given."""

    factors: tuple[float, ...] = ()

    def width(self, widths: list[int]) -> int:
        _require(len(set(widths)) == 1, f"it sums sources of sizes {widths}, which must be equal")
        _require(len(self.factors) in (0, len(widths)), "it needs one factor for each source")
        _require(bool(np.isfinite(self.factors).all()), "its factors must be finite")
        return widths[0]


@dataclass(frozen=True, eq=False)
class Product(Node):
    """Two sources multiplied, unit by unit."""

    def width(self, widths: list[int]) -> int:
        pair = len(widths) == 2 and widths[0] == widths[1]
        _require(pair, f"it needs two sources of one size, and has the sizes {widths}")
        return widths[0]


@dataclass(frozen=True, eq=False)
class Concat(Node):
    """The sources side by side."""

    def width(self, widths: list[int]) -> int:
        _require(bool(widths), "it has no sources")
        return sum(widths)


@dataclass(frozen=True, eq=False)
class Take(Node):
    """Chosen units of the source."""

    columns: tuple[int, ...]

    def _width(self, inputs: int) -> int:
        inside = all(0 <= column < inputs for column in self.columns)
        _require(inside, f"it takes a unit that its source of size {inputs} does not have")
        return len(self.columns)


@dataclass(frozen=True, eq=False)
class Dropout(Node):
    """In training, zeroes a share of the values and, if `rescale`, enlarges the rest to match.

    On category codes, without `rescale`, it is what trains the slot of unknown levels.
    """

    rate: float
    rescale: bool = True

    def _width(self, inputs: int) -> int:
        _require(0 <= self.rate < 1, f"its rate is {self.rate}, outside [0, 1)")
        return inputs


@dataclass(frozen=True, eq=False)
class OneHot(Node):
    """For each code, `sizes[column]` units that mark the codes first, first + 1, and so on."""

    sizes: tuple[int, ...]
    first: int = 0

    def _width(self, inputs: int) -> int:
        _require(len(self.sizes) == inputs, f"it needs {inputs} sizes, one for each code")
        _require(all(size > 0 for size in self.sizes), "its sizes must be positive")
        return sum(self.sizes)


@dataclass(frozen=True, eq=False)
class Lookup(Node):
    """For each code, a row of `table`, in which each column has its own `sizes[column]` rows.

    A code outside those rows reads the column's row 0, the unknown slot.
    """

    table: Array
    sizes: tuple[int, ...]

    learned = ("table",)

    def _width(self, inputs: int) -> int:
        _require(len(self.sizes) == inputs, f"it needs {inputs} sizes, one for each code")
        _require(all(size > 0 for size in self.sizes), "its sizes must be positive")
        _require(self.table.ndim == 2, "its table must have the shape (levels, outputs)")
        _require_shape("table", self.table, (sum(self.sizes), self.table.shape[1]))
        return inputs * int(self.table.shape[1])


@dataclass(frozen=True, eq=False)
class Curves(Node):
    """Four learned curves of each number, each a weighted sum of that number's basis functions.

    `basis` is (numbers, functions, 2) and `mix` is (numbers, functions, 4).
    """

    basis: Array
    mix: Array

    def _width(self, inputs: int) -> int:
        _require(self.basis.ndim == 3, "its basis must have the shape (numbers, functions, 2)")
        _require_shape("basis", self.basis, (inputs, self.basis.shape[1], 2))
        _require_shape("mix", self.mix, (inputs, self.basis.shape[1], CURVE_OUTPUTS))
        return inputs * CURVE_OUTPUTS


@dataclass(frozen=True, eq=False)
class Waves(Curves):
    """A periodic embedding. The basis holds the learned frequency and phase of each `wave`."""

    learned = ("basis", "mix")


@dataclass(frozen=True, eq=False)
class Ramps(Curves):
    """A piecewise-linear embedding. The basis holds the steepness and start of each `ramp`.

    If `rising`, training holds the mix at 0 or above.
    """

    _: KW_ONLY
    rising: bool = False

    learned = ("mix",)


@dataclass(frozen=True, eq=False)
class Cuts(Node):
    """Threshold units, summed into codes: code = Σ step·[x[column] > threshold].

    `units` has a row (column, threshold, step) for each. The first `counts[0]` of them make the
    first code, and so on. Steps of 1, 2, 4... give a tree's leaf, and steps of 1 a number's bin.
    """

    units: Array
    counts: Array

    def _width(self, inputs: int) -> int:
        _require(self.counts.ndim == 1, "its counts must be a flat list")
        _require(
            _are_whole(self.counts, 1, EXACT_CODES), "its counts must be positive whole numbers"
        )
        _require_shape("units", self.units, (int(self.counts.sum(dtype=float)), 3))
        _require(_are_whole(self.units[:, 0], 0, inputs), "it cuts a unit that its source lacks")
        return len(self.counts)


@dataclass(frozen=True, eq=False)
class Levels(Node):
    """For each value, 1 + its position among the rising `keys`, or 0 if it is not one of them."""

    keys: Array

    def _width(self, inputs: int) -> int:
        _require(self.keys.ndim == 1 and self.keys.size > 0, "its keys must be a flat list")
        _require(bool((self.keys[1:] > self.keys[:-1]).all()), "its keys must rise")
        return inputs


@dataclass(frozen=True, eq=False)
class Pooled(Node):
    """The sum over codes of a row of `table`. A code outside its rows reads the first of them.

    Each code has its own `size` rows, as each tree has its leaves. If `size` is 0 they share the
    whole table, as words do, and the sum is divided by the root of how many are not 0.
    """

    table: Array
    size: int = 0

    def _width(self, inputs: int) -> int:
        _require(self.table.ndim == 2 and self.size >= 0, "its table must be (levels, outputs)")
        rows = inputs * self.size or max(len(self.table), 1)
        _require_shape("table", self.table, (rows, self.table.shape[1]))
        return int(self.table.shape[1])


NODE_TYPES = (
    *(Input, Dense, Scale, Sum, Concat, Take, Dropout, OneHot, Lookup, Waves, Ramps),
    *(Cuts, Levels, Pooled, Product),
)


def floored_field(node: Node) -> str | None:
    """The node's array that must never be negative."""
    return node.learned[0] if isinstance(node, Dense | Ramps) and node.rising else None


def rule_for(rules: Mapping[type[Node], T], name: str, node: Node, purpose: str) -> T:
    """Whatever depends on a node's type is a table of rules, so that none is silently missing."""
    if type(node) not in rules:
        raise NeurotabError(f"Node {name!r} is a {type(node).__name__}, which has no {purpose}.")
    return rules[type(node)]
