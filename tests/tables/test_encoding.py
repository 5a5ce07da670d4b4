import json
import multiprocessing
import pickle
import sys

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from neurotab.errors import NeurotabError
from neurotab.tables import Encoding, column_names, row_count, take_rows, time_order


def test_matrix_is_numbers_then_flags_then_codes():
    X = {"c": ["b", "a", "b", None, "a"], "on": [True, False] * 2 + [True], "x": [1, 2, None, 4, 5]}
    encoding = Encoding.fit(X)
    assert encoding.layout.names == ("x", "on", "x is a gap", "c")
    assert encoding.layout.sources == ("x", "on", "x", "c")
    assert encoding.layout.level_names == (("a", "b", ""),)
    encoded = encoding.encode(X)
    assert encoded.dtype == np.float32 and encoded.flags.c_contiguous
    expected = [[-0.8, 1, 0, 2], [-0.4, 0, 0, 1], [0, 1, 1, 2], [0.4, 0, 0, 3], [0.8, 1, 0, 1]]
    assert_allclose(encoded, expected)


CONTAINERS = {
    "polars": pl.from_pandas,
    "arrow": pa.table,
    "objects": lambda frame: frame.astype(object),
    "array": lambda frame: frame.to_numpy(),
    "lists": lambda frame: frame.to_numpy().tolist(),
    "records": lambda frame: frame.to_dict("records"),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "text": lambda frame: frame.astype(str),
    "categorical": lambda frame: frame.astype("category"),
    "dates": lambda frame: frame.assign(joined=pd.to_datetime(frame.joined)),
    "zoned": lambda f: f.assign(joined=pd.to_datetime(f.joined).dt.tz_localize("Japan")),
    "reordered": lambda frame: frame.iloc[:, :0:-1].assign(extra=1).rename(columns=str.upper),
}


@pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)
def test_any_container_and_any_chunk_give_the_same_rows(customers, convert):
    encoding = Encoding.fit(customers)
    expected, X = encoding.encode(customers), convert(customers)
    assert row_count(X) == 60
    assert_array_equal(encoding.encode(X), expected)
    assert_array_equal(encoding.encode(take_rows(X, [4])), expected[[4]])
    assert_array_equal(encoding.encode(take_rows(X, slice(7, 30))), expected[7:30])


@pytest.mark.parametrize("trained", [[10, 2, 2], [10.0, 2.0, 2.0], ["010", "002", "002"]])
@pytest.mark.parametrize("asked", [[2, 10, 3], [2.0, 10.0, 3.0], ["2.0", " 10", "3"]])
def test_codes_do_not_depend_on_the_type(trained, asked):
    encoding = Encoding.fit({"c": trained}, categorical="c")
    assert encoding.encode({"c": asked}).ravel().tolist() == [1, 2, 0]


def test_levels_seen_once_are_unknown_when_there_are_many():
    encoding = Encoding.fit({"c": [f"k{i}" for i in range(30)] + ["k7", "k7", "k3"] * 4})
    assert encoding.layout.level_names == (("k7", "k3"),)
    assert encoding.encode({"c": ["k3", "k1", None]}).ravel().tolist() == [2, 0, 0]


@pytest.mark.parametrize("wild", [1e30, np.inf, -1e308])
@pytest.mark.parametrize("usual", [np.arange(100.0), np.repeat([0.0, 1.0], [90, 10])])
def test_one_wild_value_does_not_flatten_the_others(usual, wild):
    X = np.append(usual, wild)[:, None]
    encoded = Encoding.fit(X).encode(X).ravel()
    assert np.ptp(encoded[:-1]) == pytest.approx(2, abs=0.05)
    assert encoded[-1] == np.sign(wild) * 1e6


def test_large_numbers_keep_their_last_digits():
    X = 1.7e9 + np.arange(5.0)[:, None]
    assert Encoding.fit(X).encode(X).ravel().tolist() == [-1, -0.5, 0, 0.5, 1]


def test_useless_columns_are_left_out_and_not_needed_later():
    random = np.random.default_rng(0)
    X = {
        "No": np.arange(1, 41),
        "user_id": random.permutation(900)[:40],
        "name": [f"user-{i}" for i in range(40)],
        "same": [3] * 40,
        "empty": [None] * 40,
        "secret": random.random(40),
        "day": np.arange(40),
    }
    encoding = Encoding.fit(X, ignore=["secret"])
    assert [column.name for column in encoding.used] == ["day"]
    assert "Left out 'No', 'user_id': a row number or an id." in encoding.summary()
    assert encoding.describe(X)[2].examples == ("user-0", "user-1", "user-2")
    assert encoding.encode({"day": [3]}).shape == (1, 1)


@pytest.mark.parametrize(
    ("X", "width"),
    [
        ({"n": np.arange(50)}, 1),
        (np.column_stack([np.arange(50), np.arange(50) % 3]), 2),
        ({"n": range(5), "name": list("abcde")}, 2),
        ({"same": [1] * 5}, 0),
    ],
)
def test_a_real_predictor_is_not_taken_for_an_id(X, width):
    assert Encoding.fit(X).encode(X).shape[1] == width


def test_dates_give_calendar_features_and_a_held_trend(customers):
    encoding = Encoding.fit(customers[["joined"]])
    layout = encoding.layout
    raw = encoding.encode({"joined": ["2031-03-15"]}, np.float64)[0] * layout.spread + layout.centre
    parts = dict(zip(layout.parts, raw, strict=True))
    assert parts["trend"] == pytest.approx(pd.Timestamp(customers.joined.max()).timestamp())
    assert [parts[p] for p in ("day_of_month", "weekday", "weekend")] == pytest.approx([15, 5, 1])
    assert parts["year_sin"] == pytest.approx(np.sin(2 * np.pi * 73 / 365), abs=0.01)


def test_sparse_stays_sparse():
    dense = np.array([[0, -4.0, 0], [2, 0, 0], [1, 2, 0]])
    sparse = scipy.sparse.coo_array(dense)
    encoding = Encoding.fit(sparse)
    for X in (sparse, dense):
        assert encoding.encode(X).format == "csr"
        assert encoding.encode(X).toarray().tolist() == [[0, -1], [1, 0], [0.5, 0.5]]
    assert_array_equal(Encoding.fit(dense).encode(sparse), Encoding.fit(dense).encode(dense))


def test_an_array_is_encoded_in_strips_like_a_frame():
    X = np.random.default_rng(0).normal(size=(3000, 100))
    X[::7, 3], X[:, 5], X[:, 8] = np.nan, 1, X[:, 8].round()
    frame = pd.DataFrame(X)
    expected = Encoding.fit(frame, categorical=[8]).encode(frame)
    assert_array_equal(Encoding.fit(X, categorical=[8]).encode(X), expected)


def test_notes_name_what_is_new(customers):
    encoding = Encoding.fit(customers)
    assert encoding.notes(customers) == []
    notes = encoding.notes(customers.head(2).assign(city=["Rome", "oslo"], amount=[None, 1e9]))
    assert notes[0] == "Column 'city' has 1 row with a category unseen in training ('Rome')."
    assert "'amount' has 1 gap" in notes[1] and "'amount' has 1 row far outside" in notes[2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.rename(columns={"amount": "amont"}), "lacks the column 'amount'.*'amont'"),
        (lambda f: f.assign(amount="lots"), "'amount' should hold numbers.*'lots'"),
        (lambda f: f.assign(joined=450), "'joined' held dates"),
        (lambda f: f.to_numpy()[:, :1], "X has 1 features, but neurotab is expecting 7"),
        (lambda f: f.amount.to_numpy(), "Reshape your data"),
    ],
)
def test_a_table_that_does_not_match_is_refused(customers, change, message):
    with pytest.raises(NeurotabError, match=message):
        Encoding.fit(customers).encode(change(customers))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.empty((3, 0)), {}, r"0 feature\(s\) \(shape=\(3, 0\)\)"),
        (np.empty((0, 3)), {}, "0 sample"),
        (np.ones((3, 1), complex), {}, "Complex data not supported"),
        ([[1, 2], [3]], {}, "same number of values"),
        (np.ones((1, 100_001)), {}, "limit is 100,000"),
        ({"price": [1]}, {"ignore": "prize"}, "nearest names are 'price'"),
    ],
)
def test_a_table_that_cannot_be_fitted_is_refused(X, options, message):
    with pytest.raises(NeurotabError, match=message):
        Encoding.fit(X, **options)


def test_json_and_pickle_give_the_same_encoding(customers):
    encoding = Encoding.fit(customers)
    expected = encoding.encode(customers)
    from_json = msgspec.json.decode(msgspec.json.encode(encoding), type=Encoding)
    for copy in (from_json, pickle.loads(pickle.dumps(encoding))):
        assert copy == encoding
        assert_array_equal(copy.encode(customers), expected)


def test_damaged_json_is_refused_or_harmless(customers):
    data = json.loads(msgspec.json.encode(Encoding.fit(customers)))
    refused = 0
    for column in data["columns"]:
        for key, good in list(column.items()):
            for bad in (None, "number", -1, float("nan"), 10**400, [], [0.0], ["trend"], {"a": 1}):
                column[key] = bad
                try:
                    assert np.isfinite(msgspec.convert(data, Encoding).encode(customers[:5])).all()
                except (msgspec.ValidationError, NeurotabError):
                    refused += 1
            column[key] = good
    assert refused > 200


CELLS = [
    st.floats(),
    st.integers(),
    st.booleans(),
    st.dates(),
    st.datetimes(),
    st.times(),
    st.text(max_size=4),
    st.text("0123.,-/: %$e(", max_size=8),
]
COLUMNS = st.one_of(
    st.lists(st.none() | cell, min_size=6, max_size=6) for cell in [*CELLS, st.one_of(CELLS)]
)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(COLUMNS, COLUMNS)
def test_any_column_gives_finite_rows_or_a_clear_error(trained, asked):
    trained, asked = (pd.DataFrame({"a": pd.Series(x, dtype=object)}) for x in (trained, asked))
    try:
        encoding = Encoding.fit(trained)
    except NeurotabError as error:
        assert "could" in str(error)  # only ambiguity stops a fit
        return
    assert msgspec.convert(msgspec.to_builtins(encoding), Encoding) == encoding
    assert np.isfinite(encoding.encode(trained)).all()
    encoding.describe(trained)
    try:
        assert np.isfinite(encoding.encode(asked)).all()
        encoding.notes(asked)
    except NeurotabError:
        pass


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::RuntimeWarning")
def test_text_is_encoded_in_a_forked_process(customers, read):
    read("a,b\nx,1\n")  # starts Polars' threads, which a fork does not inherit
    text = customers.astype(str)
    child = multiprocessing.get_context("fork").Process(
        target=Encoding.fit(text).encode, args=[text]
    )
    child.start()
    child.join(10)
    child.kill()
    assert child.exitcode == 0


def test_column_names_are_tidy_and_unique():
    assert column_names(pd.DataFrame([[1, 2, 3]], columns=[" a", "a", 7])) == ["a", "a_2", "7"]
    assert column_names(np.ones((2, 2))) is None


def test_time_order():
    X = {"when": ["13/1/2024", "2/2/2023", "1/1/2024"], "n": [1, None, 3], "word": list("abc")}
    assert np.argsort(time_order(X, "when")[0]).tolist() == [1, 2, 0]
    for column, message in (("n", r"1 gap \(row 1"), ("word", "holds text")):
        with pytest.raises(NeurotabError, match=message):
            time_order(X, column)
