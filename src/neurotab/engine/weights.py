"""Where each of a graph's arrays lies in one flat buffer."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from neurotab.engine.steps import ALIGNMENT, STRIP
from neurotab.errors import NeurotabError
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array, Lookup

Key = tuple[str, str]  # node, field

LARGE_TABLE = 1024  # rows, past which a step updates only those that its batch read


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned_zeros(size: int, dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    itemsize = np.dtype(dtype).itemsize
    spare = np.zeros(size + 64 // itemsize, dtype)
    start = -spare.ctypes.data % 64 // itemsize
    return spare[start : start + size]


class WeightLayout:
    def __init__(self, graph: Graph) -> None:
        self.offsets: dict[Key, int] = {}
        self.shapes: dict[Key, tuple[Any, ...]] = {}
        end = 0
        for key, array in graph.arrays().items():
            self.offsets[key], self.shapes[key] = end, array.shape
            end += round_up(array.size, ALIGNMENT)
        # For each large lookup, room in the optimiser's state to list the rows that a batch read.
        self.marks: dict[str, int] = {}
        for name, node in graph.nodes.items():
            if isinstance(node, Lookup) and node.pace and max(node.sizes) > LARGE_TABLE:
                self.marks[name] = end
                end += round_up(len(node.table) + len(node.sizes), ALIGNMENT)
        self.size = end + STRIP  # a vector may be read past the last weight

    def views(self, buffer: Array) -> dict[Key, Array]:
        return {
            key: buffer[start : start + int(np.prod(self.shapes[key]))].reshape(self.shapes[key])
            for key, start in self.offsets.items()
        }

    def checked(self, buffer: Array, dtype: DTypeLike) -> Array:
        if buffer.shape != (self.size,) or buffer.dtype != dtype:
            raise NeurotabError("The weights do not belong to this network.")
        return buffer

    def pack(self, graph: Graph, dtype: DTypeLike) -> Array:
        buffer = aligned_zeros(self.size, dtype)
        for key, array in graph.arrays().items():
            buffer[self.offsets[key] : self.offsets[key] + array.size] = array.ravel()
        return buffer
