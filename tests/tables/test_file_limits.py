"""A small file cannot ask for gigabytes, and what users bring is within the limits."""

import gzip
import io
import json
import re
import struct
import zipfile

import pytest
import xlsxwriter

from neurotab.errors import NeurotabError
from neurotab.tables import TableFile
from neurotab.tables.io.opening import open_stream
from neurotab.tables.io.readers.sheet_extent import vast_sheets
from neurotab.tables.limits import MAX_LINE, MAX_NESTING


def workbook(far_sheet, far_value="x"):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheets = [book.add_worksheet("Data"), book.add_worksheet("Spare")]
        for row in range(50):
            sheets[0].write_row(row, 0, [row, row % 7] if row else ["a", "b"])
        sheets[1].write("A1", "n")
        sheets[far_sheet].write("IV1048576", far_value, book.add_format({"bold": True}))
    return buffer.getvalue()


def without_dimensions(content):
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(out := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, re.sub(rb"<dimension[^>]*>", b"", old.read(name)))
    return out.getvalue()


def test_a_far_cell_is_refused_only_in_the_sheet_that_is_read(read):
    for content in (workbook(0), without_dimensions(workbook(0))):
        with pytest.raises(NeurotabError, match=r"1,048,576 rows by 256 columns.*stray cells"):
            read(content)
    assert read(workbook(1)).frame.shape == (49, 2)
    assert read(workbook(0, far_value=None)).frame.shape == (49, 2)


def test_the_extent_of_a_binary_workbook():
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        dimension = b"\x94\x01\x10" + struct.pack("<4I", 0, 999_999, 0, 255)
        archive.writestr("xl/worksheets/sheet1.bin", b"\x81\x01\x00" + dimension)
    assert vast_sheets(out.getvalue(), ["Data"]) == {"Data": (1_000_000, 256, 1)}


@pytest.mark.parametrize("memory", [10**6, 10**12])
def test_a_line_past_the_limit(tmp_path, memory):
    (path := tmp_path / "t").write_bytes(gzip.compress(b"a,b\n1," + b"1" * 2 * MAX_LINE, 1))
    with pytest.raises(NeurotabError, match="line of over 32 MiB"):  # noqa: SIM117
        with open_stream(TableFile(path), memory) as stream:
            list(stream)


def test_one_wide_line(read):
    rows = "a,b\n" + "1,2\n" * 50_000
    assert read(rows + "1,2" + "," * 20_000).frame.shape == (50_001, 2)
    with pytest.raises(NeurotabError, match="check row 50,002"):
        read(rows + "1" + ",2" * 20_000)
    with pytest.raises(NeurotabError, match="nearly all empty"):
        read("a" + ",b" * 20_000 + "\n" + "1\n" * 50_000)
    with pytest.raises(NeurotabError, match="100,001 columns"):
        read("1" + ",2" * 100_000)


@pytest.mark.parametrize("inner", ['{"a":%s}', '["]}",%s]'])
def test_deep_json(read, inner):
    opening, closing = inner.split("%s")
    with pytest.raises(NeurotabError, match=f"nested over {MAX_NESTING} deep"):
        read('{"a":' + opening * 5000 + "1" + closing * 5000 + "}")


def test_brackets_in_json_text_are_not_nesting(read):
    assert read(json.dumps({"a": '\\":-[' * 500, "b": 1})).frame.shape == (1, 2)


@pytest.mark.parametrize(
    "content",
    [
        lambda: "".join(f'{{"key{i}": 1}}\n' for i in range(20_000)),
        lambda: json.dumps([{f"key{i}": 1} for i in range(20_000)]),
        lambda: "1 1:0.5 90000:1\n" * 5000,
        lambda: "1 1:0.5 900000000000:1\n",
        lambda: "@relation r\n" + "@attribute a real\n" * 9000 + "@data\n" + "{0 1}\n" * 9000,
    ],
)
def test_a_table_that_is_nearly_all_empty(read, content):
    with pytest.raises(NeurotabError, match="the limit"):
        read(content())
