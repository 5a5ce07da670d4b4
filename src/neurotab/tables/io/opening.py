"""Opening a table file: whole, or as chunks if it is too long to hold."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from neurotab.files import FilePath
from neurotab.messages import quoted
from neurotab.tables.io.grid import Earlier, Grid
from neurotab.tables.io.readers import sources
from neurotab.tables.io.readers.parquet import ParquetFiles, is_parquet
from neurotab.tables.io.readers.text_chunks import text_grids
from neurotab.tables.io.stream import Sources, TableStream
from neurotab.tables.io.table_file import TableFile

CHUNK_BYTES = 1 << 23  # of text; a Parquet chunk has as many cells
# Peak memory while a file is read whole and fitted on, for each byte of text or Parquet cell.
_TEXT_COST, _CELL_COST = 12, 24


@contextmanager
def open_stream(request: TableFile, memory: int) -> Iterator[TableStream]:
    """A file is read whole if that takes no more than `memory` bytes, or if its format must be."""
    size = max(1, min(CHUNK_BYTES, memory // _CELL_COST))
    with ExitStack() as stack:
        with request.naming_the_file(), sources.refusing_damage():
            source = _readable_again(request.path, memory // _TEXT_COST, stack)
            chunks: Sources | None = None
            if request.sheet is None and _is_parquet(source):
                files = ParquetFiles(source)
                long = files.cells * _CELL_COST > memory
                chunks = partial(_parquet_chunks, files, request, size if long else None)
            else:
                if request.sheet is None and isinstance(source, Path):
                    chunks = _text_source(source, request, memory, size)
                long = chunks is not None
        whole: Sources = lambda notes: iter([request.open(source, notes)])  # noqa: E731
        yield TableStream(request, chunks or whole, long)


def _readable_again(path: FilePath, most: int, stack: ExitStack) -> Path | bytes:
    """What comes through a pipe is kept: in memory, or past `most` bytes in a temporary file."""
    is_input = os.fspath(path) == "-"
    if not is_input and (Path(path).is_file() or Path(path).is_dir()):
        return Path(path)
    pipe = sys.stdin.buffer if is_input else stack.enter_context(Path(path).open("rb"))  # noqa: SIM115
    most = min(most, 4 * CHUNK_BYTES)
    if len(head := pipe.read(most + 1)) <= most:
        return head
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="neurotab")), "table")
    with copy.open("wb") as file:
        file.write(head)
        shutil.copyfileobj(pipe, file)
    return copy


def _is_parquet(source: Path | bytes) -> bool:
    if isinstance(source, bytes) or source.is_dir():
        return not isinstance(source, bytes) or is_parquet(source)
    with source.open("rb") as file:
        return is_parquet(file.read(64))


def _parquet_chunks(
    files: ParquetFiles, request: TableFile, size: int | None, notes: list[str]
) -> Iterator[pl.DataFrame]:
    """For a fit, an index that pandas saved is named as an unnamed one is, to be no input."""
    index = {} if request.like is not None else {n: i for i, n in enumerate(files.index)}
    names = {n: f"__index_level_{i}__" for n, i in index.items() if n != f"__index_level_{i}__"}
    notes += [f"Read pandas' index {quoted(old)} as {quoted(new)}." for old, new in names.items()]
    for frame in files.chunks(size) if size else [pl.concat(files.chunks(sys.maxsize))]:
        yield frame.rename(names, strict=False) if names else frame


def _text_source(path: Path, request: TableFile, memory: int, size: int) -> Sources | None:
    """None unless the file is long, and is delimited text."""
    if not sources.is_longer(path, memory // _TEXT_COST):
        return None
    with sources.open_bytes(path) as file:
        head = file.read(sources.HEAD_BYTES)
    found: list[str] = []
    encoding = sources.delimited_encoding(head, request.encoding, request.separator, found)
    if encoding is None:
        return None

    def grids(notes: list[str]) -> Iterator[Grid]:
        notes += found
        with sources.open_bytes(path) as file:
            yield from text_grids(file, encoding, request.separator, size, earlier)

    earlier = Earlier(lambda: (grid for grid in grids([]) if not grid.place.last))
    return grids
