"""Made-up rows in which each column is spread as in training. Explanations start from their mean.

Each column is shuffled by itself, so none of them is a training row.
"""

import numpy as np

from neurotab.engine.matrices import Matrix, is_sparse
from neurotab.network.nodes import Array
from neurotab.tables import Layout

MOST_ROWS, MOST_VALUES = 256, 100_000
SAMPLE_ROWS, SAMPLE_VALUES = 20_000, 500_000


def block_rows(layout: Layout) -> int:
    """The first this many are spread so by themselves, for work that is done for every column."""
    return 2 * int(np.clip(128 // max(len(set(layout.sources)), 1), 1, 8))


def sample_size(layout: Layout) -> int:
    return int(np.clip(SAMPLE_VALUES // layout.width, 2_000, SAMPLE_ROWS))


def background_of(rows: Matrix, layout: Layout) -> Array:
    """Each column's values are sorted and cut into equal slices, and each slice gives one.

    That is its middle value or, of a plain number, its mean, which keeps the column's own mean.
    """
    if is_sparse(rows):  # a network reads these in proportion, so a mean and a spread say it all
        mean, square = (np.asarray(own.mean(axis=0)).ravel() for own in (rows, rows.power(2)))
        spread = np.sqrt(np.maximum(square - mean**2, 0))
        return np.array([mean - spread, mean + spread], rows.dtype)
    block = block_rows(layout)
    blocks = max(1, min(MOST_ROWS, MOST_VALUES // layout.width) // block)
    size, random = block * blocks, np.random.default_rng(0)
    ends = np.linspace(0, len(rows), size + 1)
    middles = ((ends[:-1] + ends[1:]) / 2).astype(np.intp)
    # Slices by block, (blocks, block), beginning with the block that is nearest to even.
    slices = np.roll(np.arange(size).reshape(block, blocks).T, -(blocks // 2), axis=0)
    groups, ordered = layout.groups(words_apart=True), np.sort(rows.T)
    values = ordered[:, middles].T
    plain = [own[0] for own in groups if [layout.parts[place] for place in own] == ["value"]]
    values[:, plain] = _slice_means(ordered[plain], ends).T
    owners = np.zeros(rows.shape[1], np.intp)
    for index, places in enumerate(groups):
        owners[places] = index
        if len(places) > 1:
            own = rows[:, places]
            values[:, places] = own[np.lexsort(own.T[::-1])[middles]]
    orders = random.permuted(np.tile(slices, (len(groups) or 1, 1, 1)), axis=2).reshape(-1, size)
    return np.ascontiguousarray(np.take_along_axis(values, orders[owners].T, axis=0))


def _slice_means(ordered: Array, ends: Array) -> Array:
    """Of each row of `ordered`, between `ends`, which may cut a value in two."""
    whole = np.minimum(ends.astype(np.intp), ordered.shape[1] - 1)
    sums = ordered.cumsum(axis=1, dtype=float)[:, whole] + (ends - whole - 1) * ordered[:, whole]
    first, last = ordered[:, whole[:-1]], ordered[:, np.ceil(ends[1:]).astype(np.intp) - 1]
    return (np.diff(sums) / ends[1]).clip(first, last)  # type: ignore[no-any-return]
