"""Filling the encoded matrix, and noting on the way how the rows differ from training."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from neurotab.tables.encoding.column import Column
from neurotab.tables.encoding.findings import Findings
from neurotab.tables.encoding.layout import CLIP, Layout
from neurotab.tables.encoding.parts import compute_part
from neurotab.tables.encoding.words import word_codes, words_of
from neurotab.tables.frames.cells import Cells, Floats, Numbers, as_text
from neurotab.tables.frames.table import Table, is_sparse
from neurotab.tables.labels import LabelIndex
from neurotab.tables.parsing.ambiguity import Batch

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
        self._others = [other for other in self._others if other[1][1] != "word"]
        self._vocabularies = {
            k: {word: code for code, word in enumerate(column.words, 1)}
            for k, column in enumerate(used)
            if column.words
        }
        self._indexes = {
            k: LabelIndex(column.levels, case_matters=column.case_matters)
            for k, column in enumerate(used)
            if column.kind == "category"
        }
        # The usual range of each number: not far out, and not in need of clipping.
        self._sources = np.array(sources[: layout.numbers], dtype=np.intp)
        bounds = [used[k].bounds for k in sources[:plain]]
        bounds += [(-np.inf, np.inf)] * (layout.numbers - plain)
        self._near = low, high = np.array(bounds).reshape(-1, 2).T
        with np.errstate(over="ignore"):
            reach = np.minimum(CLIP / 2 * layout.spread, 1e300)
            self._low = np.maximum(low, layout.centre - reach)
            self._high = np.minimum(high, layout.centre + reach)
        self._gapless = np.array([not used[k].gaps for k in self._sources.tolist()], dtype=bool)
        self._gapless[plain:] = False
        self._dates = [(k, *c.bounds) for k, c in enumerate(used) if c.kind in ("date", "time")]
        self._has_markers = any(column.markers for column in used)

    def _codes(self, k: int, cells: Cells, found: Findings) -> NDArray[np.int32]:
        text, find = self._used[k].unmarked(as_text(cells)), self._indexes[k].find
        if k in self._vocabularies:  # whole texts are expected to be new
            by_label = [find(" ".join(words_of(label))) + 1 for label in text.labels]
            return np.array(by_label, dtype=np.int32).take(text.index)
        by_label = [find(label) + 1 for label in text.labels]
        if 0 in by_label:
            found.add_unknown(k, text, by_label)
        return np.array(by_label, dtype=np.int32).take(text.index)

    def dense(
        self, table: Table, positions: NDArray[np.intp], dtype: DTypeLike, batch: Batch
    ) -> NDArray[Any]:
        """`positions` gives the place in the table of each used column."""
        layout, plain, found = self._layout, len(self._plain), Findings()
        out = np.empty((table.rows, layout.width), dtype=dtype)
        read: dict[int, Numbers] = {}
        places, earlier = positions.tolist(), len(batch.notes)

        def values(k: int) -> Numbers:
            if k not in read:
                read[k] = self._used[k].values(table.column(places[k]), batch)
            return read[k]

        if layout.exposure is not None:
            k = int(self._plain[layout.exposure])
            self._used[k].require_exposures(values(k))
        # A numeric array gives its number columns a strip at a time; the rest come one by one.
        matrix = None if self._has_markers else table.matrix
        columns = [] if matrix is not None else [values(k) for k in self._plain.tolist()]
        for j, (k, part) in self._others:
            column = self._used[k]
            if part == "code":
                out[:, j] = self._codes(k, table.column(places[k]), found)
            elif part == "gap":
                out[:, j] = np.isnan(values(k))
            elif part == "boolean":
                out[:, j] = values(k)
                if gaps := np.count_nonzero(is_gap := np.isnan(values(k))):
                    out[is_gap, j] = column.usual
                    found.add_counts(found.gaps, [k], [gaps])
            else:
                date_part = column.parts[column.parts.index(part)]
                columns.append(compute_part(date_part, values(k), column.low, column.high))
        for k, low, high in self._dates:
            seconds = values(k)
            if table.rows == 1 and low <= seconds[0] <= high:
                continue
            if odd := table.rows - np.count_nonzero((seconds >= low) & (seconds <= high)):
                gaps = np.count_nonzero(np.isnan(seconds))
                found.add_counts(found.gaps, [k], [gaps])
                found.add_counts(found.far, [k], [(odd - gaps) * (self._used[k].kind == "date")])

        first = layout.first_word
        for k, vocabulary in self._vocabularies.items():
            text = self._used[k].unmarked(as_text(table.column(places[k])))
            slots = self._used[k].slots
            codes = word_codes(texts := list(map(words_of, text.labels)), vocabulary, slots)
            if not self._used[k].gaps:
                blank = [not words for words in texts]
                found.add_counts(
                    found.gaps, [k], [text.counts()[blank].sum()] if any(blank) else [0]
                )
            out[:, first : first + slots], first = codes[text.index], first + slots
        step = max(256, _STRIP_CELLS // max(layout.numbers, 1))
        for start in range(0, table.rows if layout.numbers else 0, step):
            rows = slice(start, start + step)
            if matrix is None:
                parts = columns if table.rows <= step else [column[rows] for column in columns]
                strip = np.array(parts, dtype=np.float64).T
            else:
                block = matrix[rows]
                if plain < table.width or is_sparse(block):
                    block = block[:, positions[self._plain]]
                strip = np.asarray(block.toarray() if is_sparse(block) else block, np.float64)
                if columns:
                    strip = np.column_stack([strip, *(column[rows] for column in columns)])
            out[rows, : layout.numbers] = self._scaled(strip, found)
        if found.gaps or found.far or found.unknown:
            batch.notes += found.notes(self._used, batch.notes[earlier:])
        return out

    def _scaled(self, strip: Floats, found: Findings) -> Floats:
        """One comparison spares usual values the clipping, and finds the others."""
        centre, spread = self._layout.centre, self._layout.spread
        usual = strip >= self._low
        usual &= strip <= self._high
        if not (odd := strip.size - np.count_nonzero(usual)):
            scaled = strip - centre
            scaled /= spread
            return scaled
        with np.errstate(over="ignore"):
            scaled = strip - centre
            scaled /= spread
        if odd > strip.size / 16 or strip.size < 4096:
            # Then they are gaps, as a rule, and a mask is quicker than positions.
            scaled[is_gap := np.isnan(strip)] = 0.0
            usual |= is_gap & ~self._gapless
            if np.count_nonzero(usual) == usual.size:
                return scaled
        order: Any = "F" if usual.flags.f_contiguous else "C"
        rows, js = np.unravel_index((~usual).ravel(order).nonzero()[0], strip.shape, order)
        values = strip[rows, js]
        scaled[rows, js] = _scaled(values.copy(), centre[js], spread[js])
        for totals, counted in (
            (found.gaps, np.isnan(values) & self._gapless[js]),
            (found.far, (values < self._near[0, js]) | (values > self._near[1, js])),
        ):
            if np.count_nonzero(counted):
                found.add_counts(totals, self._sources, np.bincount(js[counted]))
        return scaled

    def sparse(self, table: Table, positions: NDArray[np.intp], dtype: DTypeLike) -> Any:
        from scipy.sparse import csr_matrix

        if table.matrix is None:
            return csr_matrix(self.dense(table, positions, dtype, Batch()))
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
