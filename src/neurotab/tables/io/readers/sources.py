"""Opening a file. Its content says what kind it is, so standard input works like any other."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import polars as pl

from neurotab.errors import NeurotabError
from neurotab.files import FilePath
from neurotab.messages import quoted
from neurotab.tables.io.grid import Grid
from neurotab.tables.io.readers.arff import is_arff, read_arff
from neurotab.tables.io.readers.delimited import split_text
from neurotab.tables.io.readers.dialect import find_dialect, sample_lines
from neurotab.tables.io.readers.json_records import is_json, read_json
from neurotab.tables.io.readers.libsvm import is_libsvm, read_libsvm
from neurotab.tables.io.readers.parquet import is_parquet, read_parquet
from neurotab.tables.io.readers.statistical import is_statistical, read_statistical
from neurotab.tables.io.readers.text import decode, detect_encoding, read_lines
from neurotab.tables.io.readers.workbook import is_workbook, read_sheet

HEAD_BYTES = 1 << 20  # enough to tell the format
_COMPRESSED: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def open_source(
    path: FilePath | bytes,
    notes: list[str],
    *,
    sheet: str | int | None,
    separator: str | None,
    encoding: str | None,
) -> Grid | pl.DataFrame:
    """A grid of text, or a frame if the format has column names of its own.

    `path` may be the file's bytes.
    """
    with refusing_damage():
        if not isinstance(path, bytes) and Path(path).is_dir():
            return read_parquet(Path(path))
        with open_bytes(path) as file:
            head = file.read(HEAD_BYTES)
            has_lines = not (_is_binary_table(head) or is_json(head[:999].decode(errors="ignore")))
            data = read_lines(file, head) if has_lines else head + file.read()
        if is_workbook(data):
            return read_sheet(data, sheet, notes)
        if sheet is not None:
            raise NeurotabError(
                "It is not an Excel workbook, so it has no sheets: leave out --sheet."
            )
        if is_parquet(data):
            return read_parquet(data)
        if is_statistical(data):
            return read_statistical(data, encoding)
        text = decode(data, encoding or detect_encoding(data, notes), separator)
        if not text or text.isspace():
            raise NeurotabError("The file is empty.")
        if read := _reader_of_text(text, separator):
            return read(text)
    return split_text(text, find_dialect(sample_lines(text), separator))


def _is_binary_table(head: bytes) -> bool:
    return is_workbook(head) or is_parquet(head) or is_statistical(head)


def _reader_of_text(
    text: str, separator: str | None
) -> Callable[[str], Grid | pl.DataFrame] | None:
    """None for delimited text."""
    if is_json(text):
        return read_json
    if is_arff(text):
        return read_arff
    return read_libsvm if separator is None and is_libsvm(text) else None


def delimited_encoding(
    head: bytes, encoding: str | None, separator: str | None, notes: list[str]
) -> str | None:
    """The encoding of a file that starts with these bytes, if it is delimited text."""
    if _is_binary_table(head):
        return None
    encoding = encoding or detect_encoding(head, notes)
    text = decode(head, encoding, separator, "ignore")
    return None if _reader_of_text(text, separator) else encoding


@contextmanager
def refusing_damage() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = quoted(str(error).partition("\n")[0], 120)
        raise NeurotabError(f"Polars, which reads this format, says: {reason}.") from None
    except OSError as error:
        raise NeurotabError(f"{error.strerror or error}.") from None


@contextmanager
def open_bytes(path: FilePath | bytes) -> Iterator[IO[bytes]]:
    """Decompressed, if it was compressed."""
    if not isinstance(path, bytes) and os.fspath(path) == "-":
        path = sys.stdin.buffer.read()
    elif not isinstance(path, bytes) and not Path(path).is_file():  # a pipe cannot seek
        path = Path(path).read_bytes()
    with io.BytesIO(path) if isinstance(path, bytes) else Path(path).open("rb") as file:
        head = file.read(8)
        file.seek(0)
        unpack = next((f for start, f in _COMPRESSED.items() if head.startswith(start)), None)
        if unpack is None:
            yield file
            return
        try:
            with unpack(file) as unpacked:
                yield unpacked
        except (OSError, EOFError, zlib.error, lzma.LZMAError):
            raise NeurotabError("The compressed file is damaged or cut short.") from None


def is_longer(path: Path, size: int) -> bool:
    """Whether the file, once decompressed, has more than `size` bytes."""
    with open_bytes(path) as file:
        if isinstance(file, io.BufferedReader):
            return path.stat().st_size > size
        file.seek(size)
        return bool(file.read(1))
