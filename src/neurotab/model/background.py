"""Made-up rows in which each column is spread as in training. Explanations start from their mean.

Each column is shuffled by itself, so none of them is a training row.
"""

import numpy as np

from neurotab.engine.matrices import Matrix, is_sparse
from neurotab.network.nodes import Array
from neurotab.tables import Layout

MOST_ROWS, MOST_VALUES = 256, 100_000
SAMPLE_ROWS, SAMPLE_VALUES = 50_000, 2_000_000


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
    background = np.zeros((size, rows.shape[1]), rows.dtype)
    for places in _groups(layout):
        own = rows[:, places]
        own = np.sort(own, axis=0) if len(places) == 1 else own[np.lexsort(own.T[::-1])]
        values = own[middles]
        if [layout.parts[place] for place in places] == ["value"]:
            offsets = own[:, 0].astype(float) - np.median(values)
            sums = np.interp(ends, np.arange(len(own) + 1), np.r_[0, offsets.cumsum()])
            varied = (
                own[ends[:-1].astype(np.intp), 0] < own[np.ceil(ends[1:]).astype(np.intp) - 1, 0]
            )
            values[varied, 0] = (np.median(values) + np.diff(sums) * size / len(own))[varied]
        background[:, places] = values[random.permuted(slices, axis=1).ravel()]
    return background


def _groups(layout: Layout) -> list[list[int]]:
    """The places that belong together, such as a date's parts. A text's words do not."""
    groups: dict[str | int, list[int]] = {}
    for place, (source, part) in enumerate(zip(layout.sources, layout.parts, strict=True)):
        groups.setdefault(place if part == "word" else source, []).append(place)
    return list(groups.values())
