"""A matrix in a memory-mapped file. To the engine it is an array like any other."""

import mmap
import os
import tempfile
from collections.abc import Iterable, Iterator

import numpy as np

from neurotab.engine.data import Matrix
from neurotab.errors import NeurotabError
from neurotab.files import FilePath
from neurotab.network.nodes import Array

CHUNK_BYTES = 1 << 24  # of the file, read at a time in a whole pass
RUNS = 500  # places in the file that a sample is taken from


class _Mapping(mmap.mmap):
    folder: FilePath | None


def store(parts: Iterable[Array], folder: FilePath | None) -> Array:
    """The parts one below the other, read-only, in a file in `folder`.

    The file has no name, so the system removes it with the array, however the process ends.
    """
    try:
        with tempfile.TemporaryFile(prefix="neurotab", dir=folder) as file:
            for part in parts:
                file.write(np.ascontiguousarray(part).data)
            file.flush()
            os.fsync(file.fileno())  # some file systems tell of a full disk only now
            mapping = _Mapping(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise NeurotabError(
            f"Cannot keep the encoded rows in {folder or tempfile.gettempdir()}: "
            f"{error.strerror or error}; make room there, or name another folder with --scratch."
        ) from None
    mapping.folder, width = folder, part.shape[1]
    return np.ndarray((len(mapping) // (width * part.itemsize), width), part.dtype, mapping)


def store_beside(matrix: Matrix, parts: Iterable[Array]) -> Array:
    """`store`, in the folder that holds `matrix`."""
    return store(parts, matrix.base.folder)


def on_disk(matrix: Matrix) -> bool:
    """Only for a matrix from `store`: a user's own memory map is treated as memory."""
    return isinstance(getattr(matrix, "base", None), _Mapping)


def fetch(matrix: Matrix, first: int, last: int) -> None:
    """Start reading these rows, without waiting for them."""
    _advise(matrix, "MADV_WILLNEED", first, last)


def release(matrix: Matrix, first: int, last: int) -> None:
    """Take these rows out of the process. They stay in the system's cache while it has room."""
    _advise(matrix, "MADV_DONTNEED", first, last)


def _advise(matrix: Matrix, advice: str, first: int, last: int) -> None:
    if on_disk(matrix) and hasattr(mmap, advice) and first <= last:  # Windows takes no advice
        start = int(first) * matrix.strides[0] // mmap.PAGESIZE * mmap.PAGESIZE
        length = (int(last) + 1) * matrix.strides[0] - start
        matrix.base.madvise(getattr(mmap, advice), start, length)


def spans(matrix: Matrix) -> Iterator[slice]:
    """Consecutive slices for a pass over a dense matrix, each read while the last is in use."""
    count, size = len(matrix), max(1, CHUNK_BYTES // matrix[:1].nbytes)
    for start in range(0, count, size):
        stop = min(start + size, count)
        fetch(matrix, stop, min(stop + size, count) - 1)
        yield slice(start, stop)
        release(matrix, start, stop - 1)


def thinned(matrix: Matrix, rows: Array, most: int) -> Array:
    """Up to `most` of `rows`, spread evenly. On disk they come in runs, each one short read."""
    stride = len(rows) // most + 1
    if stride == 1 or not on_disk(matrix):
        return rows[::stride]
    run = max(1, most // RUNS)
    starts = np.arange(0, len(rows) - run + 1, stride * run)
    return rows[(starts[:, None] + np.arange(run)).ravel()]  # type: ignore[no-any-return]


def gathered(matrix: Matrix, rows: Array) -> Iterator[Array]:
    """`matrix[rows]` in parts, from one pass. The row numbers must not fall."""
    assert (rows[1:] >= rows[:-1]).all()
    for span in spans(matrix):
        first, stop = np.searchsorted(rows, np.array([span.start, span.stop], rows.dtype))
        if first < stop:
            yield matrix[rows[first:stop]]
