"""Rows in a memory-mapped file, which is read in long runs. To the engine it is an array."""

import ctypes
import mmap
import os
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np

from neurotab.errors import NeurotabError
from neurotab.files import FilePath
from neurotab.network.nodes import Array
from neurotab.storage.interleaving import STRIDE
from neurotab.storage.store import RowStore, Shuffler, chunk_slices

BLOCK_BYTES = 1 << 24  # of neighbouring rows, which are read together
WINDOW_BLOCKS = 8  # whose rows are mixed with each other
FEWEST_BLOCKS = 64  # in an epoch, so that a short table has small ones
FEWEST_LANES = 8  # in a sample

Run = tuple[int, int]  # the first and the last of some neighbouring rows


class DiskStore(RowStore):
    """The file has no name, so the system removes it with the matrix, however the process ends.

    A table's rows lie interleaved, so that any long run is a fair sample.
    """

    chunk_rows = 500_000
    statistics_rows = 1_000_000

    def __init__(
        self, runs: Iterable[tuple[int, Array]], folder: FilePath | None, least_rows: int = 0
    ) -> None:
        """Each of `runs` is the number of its first row, and the rows."""
        try:
            with tempfile.TemporaryFile(prefix="neurotab", dir=folder) as file:
                for number, (place, run) in enumerate(runs):
                    row_bytes = run.shape[1] * run.itemsize
                    if not number and least_rows and hasattr(os, "posix_fallocate"):
                        os.posix_fallocate(file.fileno(), 0, least_rows * row_bytes)  # unbroken
                    file.seek(place * row_bytes)
                    file.write(np.ascontiguousarray(run).data)
                file.flush()
                os.fsync(file.fileno())  # some file systems tell of a full disk only now
                mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except OSError as error:
            raise NeurotabError(
                f"Cannot keep the encoded rows in {folder or tempfile.gettempdir()}: "
                f"{error.strerror or error}; make room there, or name another folder with "
                "--scratch (scratch=)."
            ) from None
        with suppress(AttributeError, OSError):  # where Linux can, it reads far more cheaply
            mapping.madvise(mmap.MADV_HUGEPAGE)
        self._mapping, self._folder, self._row_bytes = mapping, folder, row_bytes
        super().__init__(np.ndarray((len(mapping) // row_bytes, run.shape[1]), run.dtype, mapping))

    @classmethod
    def of(cls, chunks: Iterable[Array], folder: FilePath | None) -> "DiskStore":
        """The chunks one below the other."""

        def runs(place: int = 0) -> Iterator[tuple[int, Array]]:
            for chunk in chunks:
                yield place, chunk
                place += len(chunk)

        return cls(runs(), folder)

    def nearby(self, rows: Array, least: int) -> Array:
        if not len(rows) or rows[0] > len(self) // STRIDE:
            return rows  # those of a validation table, which is not interleaved
        lanes = max(FEWEST_LANES, -(-least * STRIDE // len(rows)))
        return rows[: len(rows) * lanes // STRIDE]

    def scan(self) -> Iterator[slice]:
        """Each is read while the one before is in use."""
        chunks = chunk_slices(len(self), max(1, BLOCK_BYTES // self._row_bytes))
        runs = [(chunk.start, min(chunk.stop, len(self)) - 1) for chunk in chunks]
        for number, (first, last) in enumerate(runs, 1):
            wait = self.fetch(runs[number : number + 1])
            yield slice(first, last + 1)
            self.release(first, last)
            wait()

    def take(self, rows: Array) -> Iterator[Array]:
        assert (rows[1:] >= rows[:-1]).all()
        for chunk in self.scan() if len(rows) else [slice(0, 0)]:
            first, stop = np.searchsorted(rows, np.array([chunk.start, chunk.stop], rows.dtype))
            if first < stop or not len(rows):
                yield self.matrix[rows[first:stop]]

    def beside(self, chunks: Iterable[Array]) -> Array:
        return DiskStore.of(chunks, self._folder).matrix  # type: ignore[no-any-return]

    def shuffler(self, rows: Array, random: np.random.Generator) -> Shuffler:
        return BlockShuffler(self, rows, random)

    def fetch(self, runs: Sequence[Run]) -> Callable[[], None]:
        """Start bringing these rows into the process. Returns a function that waits for them."""
        if not runs:
            return lambda: None
        pages = np.concatenate([np.arange(*self._bytes(*run), mmap.PAGESIZE) for run in runs])
        content = self.matrix.reshape(-1).view(np.uint8)
        thread = threading.Thread(target=content.take, args=[pages])  # which waits without the GIL
        thread.start()
        return thread.join

    def release(self, first: int = 0, last: int | None = None) -> None:
        """They leave the process, and stay in the system's cache while it has room."""
        start, stop = self._bytes(first, len(self) - 1 if last is None else last)
        if sys.platform == "win32":  # unlocking pages that are not locked does just this
            address = ctypes.c_void_p(self.matrix.ctypes.data + start)
            ctypes.windll.kernel32.VirtualUnlock(address, ctypes.c_size_t(stop - start))
        else:
            self._mapping.madvise(mmap.MADV_DONTNEED, start, stop - start)

    def _bytes(self, first: int, last: int) -> tuple[int, int]:
        start = int(first) * self._row_bytes // mmap.PAGESIZE * mmap.PAGESIZE
        return start, (int(last) + 1) * self._row_bytes


class BlockShuffler(Shuffler):
    """Takes `rows`, which must not fall, a window of a few random blocks at a time."""

    def __init__(self, store: DiskStore, rows: Array, random: np.random.Generator) -> None:
        self._store, self._random, matrix = store, random, store.matrix
        size = max(1, min(BLOCK_BYTES, matrix.nbytes // FEWEST_BLOCKS))
        starts = -(-np.arange(0, matrix.nbytes, size) // matrix.strides[0])
        edges = np.unique(np.r_[np.searchsorted(rows, starts.astype(rows.dtype)), len(rows)])
        self._blocks = [rows[start:stop] for start, stop in pairwise(edges)]
        self._planned: deque[Array] = deque()
        self._in_use: list[list[Array]] = []
        self._coming = self._fetch_next()

    def _fetch_next(self) -> list[Array]:
        if not self._planned:
            order = self._random.permutation(len(self._blocks))
            self._planned.extend(np.array_split(order, -(-len(order) // WINDOW_BLOCKS)))
        window = [self._blocks[number] for number in sorted(self._planned.popleft())]
        self._wait = self._store.fetch([(block[0], block[-1]) for block in window])
        return window

    def next(self) -> Array:
        """The window after this one is read in the meantime."""
        self._wait()
        self._in_use.append(self._coming)
        self._coming = self._fetch_next()
        return self._random.permutation(np.concatenate(self._in_use[-1]))

    def release_earlier(self) -> None:
        while len(self._in_use) > 1:
            for block in self._in_use.pop(0):
                self._store.release(block[0], block[-1])
