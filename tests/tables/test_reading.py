import datetime as dt
import gzip
import io
import json
from csv import field_size_limit
from types import SimpleNamespace

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from neurotab.errors import NeurotabError, NeurotabWarning
from neurotab.tables import Encoding, TableFile, read_file, read_table


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def csv(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


SAVED_AS = {
    "semicolons": lambda f: csv(f, sep=";", decimal=","),
    "tabs": lambda f: csv(f, sep="\t"),
    "pipes, all quoted": lambda f: csv(f, sep="|", quoting=1),
    "padded": lambda f: csv(f, quoting=1).replace(",", ", "),
    "spaces": lambda f: csv(f, sep=" ", na_rep="NA"),
    "windows": lambda f: csv(f).replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": lambda f: csv(f).replace("\n", "\r"),
    "latin": lambda f: csv(f).encode("cp1252"),
    "utf-16": lambda f: csv(f, sep="\t").encode("utf-16"),
    "gzip": lambda f: gzip.compress(csv(f).encode()),
    "trailing separators": lambda f: csv(f).replace("\n", ",,\n") + ",,,,,,,,\n",
    "titles": lambda f: "Report\nExported,2024-05-01\n\n" + csv(f) + "\nSource: us, 2024\n",
    "total": lambda f: csv(f) + "Total,,,99.5,12,,\n",
    "units": lambda f: csv(f).replace("\n", "\n,,,EUR,-,,\n", 1),
    "two blocks": lambda f: "North\n" + csv(f[:20]) + "\nSouth\n" + csv(f[20:]),
    "parquet": lambda f: saved(f.to_parquet),
    "json lines": lambda f: f.to_json(orient="records", lines=True),
    "json with NaN": lambda f: "\n".join(map(json.dumps, f.to_dict("records"))),
    "json": lambda f: f.to_json(orient="records"),
    "excel": lambda f: saved(lambda file: f.to_excel(file, index=False, startrow=2, startcol=1)),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_every_way_of_saving_gives_the_same_table(customers, read, save):
    encoding = Encoding.fit(customers)
    clean = read(csv(customers)).frame
    assert_array_equal(encoding.encode(clean), encoding.encode(customers))
    assert read(save(customers)).frame.to_dicts() == clean.to_dicts()
    assert read(save(customers), like=encoding).frame.to_dicts() == clean.to_dicts()


def test_every_skipped_row_is_counted(read):
    file = read("Title,,\na,b,c\n1,2,x\n,,\nPart two,,\na,b,c\n3,4,y\n5,6,x\nTotal,12,\n")
    assert file.frame.rows() == [(1, 2, "x"), (3, 4, "y"), (5, 6, "x")]
    assert file.notes == [
        "Skipped 1 row without values (row 4).",
        "Skipped 1 row above the table (row 1: 'Title').",
        "Skipped 1 row repeating the header (row 6: 'a').",
        "Skipped 1 row below the table (row 9: 'Total').",
        "Skipped 1 row of headings or comments (row 5: 'Part two').",
    ]


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("1,a\n2,b\n3,a\n", ["column_0", "column_1"], 3),
        ("x,s,n\nx,y,n\nb,s,w\nb,y,w\n", ["column_0", "column_1", "column_2"], 4),
        ("name,city\nAda,Oslo\nBo,Rome\n", ["name", "city"], 2),
        ("land,2019,2020\nNO,1.5,2\nSE,3,4\n", ["land", "2019", "2020"], 2),
        ("0,1,2\n.5,3,1\n.2,4,0\n", ["0", "1", "2"], 2),
        ("1,2,3\n0,1,1\n3,1,1\n", ["column_0", "column_1", "column_2"], 3),
        ("400nm,V-2\n1,2\n3,4\n", ["400nm", "V-2"], 2),
        (",a, a \n0,1,2\n1,3,4\n", ["column_0", "a", "a_2"], 2),
        ('"a","b"\n"r1",1,2\n"r2",3,4\n', ["column_0", "a", "b"], 2),
        ("Run,7\n\nx,y\n1,2\n3,4\n5,6\n", ["x", "y"], 3),
        ("In,,Out\na,b,c\n1,2,3\n4,5,6\n", ["a", "b", "c"], 2),
        ("name,b,c\nAda,,\nBo,1,2\nCy,3,4\nDi,,\n", ["name", "b", "c"], 4),
        ("a,b\n1,2\nunknown,tbd\n3,4\n5,6\n", ["a", "b"], 4),
        ("grade,x\naverage,1\nbad,2\ngood,2\naverage,3\n", ["grade", "x"], 4),
        ("x\n1,5\n2,25\n", ["x"], 2),
        ("name\nAda Lovelace\nAlan Turing\n", ["name"], 2),
        ('size,n\n5" disk,1\n"two\nlines",2\n', ["size", "n"], 2),
    ],
)
def test_the_header_is_found_and_no_data_row_is_lost(read, content, names, rows):
    frame = read(content).frame
    assert (frame.columns, frame.height) == (names, rows)


def test_a_short_line_is_kept_and_noted(read):
    file = read('a,b,c\n1,2,"x,y,z"\n4,5\n7,8,z\n')
    assert file.frame.row(1) == (4, 5, None)
    assert "fewer than 3 fields" in file.notes[0] and "row 3" in file.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows of data"),
        ("a,b\n1,x\n2,Paris, France\n3,y\n", "[Rr]ow 3 has 3 fields where 2"),
        ('a,b\n1,"x\n2,y\n', "[Rr]ow 2 has a quotation mark"),
        (gzip.compress(b"a,b\n1,2\n", mtime=0)[:-9], "damaged"),
        (b"PAR1\x00 cut short", "damaged"),
        (b"PK\x03\x04 cut short", "not a workbook"),
        ('{"a": 1}\n{"a": ', "damaged"),
    ],
)
def test_a_broken_file_names_the_cause(read, content, message):
    with pytest.raises(NeurotabError, match=f"Cannot read .*table.csv: .*{message}"):
        read(content)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.sampled_from([*',,,;\n\n\n" 12.a#', "Total", "1/2/2024", "é"]), max_size=25))
def test_any_text_gives_a_table_or_a_clear_error(tmp_path_factory, chunks):
    path = tmp_path_factory.getbasetemp() / "random.csv"
    path.write_text("".join(chunks), encoding="utf-8")
    try:
        frame = read_file(TableFile(path)).frame
        read_file(TableFile(path, like=Encoding.fit(frame)))
    except NeurotabError:
        return
    assert frame.height > 0


def test_odd_words_in_utf8_are_not_taken_for_another_encoding(read):
    words = ["Nuë Mâtö-Muçfüsî", "São Paulo", "Zürich"] * 15
    assert read("\n".join(["city", *words])).frame["city"].to_list() == words
    assert read("city\nŁódź\n".encode("cp1250"), encoding="cp1250").frame.item() == "Łódź"


def test_the_encoding_shows_however_late_the_first_accent_comes(read):
    places = ["Crème brûlée", "Hôtel de Genève", "Côte d'Ivoire", "Père Noël à Besançon"]
    text = "place,n\n" + "Oslo,1\n" * 50_000 + "".join(f"{place},2\n" for place in places)
    for encoding in ("utf-8", "cp1252"):
        assert read(text.encode(encoding)).frame["place"][-4:].to_list() == places


def test_a_long_field_is_read_and_the_csv_module_is_left_alone(read):
    before = field_size_limit()
    assert len(read(f'a,b\n1\n2,"{"x" * 300_000}"\n').frame["b"][1]) == 300_000
    assert field_size_limit() == before


def test_excel_keeps_precision_dates_and_codes(read):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        book.add_worksheet("Notes").write_column(0, 0, ["note", "hello"])
        sheet = book.add_worksheet("Data")
        row = (1 / 3, 1e-12, "007", dt.date(2024, 2, 1), dt.time(3, 4), True)
        sheet.write_row(0, 0, "abcdef")
        sheet.write_row(1, 0, row)
    for sheet in ("data", 2):
        assert read(buffer.getvalue(), sheet=sheet).frame.rows() == [row]
    assert "--sheet can choose 'Data'" in read(buffer.getvalue()).notes[0]
    with pytest.raises(NeurotabError, match="no sheet 'Dat'; it has 'Notes', 'Data'"):
        read(buffer.getvalue(), sheet="Dat")


def test_standard_input_and_warnings(monkeypatch):
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=io.BytesIO(b"a,b\n\n1,2\n")))
    with pytest.warns(NeurotabWarning, match="Skipped 1 row"):
        assert read_table("-").rows() == [(1, 2)]


def test_columns_can_be_kept_as_written(read):
    assert read("a,b\n1.50,2\n1.5,3\n", text="a").frame["a"].to_list() == ["1.50", "1.5"]
    assert (
        read(saved(pl.DataFrame({"a": [1, -9]}).write_parquet), missing="-9").frame["a"][1] is None
    )
