"""A row's answer depends on that row and the model. It may be refused, but never differs."""

import datetime as dt
import multiprocessing
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from neurotab import Net, NeurotabError, TableFile, TableRegressor
from neurotab.model import model as model_module
from neurotab.tables import Encoding

pytestmark = pytest.mark.filterwarnings("ignore::neurotab.NeurotabWarning")
TINY = Net(4, epochs=1)
START = dt.datetime(2022, 1, 1)


def when(v):
    return START + dt.timedelta(hours=int(20_000 * v))


# How a column writes a number from 0 to 1, and its odd cells.
NUMBERS = ["1,5", "2.5", "1,234", "1.234", "$5,000", "€3", "12%", "<0.5", "7 b", "9K", "00", "true"]
DATES = ["03/13/2023", "13/03/2023", "03/04/2023", "2023-04-03", "45000", "1/2/55", "31/02/24"]
COLUMNS = [
    (lambda v: f"{9 * v:.3f}", NUMBERS),
    (lambda v: f"{9 * v:.3f}".replace(".", ","), NUMBERS),
    (lambda v: f"${9000 * v:,.0f}", NUMBERS),
    (lambda v: f"{99 * v:.1f} kg", [*NUMBERS, *(f"{n} lb" for n in range(40))]),
    (lambda v: f"{int(2 * v)}", ["yes", "no", "2", "1.0"]),
    (lambda v: f"{when(v):%d/%m/%Y}", DATES),
    (lambda v: f"{when(v):%m/%d/%y}", DATES),
    (lambda v: f"{when(v):%Y-%m-%d}", DATES),
    (lambda v: f"{when(v)}+05:30", [*DATES, "2023-01-01T10:00Z", "2023-01-01 10:00 EST"]),
    (lambda v: f"{when(v):%H:%M}", ["6 pm", "26:30", "24:00"]),
    (lambda v: f"{int(90 * v)}:15:00", ["1h 5m", "12:30", "90"]),
    (lambda v: "yes" if v > 0.5 else "no", ["YES", "1", "0.0", "true", "maybe"]),
    (lambda v: ["Oslo", "Rome", "NA"][int(3 * v)], ["OSLO", "rome ", "7", "Lima"]),
    (lambda v: f"{2**63 + int(5 * v)}", [f"{2**63 + 9}"]),
]


def odd_table(random, columns, rows, share):
    def cell(write, odd):
        is_odd = random.random() < share
        return (
            random.choice([*odd, "", "NA", "?", "oops", "-200"])
            if is_odd
            else write(random.random())
        )

    cells = {f"c{i}": [str(cell(*column)) for _ in range(rows)] for i, column in enumerate(columns)}
    return pd.DataFrame(cells).assign(k=random.normal(size=rows).round(2))


def same_answers(seed, folder):
    """Returns the number of answers that were compared."""
    random, path = np.random.default_rng(seed), folder / "t.csv"
    columns = [COLUMNS[(seed + i) % len(COLUMNS)] for i in range(random.integers(1, 3))]
    training = odd_table(random, columns, 200, random.choice([0, 0.03, 0.15]))
    training.assign(y=random.normal(size=200)).to_csv(path, index=False, sep=",;\t"[seed % 3])
    try:
        model = TableRegressor(TINY, n_jobs=1)
        on_file = seed // len(COLUMNS) % 2
        model.fit(TableFile(path, missing=-200), "y") if on_file else model.fit(
            training, training.k
        )
    except NeurotabError:
        return 0
    own = model.predict(path if on_file else training)
    alone = [model.predict(row)[0] for row in training.to_dict("records")]
    assert_allclose(alone, own, atol=1e-4)

    table = odd_table(random, columns, 24, random.choice([0.05, 0.3]))
    answers = [[] for _ in table.index]

    def ask(rows, X):
        with suppress(NeurotabError):
            for row, answer in zip(rows, model.predict(X), strict=True):
                answers[row].append(answer)

    for row in table.index:
        ask([row], table.iloc[row])
        ask([row], table.iloc[row].to_dict())
    for size in (2, 3, 3, 6, 6, 12, 24):
        rows = random.permutation(24)[:size]
        part = table.iloc[rows]
        for X in (part, pl.from_pandas(part), pa.table(part), part.to_dict("list")):
            ask(rows, X)
        ask(rows, part.to_dict("records"))
        if size >= 6:
            rows = np.resize(rows, 1500 if size == 12 else size)
            table.iloc[rows].to_csv(path, index=False, sep=",;\t"[seed % 3])
            for memory in (None, "20kB"):
                model.memory = memory
                ask(rows, path)
    for row, found in enumerate(answers):
        assert np.ptp(found or [0]) < 1e-4, table.iloc[row].to_dict()
    return sum(len(found) > 1 for found in answers)


def test_a_row_gets_one_answer_however_it_comes(tmp_path):
    seeds = range(2 * len(COLUMNS))
    assert sum(same_answers(seed, tmp_path) for seed in seeds) > 18 * len(seeds)


DAYS = [START + dt.timedelta(days=k) for k in range(90)]
DMY, MDY = ([day.strftime(form) for day in DAYS] for form in ("%d/%m/%Y", "%m/%d/%Y"))
AMOUNTS = [1.234, *(k + 0.5 for k in range(20))]
POINTS, COMMAS = [str(x) for x in AMOUNTS], [str(x).replace(".", ",") for x in AMOUNTS]


@pytest.mark.parametrize(
    ("trained", "other", "option"),
    [(DMY, MDY, "--date-order"), (POINTS, COMMAS, "--decimal"), (COMMAS, POINTS, "--decimal")],
)
def test_another_convention_is_read_only_if_the_whole_column_shows_it(read, trained, other, option):
    model = Encoding.fit({"x": trained})
    assert_array_equal(model.encode({"x": other}), model.encode({"x": trained}))
    assert "and not" in model.notes({"x": other})[0]
    file = read("\n".join(["x\tk", *(f"{x}\t1" for x in other)]), like=model)
    assert_array_equal(model.encode(file.frame), model.encode({"x": trained}))
    assert "and not" in file.notes[0]
    for mixed in (other[:13] + [other[0]] * 20, trained + other):
        with pytest.raises(NeurotabError, match=option):
            model.encode({"x": mixed})


def test_the_chunks_of_a_long_frame_must_agree(monkeypatch):
    model = TableRegressor(TINY).fit({"x": DMY}, np.arange(90))
    monkeypatch.setattr(model_module, "CHUNK_VALUES", 1)
    with pytest.raises(NeurotabError, match="later rows show the month first"):
        model.predict({"x": MDY[1:9] * 8 + MDY[12:28] * 4})


def test_neither_the_range_nor_another_column_sets_the_decimal_mark(read):
    file = read("x,k\n1.5,a\n2.25,b\n")
    model = Encoding.fit(file.frame, reading=file.reading)
    assert read('x,k,new\n"$5,000",a,"1,5"\n', like=model).frame["x"][0] == 5000
    with pytest.raises(NeurotabError, match="--decimal"):
        read("x;k\n5,000;a\n", like=model)


def test_a_number_among_text_is_not_read_as_text():
    model = Encoding.fit({"x": COMMAS})
    assert_array_equal(model.encode({"x": [1.234, "0,5"]}), model.encode({"x": AMOUNTS[:2]}))


def test_a_files_gap_marker_is_a_gap_in_a_frame_too(read):
    file = read("x,c\n1,a\n-200,-200\n3,b\n", missing=-200)
    model = Encoding.fit(file.frame, reading=file.reading)
    expected = model.encode({"x": None, "c": None})
    for marker in (-200, -200.0, "-200"):
        assert_array_equal(model.encode({"x": marker, "c": marker}), expected)


LONG = [2**60 + 1, 2**60 + 2, 2**60 + 2, None]


@pytest.mark.parametrize(
    "contain",
    [
        lambda x: {"x": x},
        lambda x: pl.DataFrame({"x": x}),
        lambda x: pa.table({"x": x}),
        lambda x: pd.DataFrame({"x": pd.array(x, "Int64")}),
    ],
)
@pytest.mark.parametrize("copies", [1, 100])
def test_long_integers_keep_their_last_digit_beside_a_gap(contain, copies):
    model = Encoding.fit(contain(LONG), categorical="x")
    assert model.layout.level_names == ((str(LONG[1]), "", str(LONG[0])),)
    assert model.encode(contain(LONG * copies)).ravel().tolist() == [3, 1, 1, 2] * copies


def test_long_integers_in_a_file_keep_their_last_digit(read):
    assert read(f"x,k\n{2**55 + 1},a\nNA,b\n").frame["x"].to_list() == [2**55 + 1, None]


def test_times_are_read_on_the_clocks_of_the_training_zone(read):
    times = pd.Series(pd.date_range("2024", periods=99, freq="89h", tz="America/New_York"))
    model = Encoding.fit({"x": times.to_list()})
    hour, layout = model.layout.parts.index("hour"), model.layout
    expected = model.encode(times.to_frame("x"), np.float64)
    hours = expected[:, hour] * layout.spread[hour] + layout.centre[hour]
    assert_allclose(hours, times.dt.hour, atol=1e-9)
    for same in (times.dt.tz_localize(None), times.dt.tz_convert("Japan"), times.astype(str)):
        frame = same.to_frame("x")
        file = read(frame.to_csv(index=False), like=model).frame
        for X in (frame, pl.from_pandas(frame), pa.table(frame), frame.to_dict("records"), file):
            assert_array_equal(model.encode(X, np.float64), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::RuntimeWarning")
def test_a_forked_worker_predicts(customers, read):
    read("a,b\nx,1\n")  # starts Polars' threads, which a fork does not inherit
    table = pd.concat([customers] * 20, ignore_index=True)
    table = table.assign(city=table.city.mask(table.index % 7 == 0), at=pd.Timestamp(0, tz="CET"))
    model = TableRegressor(TINY).fit(table, table.amount)
    expected = model.predict(table)

    def serve():
        for rows in (1, 1200):
            part = table[:rows]
            columns = {name: pa.array(part[name]).to_pylist() for name in part}
            frames = [part, pl.DataFrame(columns), pa.table(columns)]
            for X in (*frames, columns, part.to_dict("records")):
                assert_allclose(model.predict(X), expected[:rows], rtol=1e-4)

    child = multiprocessing.get_context("fork").Process(target=serve)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_an_arrow_table_with_a_fixed_offset():
    frame = pd.DataFrame({"x": pd.date_range("2024", periods=50, freq="31h", tz="+05:30")})
    assert Encoding.fit(pa.table(frame)).layout.centre.tolist() == pytest.approx(
        Encoding.fit(frame).layout.centre
    )


def test_the_forms_of_a_dict():
    model = Encoding.fit({"x": [1, 2, 3]})
    for row in ({"x": 3, "more": {}}, {"x": np.array(3)}, {"x": iter([3])}, {"x": {"label": 3}}):
        assert model.encode(row).tolist() == [[1]]
    with pytest.raises(NeurotabError, match="should hold numbers"):
        model.encode({"x": np.ones((2, 2))})
