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
from contextlib import suppress
from pathlib import Path

import charset_normalizer
import polars as pl

from neurotab.errors import NeurotabError
from neurotab.files import FilePath
from neurotab.tables.file.delimited import split_text
from neurotab.tables.file.grid import Grid, stripped
from neurotab.tables.frames import as_table, with_categories
from neurotab.tables.messages import listed, quoted

_COMPRESSED = {
    b"\x1f\x8b": gzip.decompress,
    b"BZh91AY": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
# One code page per script: those that share a script cannot be told apart by a few names.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp1251", "cp932", "gb18030", "cp949", "big5"]


def open_source(
    path: FilePath,
    notes: list[str],
    *,
    sheet: str | int | None,
    separator: str | None,
    encoding: str | None,
) -> Grid | pl.DataFrame:
    """A grid of text, or a frame if the format has column names of its own."""
    data = _read_bytes(path)
    if data.startswith(_WORKBOOKS):
        return _read_sheet(data, sheet, notes)
    if sheet is not None:
        raise NeurotabError("It is not an Excel workbook, so it has no sheets: leave out --sheet.")
    try:
        if data.startswith(b"PAR1") and b"\x00" in data:
            return _read_parquet(data)
        text = _decode(data, encoding, notes)
        if not text or text.isspace():
            raise NeurotabError("The file is empty.")
        if start := _JSON.match(text):
            return _read_json(text, is_list=bool(start[1]))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise NeurotabError(f"The file is damaged: {quoted(error, 120)}.") from None
    return split_text(text, separator)


def _read_bytes(path: FilePath) -> bytes:
    try:
        data = sys.stdin.buffer.read() if os.fspath(path) == "-" else Path(path).read_bytes()
    except OSError as error:
        raise NeurotabError(f"{error.strerror}.") from None
    for signature, decompress in _COMPRESSED.items():
        if data.startswith(signature):
            try:
                return decompress(data)
            except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError):
                raise NeurotabError("The compressed file is damaged or cut short.") from None
    return data


def _decode(data: bytes, encoding: str | None, notes: list[str]) -> str:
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
    return str(match)


def _read_parquet(data: bytes) -> pl.DataFrame:
    frame = pl.read_parquet(data)
    with suppress(KeyError, TypeError, ValueError):  # only pandas writes this entry
        columns = json.loads(pl.read_parquet_metadata(io.BytesIO(data))["pandas"])["columns"]
        coded = [c["field_name"] for c in columns if c["pandas_type"] == "categorical"]
        return with_categories(frame, coded)
    return frame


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
