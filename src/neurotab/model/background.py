"""Made-up rows in which each column is spread as in training. Explanations start from their mean.

Each column is shuffled by itself, so none of them is a training row.
"""

import numpy as np

from neurotab.engine.matrices import Matrix, is_sparse
from neurotab.network.nodes import Array
from neurotab.tables import Layout
from neurotab.tables.encoding.words import FEWEST_ROWS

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
    groups = [
        own for group in layout.groups() if (own := [p for p in group if p < layout.first_word])
    ]
    ordered = np.sort(rows[:, : layout.first_word or 1].T)
    values = ordered[:, middles].T
    plain = [own[0] for own in groups if [layout.parts[place] for place in own] == ["value"]]
    values[:, plain] = _slice_means(ordered[plain], ends).T
    owners = np.zeros(values.shape[1], np.intp)
    for index, places in enumerate(groups):
        owners[places] = index
        if len(places) > 1:
            own = rows[:, places]
            values[:, places] = own[np.lexsort(own.T[::-1])[middles]]
    orders = random.permuted(np.tile(slices, (len(groups) or 1, 1, 1)), axis=2).reshape(-1, size)
    parts, first = [np.take_along_axis(values, orders[owners].T, axis=0)], layout.first_word
    for slots, _ in layout.words:
        parts.append(_texts(rows[:, first : first + slots].astype(np.intp), size, random))
        first += slots
    return np.ascontiguousarray(np.hstack(parts, dtype=rows.dtype)[:, -rows.shape[1] :])


def _texts(codes: Array, count: int, random: np.random.Generator) -> Array:
    """Of real lengths. A word follows another as it did in training, unless that pair was rare."""
    lengths = codes.shape[1] - np.argmax(codes[:, ::-1] > 0, axis=1)
    lengths[~codes.any(axis=1)] = 0
    within, size = np.arange(1, codes.shape[1]) < lengths[:, None], codes.max() + 1
    before, after = np.divmod(np.sort((codes[:, :-1] * size + codes[:, 1:])[within]), size)
    repeats = np.unique(before * size + after, return_counts=True)[1]
    rare = np.flatnonzero((repeats < FEWEST_ROWS).repeat(repeats))
    after[rare] = random.permutation(after[rare])
    chosen = random.integers(len(codes), size=count)
    texts = np.zeros((count, codes.shape[1]), np.intp)
    texts[:, 0] = codes[chosen, 0]
    for slot in range(1, codes.shape[1] if len(after) else 0):
        low, high = (
            np.searchsorted(before, texts[:, slot - 1], side) for side in ("left", "right")
        )
        low, high = np.where(low < high, (low, high), [[0], [len(after)]])  # it only ever came last
        texts[:, slot] = after[random.integers(low, high)] * (slot < lengths[chosen])
    return texts


def _slice_means(ordered: Array, ends: Array) -> Array:
    """Of each row of `ordered`, between `ends`, which may cut a value in two."""
    whole = np.minimum(ends.astype(np.intp), ordered.shape[1] - 1)
    sums = ordered.cumsum(axis=1, dtype=float)[:, whole] + (ends - whole - 1) * ordered[:, whole]
    first, last = ordered[:, whole[:-1]], ordered[:, np.ceil(ends[1:]).astype(np.intp) - 1]
    return (np.diff(sums) / ends[1]).clip(first, last)  # type: ignore[no-any-return]
