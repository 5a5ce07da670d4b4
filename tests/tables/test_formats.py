"""The formats other than delimited text, each against the library that writes it."""

import datetime as dt
import decimal
import gzip
import io
import pickle
import sqlite3
import sys
import zlib

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlsxwriter
from scipy.io import arff, savemat
from sklearn.datasets import dump_svmlight_file

from neurotab.errors import NeurotabError
from neurotab.tables import Encoding, TableFile, read_table
from neurotab.tables.io.opening import open_stream


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


ARFF = """% A comment, with a comma
@RELATION 'the weather'

@attribute 'sky now' {sunny,'heavy rain'}
@ATTRIBUTE heat REAL
@attribute floor {1,2,3}
@data
"""


def test_arff_is_read_as_scipy_reads_it(read):
    text = ARFF + "'heavy rain',?,3\n% between\nsunny,20.5,1\n\nsunny,-4,2\n"
    frame, (oracle, about) = (
        read(gzip.compress(text.encode())).frame,
        arff.loadarff(io.StringIO(text)),
    )
    assert frame.columns == about.names()
    assert frame.dtypes == [pl.Categorical, pl.Float64, pl.Categorical]
    np.testing.assert_array_equal(frame["heat"], oracle["heat"])
    for name in ("sky now", "floor"):
        assert frame[name].to_list() == oracle[name].astype(str).tolist()


@pytest.mark.parametrize(
    "rows",
    [
        "{1 2.5}\n{}\n{0 'heavy rain', 1 ?, 2 3}",
        "sunny\t2.5\t1\nsunny 0 1 % calm\n'heavy rain' ? 3",
        'sunny , 2.5, 1\r\n"sunny",0,1\r\n"heavy rain",?,\'3\'',
    ],
)
def test_arff_rows_may_be_sparse_or_spaced(read, rows):
    expected = [("sunny", 2.5, "1"), ("sunny", 0, "1"), ("heavy rain", None, "3")]
    assert read(ARFF + rows).frame.rows() == expected


@pytest.mark.parametrize("rows", ["sunny,1,1\nsunny,2", "{1 2}\n{7 1}", "{1 2}\n{1 2"])
def test_a_bad_arff_line_is_named(read, rows):
    with pytest.raises(NeurotabError, match="line 9 does not have"):
        read(ARFF + rows)


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_is_read_as_scikit_learn_writes_it(read, zero_based):
    random = np.random.default_rng(0)
    X = random.normal(size=(40, 6)).round(4) * (random.random((40, 6)) < 0.4)
    y, queries = random.choice([-1, 1], 40), np.arange(40) // 8

    def dumped(rows):
        options = {"zero_based": zero_based, "comment": "a note", "query_id": queries[: len(rows)]}
        return saved(lambda file: dump_svmlight_file(rows, y[: len(rows)], file, **options))

    frame = read(dumped(X)).frame
    assert frame.columns[:3] == ["label", "qid", f"feature_{1 - zero_based}"]
    np.testing.assert_array_equal(frame, np.c_[y, queries, X])
    few = np.array([[0, 2.5, 0, 0, 0, 0]])
    later = read(dumped(few), like=Encoding.fit(frame[:, 2:])).frame
    np.testing.assert_array_equal(later[frame.columns[2:]], few)


def test_libsvm_is_told_from_times_and_names_a_bad_line(read):
    assert "label" not in read("1 12:30 13:45\n2 09:15 10:00\n").frame.columns
    with pytest.raises(NeurotabError, match="line 31 is not a label"):
        read("+1 1:0.5 3:2\n" * 30 + "-1 2:x\n")


@pytest.mark.parametrize("form", ["sav", "zsav", "por", "dta", "old dta", "xport"])
def test_files_of_statistics_packages(read, tmp_path, form):
    frame = pd.DataFrame({"DOSE": [1.5, np.nan, 3], "TOWN": ["Oslo", "Lima", "Rome"]})
    options = {"zsav": {"compress": True}, "old dta": {"version": 10}}.get(form, {})
    getattr(pyreadstat, f"write_{form.split()[-1].lstrip('z')}")(frame, tmp_path / "t", **options)
    content = (tmp_path / "t").read_bytes()
    assert read(content).frame.rows() == [(1.5, "Oslo"), (None, "Lima"), (3, "Rome")]
    with pytest.raises(NeurotabError, match="file cannot be read"):
        read(content[:250])


def test_stata_labels_and_dates(read):
    days = pd.to_datetime(["2024-02-01", "1950-12-31"])
    frame = pd.DataFrame({"size": pd.Categorical(["big", "small"]), "day": days})
    content = saved(lambda f: frame.to_stata(f, write_index=False, convert_dates={"day": "td"}))
    assert read(content).frame.rows() == [("big", days[0].date()), ("small", days[1].date())]


def test_a_labelled_code_among_numbers_is_a_gap(read, tmp_path):
    frame = pd.DataFrame({"age": [*range(20, 60), 999]})
    pyreadstat.write_sav(frame, tmp_path / "t", variable_value_labels={"age": {999: "Refused"}})
    assert read((tmp_path / "t").read_bytes()).frame["age"].to_list() == [*range(20, 60), None]


def test_the_missing_extra_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(NeurotabError, match=r"Stata files needs .*neurotab\[stats\]"):
        read(saved(pd.DataFrame({"a": [1]}).to_stata))


def database():
    connection = sqlite3.connect(":memory:")
    connection.executescript("create table t (a, b); insert into t values (1, 'x')")
    return connection.serialize()


BINARY = {
    "floats": lambda: saved(lambda file: np.save(file, np.random.default_rng(0).random((50, 3)))),
    "integers": lambda: saved(lambda file: np.save(file, np.arange(900))),
    "raw": lambda: np.arange(2000, dtype=np.int16).tobytes(),
    "pickle": lambda: pickle.dumps(pd.DataFrame({"a": ["some text"] * 50})),
    "arrow": lambda: saved(pl.DataFrame({"a": ["some text"] * 50}).write_ipc),
    "matlab": lambda: saved(lambda file: savemat(file, {"a": np.eye(4)})),
    "sqlite": database,
    "deflated": lambda: zlib.compress(np.random.default_rng(0).bytes(3000)),
    "zeros": lambda: bytes(500),
}


@pytest.mark.parametrize("content", BINARY.values(), ids=BINARY)
@pytest.mark.parametrize("encoding", [None, "latin-1"])
def test_a_binary_file_is_never_read_as_text(read, content, encoding):
    with pytest.raises(NeurotabError, match="not in a known table format"):
        read(content(), encoding=encoding)


def test_json_that_is_not_records_is_refused(read, customers):
    with pytest.raises(NeurotabError, match="orient='records'"):
        read(customers.to_json())


@pytest.mark.parametrize("name", ["part.{}.parquet", "month={}/data.parquet"])
def test_the_parts_of_a_folder_come_in_the_order_of_their_numbers(tmp_path, name):
    folder = tmp_path / "year=2024" / "t[1]"
    for part in range(12):
        (path := folder / name.format(part)).parent.mkdir(parents=True, exist_ok=True)
        pl.DataFrame({"a": [part + 0.5 if part == 7 else part]}).write_parquet(path)
    frame = read_table(folder)
    assert frame["a"].to_list() == [0, 1, 2, 3, 4, 5, 6, 7.5, 8, 9, 10, 11]
    assert frame.columns == ["a", "month"][: 1 + ("=" in name)]


def test_a_delta_table_is_refused_by_name(tmp_path):
    (tmp_path / "_delta_log").mkdir()
    pl.DataFrame({"a": [1]}).write_parquet(tmp_path / "old.parquet")
    with pytest.raises(NeurotabError, match="Delta table"):
        read_table(tmp_path)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pa.array([dt.datetime(2024, 1, 1)], pa.timestamp("us", "+05:30")), r"offset \+05:30"),
        (pa.array([decimal.Decimal(1)], pa.decimal256(39, 2)), r"(?i)decimal.*39"),
    ],
)
def test_valid_parquet_that_polars_cannot_read_is_not_called_damaged(read, column, message):
    with pytest.raises(NeurotabError, match=message) as refusal:
        read(saved(lambda file: pq.write_table(pa.table({"x": column}), file)))
    assert "damaged" not in str(refusal.value)


@pytest.mark.parametrize("store_schema", [False, True])
@pytest.mark.parametrize("year", [1500, 2021, 9999])
def test_int96_times_keep_their_year(read, year, store_schema):
    times = [dt.datetime(year, 12, 31, 1), dt.datetime(2020, 1, 1)]
    options = {"use_deprecated_int96_timestamps": True, "store_schema": store_schema}
    content = saved(lambda file: pq.write_table(pa.table({"t": times}), file, **options))
    try:
        assert read(content).frame["t"].to_list() == times
    except NeurotabError as error:
        assert "INT96" in str(error) and year != 2021 and pl.__version__.startswith("1.")


@pytest.mark.parametrize("memory", [1000, 10**9])
def test_a_named_pandas_index_is_fitted_on_as_an_unnamed_one(tmp_path, customers, memory):
    customers.set_index("city").to_parquet(path := tmp_path / "t")
    with open_stream(TableFile(path), memory) as stream:
        assert next(iter(stream)).frame.columns[-1] == "__index_level_0__"
    with open_stream(TableFile(path, like=Encoding.fit(customers)), memory) as stream:
        assert next(iter(stream)).frame.columns[-1] == "city"


def workbook(values, style, **options):
    with xlsxwriter.Workbook(buffer := io.BytesIO(), options) as book:
        book.add_worksheet().write_column(
            0, 0, ["x", *values], book.add_format({"num_format": style})
        )
    return buffer.getvalue()


@pytest.mark.parametrize("date_1904", [False, True])
def test_durations_in_a_workbook_pass_24_hours(read, date_1904):
    days = [0.125, 26.5 / 24, 70.5, 4000, -0.5, 1.5 / 86400]
    frame = read(workbook(days, "[h]:mm:ss", date_1904=date_1904), text="x").frame
    expected = ["03:00:00", "26:30:00", "1692:00:00", "96000:00:00", "-12:00:00", "00:00:01.500"]
    assert frame["x"].to_list() == expected


def test_early_dates_in_a_workbook_stay_dates(read):
    for days in ([dt.date(1900, 3, 1), dt.date(1985, 1, 1)], [dt.date(1902, 5, 6)]):
        assert read(workbook(days, "yyyy-mm-dd")).frame["x"].to_list() == days
