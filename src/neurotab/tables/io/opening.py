"""Opening a table file: whole, or as chunks if it is too long to hold."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from neurotab.files import FilePath
from neurotab.tables.io.grid import Grid
from neurotab.tables.io.readers import sources
from neurotab.tables.io.readers.parquet import ParquetFiles, is_parquet
from neurotab.tables.io.readers.text_chunks import text_grids
from neurotab.tables.io.stream import Sources, TableStream
from neurotab.tables.io.table_file import TableFile

CHUNK_BYTES = 1 << 23  # of text; a Parquet chunk has as many cells
# Peak memory while a file is read whole and fitted on, for each byte of text or Parquet cell.
_TEXT_COST, _CELL_COST = 12, 24
_DETECTION_BYTES = 1 << 20


@contextmanager
def open_stream(request: TableFile, memory: int) -> Iterator[TableStream]:
    """A file is read whole if that takes no more than `memory` bytes, or is Excel or JSON."""
    size = max(1, min(CHUNK_BYTES, memory // _CELL_COST))
    with ExitStack() as stack:
        with request.naming_the_file(), sources.refusing_damage():
            source = _readable_again(request.path, memory // _TEXT_COST, stack)
            chunks = None if isinstance(source, bytes) else _chunks(source, request, memory, size)
        whole: Sources = lambda notes: iter([request.open(source, notes)])  # noqa: E731
        yield TableStream(request, chunks or whole, chunks is not None)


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


def _chunks(path: Path, request: TableFile, memory: int, size: int) -> Sources | None:
    if request.sheet is not None:
        return None
    head = b""
    if not path.is_dir():
        with path.open("rb") as file:
            head = file.read(64)
    if path.is_dir() or is_parquet(head):
        files = ParquetFiles(path)
        return (lambda _: files.chunks(size)) if files.cells * _CELL_COST > memory else None
    if not sources.is_longer(path, memory // _TEXT_COST):
        return None
    with sources.open_bytes(path) as file:
        head = file.read(_DETECTION_BYTES)
    found: list[str] = []
    encoding = sources.delimited_encoding(head, request.encoding, found)
    if encoding is None:
        return None
    return partial(_text_chunks, path, encoding, found, request.separator, size)


def _text_chunks(
    path: Path, encoding: str, found: list[str], separator: str | None, size: int, notes: list[str]
) -> Iterator[Grid]:
    notes += found
    with sources.open_bytes(path) as file:
        yield from text_grids(file, encoding, separator, size)
