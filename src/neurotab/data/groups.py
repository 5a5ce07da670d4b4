"""Rows that must be held out together although the user named no groups: copies, and ids."""

import re
from collections.abc import Iterator

import numpy as np

from neurotab.engine.matrices import Matrix, is_sparse
from neurotab.messages import counted, quoted
from neurotab.network.nodes import Array
from neurotab.storage.store import RowStore, chunk_slices
from neurotab.tables import Layout
from neurotab.tables.notes import Notify

LEAST_SHARE = 0.01  # of the rows that must be repeats, for the score to be affected
BY_CHANCE = 0.1  # rows expected to equal a given one, were the columns independent
MOST_VARIATION = 0.25  # of the target's, that may be left within the groups
FEWEST_IDS = 30
SAMPLE_ROWS = 20_000
HASHED_VALUES = 1 << 18  # at a time

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid|key|customer|client|user|patient|subject|account|member|person)"
    r"([\W_]?(no|nr|nbr|num|number|id))?|id[\W_].*)|.*[a-z](Id|ID)"
)
_ID_LABEL = re.compile(r"\S*\d\S*")


def found_groups(
    store: RowStore,
    layout: Layout,
    truth: Array,
    classes: bool,
    given: Array | None,
    notify: Notify,
) -> Array | None:
    """Codes for the store's first `len(truth)` rows, which join the `given` groups, or None."""
    count, found = len(truth), []
    if (copies := _copies(store, count)) is not None and _hardly_varies(truth, classes, copies):
        found.append(copies)
        repeats = counted(count - int(copies.max()) - 1, "row")
        notify(
            [f"The table repeats {repeats}: copies are held out together, to keep the score fair."]
        )
    for name, ids in _ids(store, layout, count) if given is None else ():
        if _hardly_varies(truth, classes, ids):
            found.append(ids)
            notify(
                [
                    f"The target hardly varies within {quoted(name)}, so its rows are held out "
                    "together, and the score is that for new ones."
                ]
            )
            break
    if not found:
        return given
    joined = found[0]
    for other in [*found[1:], *([] if given is None else [given[:count]])]:
        joined = _joined(joined, other)
    return joined if joined.any() else given


def _renumbered(keys: Array, alone: Array) -> Array:
    """Codes from 0, in the order of the rows. Each row that is `alone` has its own."""
    _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    leaders = np.where(alone, np.arange(len(keys)), firsts[codes])
    return (np.cumsum(leaders == np.arange(len(keys))) - 1)[leaders]  # type: ignore[no-any-return]


def _copies(store: RowStore, count: int) -> Array | None:
    """Equal rows have one code, unless their values are so common that they agree by chance."""
    hashes = np.concatenate([_hashes(store.matrix[chunk]) for chunk in store.scan()])[:count]
    if np.count_nonzero(np.diff(np.sort(hashes)) == 0) < max(1, LEAST_SHARE * count):
        return None
    _, firsts, codes, sizes = np.unique(hashes, True, True, True)
    distinct = store.matrix[store.sample(np.sort(firsts), SAMPLE_ROWS)]
    repeated = np.sort(firsts[sizes > 1])
    chances = np.concatenate([_log_chances(rows, distinct) for rows in store.take(repeated)])
    alone = np.ones(len(firsts), bool)
    alone[codes[repeated]] = chances + np.log(count) > np.log(BY_CHANCE)
    return _renumbered(codes, alone[codes])


def _hashes(rows: Matrix) -> Array:
    random = np.random.default_rng(0)
    if is_sparse(rows):
        return rows @ random.random(rows.shape[1])  # type: ignore[no-any-return]
    words = rows.view(np.uint32)
    factors = 2 * random.integers(2**63, size=words.shape[1], dtype=np.uint64) + 1
    chunks = chunk_slices(len(rows), HASHED_VALUES // words.shape[1] + 1)
    return np.concatenate([words[chunk] @ factors for chunk in chunks])


def _log_chances(rows: Matrix, distinct: Matrix) -> Array:
    """Of each row, if each of its values were drawn from the `distinct` rows' in that column."""

    def logs(values: Array, known: Array) -> Array:
        equal = np.searchsorted(known, values, "right") - np.searchsorted(known, values)
        return np.log(np.maximum(equal, 1) / distinct.shape[0])  # type: ignore[no-any-return]

    if not is_sparse(rows):
        return np.sum([logs(*pair) for pair in zip(rows.T, np.sort(distinct.T), strict=True)], 0)  # type: ignore[no-any-return]
    # Zeros are taken as certain. A complex number holds an entry's column and its value.
    entries, known = (matrix.indices + 1j * matrix.data for matrix in (rows, distinct))
    owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    return np.bincount(owners, logs(entries, np.sort(known)), rows.shape[0])


def _ids(store: RowStore, layout: Layout, count: int) -> Iterator[tuple[str, Array]]:
    """Columns of many values that are named like an id, or whose labels look like serials."""
    levels = dict(enumerate(layout.level_names, layout.numbers + layout.flags))
    for column, (name, part) in enumerate(zip(layout.sources, layout.parts, strict=True)):
        labels = levels.get(column, ())
        serials = len(labels) >= FEWEST_IDS and all(
            map(_ID_LABEL.fullmatch, filter(None, labels[:50]))
        )
        if part in ("value", "code") and (serials or _ID_NAME.fullmatch(name)):
            values = np.concatenate([store.matrix[chunk, column] for chunk in store.scan()])[:count]
            unknown = [0, *([labels.index("") + 1] if "" in labels else [])] if labels else []
            alone = np.isin(values, unknown)
            if column in layout.gap_flags:
                alone = store.matrix[:count, layout.gap_flags[column]] == 1
            ids = _renumbered(values, alone)
            sizes = np.bincount(ids)
            if np.count_nonzero(sizes > 1) >= FEWEST_IDS and sizes.max() < count / 5:
                yield name, ids


def _hardly_varies(truth: Array, classes: bool, groups: Array) -> bool:
    """Whether neighbours in a group differ far less than two rows of the table do."""
    order = np.argsort(groups, kind="stable")
    paired = np.flatnonzero(np.diff(groups[order]) == 0)
    if len(paired) < max(1, LEAST_SHARE * len(groups)):
        return False
    others = np.random.default_rng(0).integers(len(groups), size=len(paired))
    own, neighbours, strangers = truth[order[paired]], truth[order[paired + 1]], truth[others]
    gaps = np.abs([own - neighbours, own - strangers])  # roots, so that outliers do not decide
    within, between = (gaps > 0 if classes else np.sqrt(gaps)).mean(axis=1)
    limit = MOST_VARIATION if classes else MOST_VARIATION**0.75
    return bool((within <= limit * between).all() and between.any())


def _joined(a: Array, b: Array) -> Array:
    """Rows that share a code in either are in one group."""
    from scipy.sparse import coo_array, csgraph  # slow to import

    size = int(a.max() + b.max()) + 2
    links = coo_array((np.ones(len(a), bool), (a, a.max() + 1 + b)), (size, size))
    return csgraph.connected_components(links, directed=False)[1][a]  # type: ignore[no-any-return]
