"""Opening a file. Its content says what kind it is, so standard input works like any other."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import polars as pl

from neurotab.errors import NeurotabError
from neurotab.files import FilePath
from neurotab.messages import listed, quoted
from neurotab.tables.frames.table import as_table
from neurotab.tables.io.grid import Grid, stripped
from neurotab.tables.io.readers.delimited import split_text
from neurotab.tables.io.readers.parquet import SIGNATURE, ParquetFiles, read_parquet

_COMPRESSED: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
# One code page per script: those that share a script cannot be told apart by a few names.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp1251", "cp932", "gb18030", "cp949", "big5"]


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
            return next(ParquetFiles(Path(path)).chunks(sys.maxsize))
        with open_bytes(path) as file:
            data = file.read()
        if data.startswith(_WORKBOOKS):
            return _read_sheet(data, sheet, notes)
        if sheet is not None:
            raise NeurotabError(
                "It is not an Excel workbook, so it has no sheets: leave out --sheet."
            )
        if _is_parquet(data):
            return read_parquet(data)
        text = str(_decode(data, encoding, notes))
        if not text or text.isspace():
            raise NeurotabError("The file is empty.")
        if start := _JSON.match(text):
            return _read_json(text, is_list=bool(start[1]))
    return split_text(text, separator)


def _is_parquet(data: bytes) -> bool:
    return data.startswith(SIGNATURE) and b"\x00" in data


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
    if head.startswith(_WORKBOOKS) or _is_parquet(head):
        return None
    if b"\x00" not in head:  # not UTF-16 or UTF-32, so a line's end splits no character
        head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1] or head
    match = _decode(head, encoding, notes)
    return None if _JSON.match(str(match)) else match.encoding


def _decode(data: bytes, encoding: str | None, notes: list[str]) -> charset_normalizer.CharsetMatch:
    try:
        candidates = [codecs.lookup(encoding).name.removesuffix("-sig")] if encoding else _ENCODINGS
    except LookupError:
        raise NeurotabError(f"There is no text encoding called {quoted(encoding)}.") from None
    matches = charset_normalizer.from_bytes(data, cp_isolation=candidates, threshold=100)
    # Best first, but bytes are never valid UTF-8 by accident, however odd the words look.
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None:
        raise NeurotabError(
            "It is not Parquet, Excel, or text in the expected encoding: if it is text, name its "
            "encoding with --encoding (encoding=)."
        )
    if not encoding and not match.encoding.startswith("utf"):
        notes.append(f"Read the text as {match.encoding}; if accents look wrong, use --encoding.")
    return match


def _read_json(text: str, is_list: bool) -> pl.DataFrame:
    read = pl.read_json if is_list else pl.read_ndjson
    with suppress(pl.exceptions.PolarsError):
        return read(io.BytesIO(text.encode()), infer_schema_length=None)
    # Python's own parser is slower, but takes the NaN that Python writes and can name a bad line.
    records: list[object] = []
    for number, line in enumerate([text] if is_list else re.split(r"\r\n?|\n", text)):
        try:
            records += json.loads(line) if is_list else [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            where = number + error.lineno
            raise NeurotabError(f"The JSON is damaged at line {where:,}: {error.msg}.") from None
    if not all(isinstance(record, dict) for record in records):
        raise NeurotabError("Every JSON record must be an object with a key for each column.")
    frame: pl.DataFrame = as_table(records)
    return frame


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
