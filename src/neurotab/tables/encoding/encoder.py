"""Filling the encoded matrix. Each row depends on that row alone, so tables can come in chunks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from neurotab.tables.encoding.column import Column
from neurotab.tables.encoding.layout import CLIP, Layout
from neurotab.tables.encoding.parts import compute_part
from neurotab.tables.frames.cells import Cells, Floats, Numbers, as_text
from neurotab.tables.frames.table import Table, is_sparse
from neurotab.tables.labels import LabelIndex

_STRIP_CELLS = 1 << 17  # a strip of float64 numbers stays in the second-level cache


class Encoder:
    """The look-up tables that `Encoding.encode` would otherwise work out on every call."""

    def __init__(self, used: Sequence[Column], layout: Layout) -> None:
        self._used, self._layout = used, layout
        place = {column.name: k for k, column in enumerate(used)}
        # Per encoded column, the position in `used` of its source.
        sources = [place[name] for name in layout.sources]
        plain = layout.parts.count("value")
        self._plain = np.array(sources[:plain], dtype=np.intp)
        self._others = list(enumerate(zip(sources, layout.parts, strict=True)))[plain:]
        self._indexes = {
            k: LabelIndex(column.levels, case_matters=column.case_matters)
            for k, column in enumerate(used)
            if column.kind == "category"
        }

    def codes(self, k: int, cells: Cells) -> NDArray[np.int32]:
        """The codes of used column k."""
        text, find = as_text(cells), self._indexes[k].find
        return np.array([find(label) + 1 for label in text.labels], dtype=np.int32).take(text.index)

    def dense(self, table: Table, positions: NDArray[np.intp], dtype: DTypeLike) -> NDArray[Any]:
        """`positions` gives the place in the table of each used column."""
        layout, plain = self._layout, len(self._plain)
        out = np.empty((table.rows, layout.width), dtype=dtype)
        read: dict[int, Numbers] = {}
        places = positions.tolist()

        def values(k: int) -> Numbers:
            if k not in read:
                read[k] = self._used[k].values(table.column(places[k]))
            return read[k]

        # A numeric array gives its number columns a strip at a time; the rest come one by one.
        matrix = table.matrix
        columns = [] if matrix is not None else [values(k) for k in self._plain.tolist()]
        for j, (k, part) in self._others:
            column = self._used[k]
            if part == "code":
                out[:, j] = self.codes(k, table.column(places[k]))
            elif part == "gap":
                out[:, j] = np.isnan(values(k))
            elif part == "boolean":
                out[:, j] = np.where(np.isnan(values(k)), column.usual, values(k))
            else:
                date_part = column.parts[column.parts.index(part)]
                columns.append(compute_part(date_part, values(k), column.low, column.high))

        step = max(256, _STRIP_CELLS // max(layout.numbers, 1))
        for start in range(0, table.rows if layout.numbers else 0, step):
            rows = slice(start, start + step)
            if matrix is None:
                strip = np.array([column[rows] for column in columns], dtype=np.float64).T
            else:
                block = matrix[rows]
                if plain < table.width or is_sparse(block):
                    block = block[:, positions[self._plain]]
                strip = (block.toarray() if is_sparse(block) else block).astype(np.float64)
                if columns:
                    strip = np.column_stack([strip, *(column[rows] for column in columns)])
            out[rows, : layout.numbers] = _scaled(strip, layout.centre, layout.spread)
        return out

    def sparse(self, table: Table, positions: NDArray[np.intp], dtype: DTypeLike) -> Any:
        from scipy.sparse import csr_matrix

        if table.matrix is None:
            return csr_matrix(self.dense(table, positions, dtype))
        out = csr_matrix(table.matrix, dtype=np.float64)[:, positions]  # a copy
        out.sum_duplicates()
        _scaled(out.data, 0.0, self._layout.spread[out.indices])
        return out.astype(dtype, copy=False)


def _scaled(values: Floats, centre: Floats | float, spread: Floats) -> Floats:
    """In place, and in float64 so that large numbers keep their small differences."""
    with np.errstate(over="ignore"):
        values -= centre
        values /= spread
    np.minimum(values, CLIP, out=values)
    np.maximum(values, -CLIP, out=values)
    values[np.isnan(values)] = 0.0
    return values
