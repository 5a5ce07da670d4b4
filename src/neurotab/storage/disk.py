"""A matrix in a memory-mapped file. To the engine it is an array like any other."""

import mmap
import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from neurotab.engine.matrices import Matrix
from neurotab.errors import NeurotabError
from neurotab.files import FilePath
from neurotab.network.nodes import Array

CHUNK_BYTES = 1 << 24  # of the file, read at a time in a whole pass

Run = tuple[int, int]  # the first and the last of some neighbouring rows


class _Mapping(mmap.mmap):
    folder: FilePath | None


def store(parts: Iterable[Array], folder: FilePath | None) -> Array:
    """The parts one below the other, read-only, in a file in `folder`."""

    def runs() -> Iterator[tuple[int, Array]]:
        place = 0
        for part in parts:
            yield place, part
            place += len(part)

    return store_runs(runs(), folder)


def store_runs(
    runs: Iterable[tuple[int, Array]], folder: FilePath | None, least_rows: int = 0
) -> Array:
    """`store`, for parts that each come with the number of their first row.

    The file has no name, so the system removes it with the array, however the process ends.
    """
    try:
        with tempfile.TemporaryFile(prefix="neurotab", dir=folder) as file:
            for number, (place, part) in enumerate(runs):
                row_bytes = part.shape[1] * part.itemsize
                if not number and least_rows and hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, least_rows * row_bytes)  # in one stretch
                file.seek(place * row_bytes)
                file.write(np.ascontiguousarray(part).data)
            file.flush()
            os.fsync(file.fileno())  # some file systems tell of a full disk only now
            mapping = _Mapping(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise NeurotabError(
            f"Cannot keep the encoded rows in {folder or tempfile.gettempdir()}: "
            f"{error.strerror or error}; make room there, or name another folder with --scratch."
        ) from None
    with suppress(AttributeError, OSError):  # where Linux can, it reads at a fraction of the cost
        mapping.madvise(mmap.MADV_HUGEPAGE)
    mapping.folder = folder
    return np.ndarray((len(mapping) // row_bytes, part.shape[1]), part.dtype, mapping)


def store_beside(matrix: Matrix, parts: Iterable[Array]) -> Array:
    """`store`, in the folder that holds `matrix`."""
    return store(parts, matrix.base.folder)


def on_disk(matrix: Matrix) -> bool:
    """Only for a matrix from `store`: a user's own memory map is treated as memory."""
    return isinstance(getattr(matrix, "base", None), _Mapping)


def fetch(matrix: Matrix, runs: Sequence[Run]) -> Callable[[], None]:
    """Start bringing these rows into the process. Returns a function that waits for them."""
    if not on_disk(matrix) or not runs:
        return lambda: None
    content = matrix.reshape(-1).view(np.uint8)
    ranges = [_bytes_of(matrix, *run) for run in runs]
    pages = np.concatenate([np.arange(span.start, span.stop, mmap.PAGESIZE) for span in ranges])
    thread = threading.Thread(target=content.take, args=[pages])  # which waits without the GIL
    thread.start()
    return thread.join


def release(matrix: Matrix, first: int, last: int) -> None:
    """Take these rows out of the process. They stay in the system's cache while it has room."""
    if on_disk(matrix) and hasattr(mmap, "MADV_DONTNEED"):
        span = _bytes_of(matrix, first, last)
        matrix.base.madvise(mmap.MADV_DONTNEED, span.start, len(span))


def _bytes_of(matrix: Matrix, first: int, last: int) -> range:
    start = int(first) * matrix.strides[0] // mmap.PAGESIZE * mmap.PAGESIZE
    return range(start, (int(last) + 1) * matrix.strides[0])


def spans(matrix: Matrix) -> Iterator[slice]:
    """Consecutive slices for a pass over a dense matrix, each read while the last is in use."""
    count, size = len(matrix), max(1, CHUNK_BYTES // matrix[:1].nbytes)
    runs = [(start, min(start + size, count) - 1) for start in range(0, count, size)]
    for number, (first, last) in enumerate(runs, 1):
        wait = fetch(matrix, runs[number : number + 1])
        yield slice(first, last + 1)
        release(matrix, first, last)
        wait()


def gathered(matrix: Matrix, rows: Array) -> Iterator[Array]:
    """`matrix[rows]` in parts, from one pass. The row numbers must not fall."""
    assert (rows[1:] >= rows[:-1]).all()
    for span in spans(matrix):
        first, stop = np.searchsorted(rows, np.array([span.start, span.stop], rows.dtype))
        if first < stop:
            yield matrix[rows[first:stop]]
