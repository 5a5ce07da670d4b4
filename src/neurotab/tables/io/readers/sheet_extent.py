"""How far a workbook's sheets reach. One is loaded as a full rectangle, whatever it holds."""

import io
import re
import struct
from collections.abc import Iterator
from xml.etree import ElementTree
from zipfile import ZipFile

import polars as pl

from neurotab.tables.limits import extent_fits

Extent = tuple[int, int, int]  # rows, columns and filled cells

_CELL = r"""<(?:\w+:)?c\s(?:[^>]*\s)?r=["'][A-Za-z]+[0-9]+["'](?:[^>]*[^/>])?>\s*<[^/]"""
_PLACE = r"""\sr=["']([A-Za-z]+)([0-9]+)"""
_ROW = re.compile(rb"""row r=["'](\d+)""")
_SHAPE = bytes.maketrans(b"'BCDEFGHIJKLMNOPQRSTUVWXYZ", b'"' + 25 * b"A")
_DIMENSION = re.compile(r'dimension ref="[A-Z]+[0-9]+:([A-Z]+)([0-9]+)"')
_LONG = 100_000  # compressed bytes
_BINARY_DIMENSION = re.compile(rb"\x94\x01\x10(.{16})", re.DOTALL)


def vast_sheets(data: bytes, names: list[str]) -> dict[str, Extent]:
    """Those of the named sheets that are past the limit."""
    if not data.startswith(b"PK"):  # the older format has room for only 17 million cells
        return {}
    with ZipFile(io.BytesIO(data)) as archive:
        parts = {part.lower(): part for part in archive.namelist()}
        if "xl/workbook.xml" not in parts:
            vast = [_binary_extent(archive, p) for p in parts.values() if p.endswith(".bin")]
            return {name: e for e in vast if not extent_fits(*e) for name in names}
        book, links = (
            ElementTree.fromstring(archive.read(parts[part]))
            for part in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
        )
        targets = {link.get("Id"): link.get("Target", "").lower() for link in links}
        extents = {}
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            part = "xl/" + targets.get(link, "").removeprefix("/").removeprefix("xl/")
            if (name := sheet.get("name", "")) in names and part in parts:
                extents[name] = _extent(archive, parts[part])
    return {name: extent for name, extent in extents.items() if not extent_fits(*extent)}


def _blocks(archive: ZipFile, part: str) -> Iterator[bytes]:
    """They overlap, so that no tag is missed."""
    with archive.open(part) as file:
        tail = b""
        while block := file.read(1 << 22):
            yield tail + block
            tail = block[-200:]


def _extent(archive: ZipFile, part: str) -> Extent:
    """Its own statement counts formatted blanks too, and some programs write none, or only A1.

    So cells are counted, unless the sheet is long and states an extent within the limit.
    """
    with archive.open(part) as file:
        stated = _DIMENSION.search(file.read(2000).decode("latin-1"))
    if stated and archive.getinfo(part).compress_size > _LONG:
        extent = int(stated[2]), _column_number(stated[1]), archive.getinfo(part).file_size // 100
        if extent_fits(*extent):
            return extent
    rows, columns = 0, 26
    for block in _blocks(archive, part):  # a quick bound, from the last row and the longest name
        last = _ROW.match(block, max(block.rfind(b"row r="), 0))
        rows, shape = max(rows, int(last[1]) if last else 1 << 20), block.translate(_SHAPE)
        if b'r="AA' in shape:
            columns = max(columns, 1 << 14 if b'r="AAA' in shape else 702)
    if extent_fits(rows, columns, 0):
        return rows, columns, 0
    rows = columns = cells = 0
    for block in _blocks(archive, part):
        found = pl.Series([block.decode("latin-1")]).str.extract_all(_CELL)[0]
        places = found.str.extract_groups(_PLACE).struct.unnest()
        cells += len(found)
        rows = max(rows, places[:, 1].cast(pl.Int64).max() or 0)
        columns = max([columns, *map(_column_number, places[:, 0].unique())])
    return rows, columns, cells


def _column_number(letters: str) -> int:
    return sum((ord(x) - 64) * 26**i for i, x in enumerate(reversed(letters.upper())))


def _binary_extent(archive: ZipFile, part: str) -> Extent:
    """As an .xlsb sheet states it. A filled cell takes 14 bytes or more."""
    with archive.open(part) as file:
        found = _BINARY_DIMENSION.search(file.read(256)) if "worksheets" in part else None
    top, bottom, left, right = struct.unpack("<4I", found[1]) if found else (0, 0, 0, 0)
    return bottom - top + 1, right - left + 1, archive.getinfo(part).file_size // 14
