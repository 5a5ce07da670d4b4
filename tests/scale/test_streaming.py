"""A file in chunks must mean what it means whole."""

import gzip
import io
import json
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from neurotab import read_table
from neurotab.errors import NeurotabError
from neurotab.tables import read_file
from neurotab.tables.io.opening import open_stream
from neurotab.tables.io.table_file import TableFile
from neurotab.tables.notes import Notes

NET = "--model net --set hidden=16 --set epochs=5 --threads 1"
LONG = "--memory 100kB"


def streamed(path, **options):
    notes = Notes()
    with open_stream(TableFile(path, **options), 100_000) as stream:
        stream.settle()
        files = list(stream)
    assert len(files) > 3
    for file in files:
        notes.add(file.notes)
    return pl.concat([file.frame for file in files], how="vertical_relaxed"), notes.lines()


def assert_same(*outputs):
    """To float32's rounding: the engine has another kernel for the last rows of a call."""
    assert_frame_equal(*(pl.read_csv(text.encode()) for text in outputs), rel_tol=1e-5)


def with_line(text, number, line):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[:number], line + "\n", *lines[number:]])


def with_summary(text, label, statistic):
    frame = pl.read_csv(text.encode()).select("shop", "age", "spend")
    return (
        f"{frame.write_csv()}{label},{statistic(frame['age'])},{statistic(frame['spend'])}".encode()
    )


FORMS = {
    "plain": lambda t: t.encode(),
    "gzip": lambda t: gzip.compress(t.encode()),
    "utf-16": lambda t: t.replace("\n", "\r\n").encode("utf-16"),
    "cp1252": lambda t: t.encode("cp1252"),
    "marked": lambda t: t.encode("utf-8-sig"),
    "european": lambda t: t.replace(",", ";").replace(".", ",").encode(),
    "no header": lambda t: t.partition("\n")[2].encode(),
    "title and total": lambda t: f"Sales\n\n{t}Total,,,1,2,\n\nSource: us\n".encode(),
    "comments": lambda t: ("# a note, of sorts\n" * 900 + t).encode(),
    "two header rows": lambda t: (
        "when,where,,who,,\nis,is,shop,age,spend,y\n" + t.partition("\n")[2]
    ).encode(),
    "single quotes": lambda t: t.replace("Oslo", "'Os, lo'").encode(),
    "spaces and tabs": lambda t: (
        t.replace(" ", "_").replace(",", "  ").replace("  s", "\ts").encode()
    ),
    "summed": lambda t: with_summary(t, "Total", pl.Series.sum),
    "averaged": lambda t: with_summary(t, "", pl.Series.mean),
    "a firm called Total": lambda t: with_summary(t, "Total", lambda column: column.sum() // 3),
    "joined": lambda t: (t + "\n" + t).encode(),
    "lines in quotes": lambda t: t.replace("Oslo", '"Os\n""l""\n\no"').encode(),
    "inches": lambda t: t.replace("shop 7", 'shop 7"').replace("Lima", '"Li\nma"').encode(),
    "short line": lambda t: with_line(t, 3000, "2024-01-01,Oslo,shop 1,30").encode(),
    "stray word": lambda t: with_line(t, 3000, "2024-01-01,Oslo,shop 1,old,1,no").encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_pieces_have_the_values_and_the_notes_of_the_whole(table, form):
    Path("odd").write_bytes(FORMS[form](Path("train.csv").read_text("utf-8")))
    whole, (frame, notes) = read_file(TableFile("odd")), streamed("odd")
    tidied = frame.with_columns(pl.col(pl.String).str.replace_all(r"\s+", " "))
    assert_frame_equal(tidied, whole.frame)
    assert sorted(notes) == sorted(whole.notes)


def test_a_total_is_checked_against_all_the_pieces(table):
    for form, extra in {"summed": 0, "averaged": 0, "a firm called Total": 1}.items():
        Path("odd").write_bytes(FORMS[form](Path("train.csv").read_text("utf-8")))
        assert streamed("odd")[0].height == table.height + extra


def test_a_late_fault_is_named_by_its_row_in_the_file(table):
    text = Path("train.csv").read_text("utf-8")
    for line, message in {
        "2024-01-01,Oslo,shop 1,30,1,no,more": "row 3,001 has 7 fields",
        '2024-01-01,"Oslo,shop 1,30,1,no': "row 3,001 has a quotation mark",
    }.items():
        Path("bad.csv").write_text(with_line(text, 3000, line), "utf-8")
        with pytest.raises(NeurotabError, match=message):
            streamed("bad.csv")


def test_a_late_change_of_encoding_is_an_error(table):
    Path("bad.csv").write_bytes(b"a,b\n" + b"1,x\n" * 300_000 + b"2,\xe9\n")
    with (
        pytest.raises(NeurotabError, match="--encoding"),
        open_stream(TableFile("bad.csv"), 2 * 10**6) as s,
    ):
        list(s)


def test_a_date_order_that_shows_late_is_never_read_wrongly(table, neurotab):
    days = [f"0{n % 9 + 1}/0{n % 7 + 1}/2024" for n in range(3999)] + ["25/01/2024"]
    table.with_columns(day=pl.Series(days)).write_csv("dmy.csv")
    assert_frame_equal(streamed("dmy.csv")[0], read_file(TableFile("dmy.csv")).frame)
    table.with_columns(pl.col("day").dt.strftime("%m/%d/%Y")).write_csv("mdy.csv")
    neurotab(f"fit mdy.csv -t churn {NET} -o m.ntab")
    assert "--date-order" in neurotab(f"predict m.ntab dmy.csv {LONG} -o p.csv", status=2).err
    assert not Path("p.csv").exists()
    assert "--date-order" in neurotab("predict m.ntab dmy.csv", status=2).err
    whole = neurotab("predict m.ntab dmy.csv --date-order dmy").out
    assert_same(neurotab(f"predict m.ntab dmy.csv {LONG} --date-order dmy").out, whole)


def test_a_folder_of_parquet_files_is_one_table(table):
    table.write_parquet("parts", partition_by="city")
    for file in Path("parts").rglob("*.parquet"):
        pl.read_parquet(file, hive_partitioning=False).drop("city").write_parquet(file)
    Path("parts/_SUCCESS").touch()
    for frame in (read_table("parts"), streamed("parts")[0]):
        assert_frame_equal(frame, table, check_row_order=False, check_column_order=False)
    table.drop("age").write_parquet("parts/z.parquet")
    with pytest.raises(NeurotabError, match="only one has the column 'age'"):
        read_table("parts")
    table.write_csv("parts/z.parquet")
    with pytest.raises(NeurotabError, match=r"'z\.parquet' is not one"):
        read_table("parts")


@pytest.mark.parametrize("target", ["churn", "city", "spend", "spend -t age"])
def test_predict_and_evaluate_say_the_same_in_pieces(table, neurotab, monkeypatch, target):
    neurotab(f"fit train.csv -t {target} {NET} -o m.ntab")
    row = pl.int_range(pl.len())
    shop = pl.when(row % 100 == 0).then(pl.lit("new")).otherwise("shop")
    new = table.with_columns(shop=shop, weight=(row > 999) * row).sort("churn")
    new.write_csv("new.csv")
    new.write_parquet("new.parquet")
    whole = neurotab("predict m.ntab new.csv --keep day")
    assert "40 rows with a category unseen" in whole.err
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("new.csv").read_bytes())))
    for file in ("new.csv", "new.parquet", "-"):
        chunks = neurotab(f"predict m.ntab {file} --keep day {LONG}")
        assert chunks.err == whole.err
        assert_same(chunks.out, whole.out)

    def scores(options):
        found = json.loads(
            neurotab(f"evaluate m.ntab new.csv --json --weight weight {options}").out
        )
        return pl.json_normalize(found).row(0, named=True)

    assert scores(LONG) == pytest.approx(scores(""), rel=1e-4, abs=1e-9)
