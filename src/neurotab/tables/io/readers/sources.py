"""Opening a file. Its content says what kind it is, so standard input works like any other."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import polars as pl

from neurotab.errors import NeurotabError
from neurotab.files import FilePath
from neurotab.messages import listed, quoted
from neurotab.tables.io.grid import Grid, stripped
from neurotab.tables.io.readers.delimited import split_text
from neurotab.tables.io.readers.parquet import is_parquet, read_parquet

_COMPRESSED: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_STRING_OR_NAN = r'("(?:[^"\\]|\\.)*")|NaN|-?Infinity'
_BLOCK = 1 << 12
_NOT_TEXT = (
    "It is not Parquet, Excel, or text in the expected encoding: if it is text, name its "
    "encoding with --encoding (encoding=)."
)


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
            data = file.read()
        if data.startswith(_WORKBOOKS):
            return _read_sheet(data, sheet, notes)
        if sheet is not None:
            raise NeurotabError(
                "It is not an Excel workbook, so it has no sheets: leave out --sheet."
            )
        if is_parquet(data):
            return read_parquet(data)
        text = _decode(data, encoding or _detect_encoding(data, notes))
        if not text or text.isspace():
            raise NeurotabError("The file is empty.")
        if start := _JSON.match(text):
            return _read_json(text, is_list=bool(start[1]))
    return split_text(text, separator)


@contextmanager
def refusing_damage() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise NeurotabError(f"The file is damaged: {quoted(error, 120)}.") from None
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


def delimited_encoding(head: bytes, encoding: str | None, notes: list[str]) -> str | None:
    """The encoding of a file that starts with these bytes, if it is delimited text."""
    if head.startswith(_WORKBOOKS) or is_parquet(head):
        return None
    encoding = encoding or _detect_encoding(head, notes)
    return None if _JSON.match(_decode(head, encoding, "ignore")) else encoding


def _detect_encoding(data: bytes, notes: list[str]) -> str:
    """Only lines that are not ASCII tell anything. Without any, UTF-8 is likeliest to follow."""
    blocks = range(0, len(data), _BLOCK)
    start = next((i for i in blocks if not data[i : i + _BLOCK].isascii()), 0)
    sample = data[start : start + 64 * _BLOCK]
    if b"\x00" not in sample:  # not UTF-16 or UTF-32
        sample = b"".join(line for line in sample.splitlines(True) if not line.isascii())
    if not sample:
        return "utf-8"
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    encoding = chardet.detect(sample, encoding_era=era, prefer_superset=True)["encoding"]
    if encoding is None:
        raise NeurotabError(_NOT_TEXT)
    if not encoding.lower().startswith("utf") and not sample.isascii():
        notes.append(f"Read the text as {encoding}; if accents look wrong, use --encoding.")
    return encoding


def _decode(data: bytes, encoding: str, errors: str = "strict") -> str:
    try:
        return data.decode(encoding, errors).removeprefix("\ufeff")
    except LookupError:
        raise NeurotabError(f"There is no text encoding called {quoted(encoding)}.") from None
    except UnicodeError:
        raise NeurotabError(_NOT_TEXT) from None


def _read_json(text: str, is_list: bool) -> pl.DataFrame:
    if "NaN" in text or "Infinity" in text:  # which Python writes, though they are not JSON
        text = re.sub(_STRING_OR_NAN, lambda found: found[1] or "null", text)
    read = pl.read_json if is_list else pl.read_ndjson
    return read(io.BytesIO(text.replace("\r", "\n").encode()), infer_schema_length=None)


def _read_sheet(data: bytes, sheet: str | int | None, notes: list[str]) -> Grid:
    import fastexcel

    try:
        book = fastexcel.read_excel(data)
        names = book.sheet_names
        texts = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in (names if sheet is None else [_sheet_name(names, sheet)])
        }
        # The first sheet, unless it is a mere cover or note beside a much larger one.
        sizes = {name: text.height * text.width for name, text in texts.items()}
        name = next(name for name, size in sizes.items() if 20 * size >= max(sizes.values()))
        if not sizes[name]:
            raise NeurotabError("The sheet is empty.")
        numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float")
        pairs = zip(pl.DataFrame(texts[name]), pl.DataFrame(numbers), strict=True)
    except fastexcel.FastExcelError:
        raise NeurotabError(
            "It is not a workbook that can be opened: it is damaged, protected by a password, or "
            "a ZIP archive to unpack first."
        ) from None
    if others := [other for other in texts if other != name]:
        notes.append(f"Read the sheet {quoted(name)}; --sheet can choose {listed(others)}.")
    return Grid(stripped(pl.DataFrame([_cell_text(*pair) for pair in pairs])))


def _sheet_name(names: list[str], sheet: str | int) -> str:
    by_number = {str(number): name for number, name in enumerate(names, start=1)}
    name = (by_number | {name.casefold(): name for name in names}).get(str(sheet).casefold())
    if name is None:
        raise NeurotabError(f"There is no sheet {quoted(sheet)}; it has {listed(names, 12)}.")
    return name


def _cell_text(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """As text a number is rounded to nine decimals, and a time of day gains a date in 1899."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    exact = numbers.cast(pl.String).zip_with(rounded, text)
    return exact.str.replace(r"^1899-12-3[01] ", "").alias(text.name)
