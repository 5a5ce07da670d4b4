"""Python says what the command line says, and gives labels back as they came."""

import datetime as dt
import enum
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from neurotab import Net, NeurotabError, NeurotabWarning, TableClassifier, TableRegressor, load

LINEAR = Net(hidden=())
RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"a": RANDOM.uniform(size=300), "city": RANDOM.choice(["Oslo", "Rome"], 300)})
Y = X.a + RANDOM.normal(0, 0.15, 300)
GRADE = np.digitize(Y, [0.3, 0.7])


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def said(call, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call(*arguments)
    assert all(w.category is NeurotabWarning and w.filename == __file__ for w in caught)
    return [str(w.message) for w in caught]


def test_a_prediction_warns_in_the_words_of_the_command(neurotab):
    table = X.assign(on=Y > 0.5, day=pd.date_range("2024", periods=300).astype(str), b=Y.round())
    model = TableRegressor(Net(4, epochs=1)).fit(table, Y)
    assert said(model.predict, table) == said(model.predict, table.iloc[0]) == []
    table.loc[:1, "city"], table.loc[:2, "a"], table.loc[4, "a"] = "Lima", 99, None
    table.loc[0, "day"], table.loc[1, "day"] = "2090-01-01", None
    table = table.assign(on=table.on.astype(object).mask(table.index == 3))
    table.to_csv("new.csv", index=False)
    model.save("m.ntab")
    printed = neurotab("predict m.ntab new.csv").err.splitlines()
    assert [note[: note.index(" has ") + 10] for note in printed] == [
        "Column 'a' has 1 gap",
        "Column 'a' has 3 row",
        "Column 'city' has 2 row",
        "Column 'on' has 1 gap",
        "Column 'day' has 1 gap",
        "Column 'day' has 1 row",
    ]
    for same in (table, "new.csv", table.to_dict("records"), table.to_numpy()):
        assert said(model.predict, same) == printed
    assert said(model.predict_interval, table) == said(model.evaluate, table, Y) == printed


def test_a_fit_warns_in_the_words_of_the_command(neurotab):
    table = X.assign(same=1, dose=[*(f"{v:.2f}" for v in RANDOM.random(298)), "lost", "lost"])
    table = table.assign(y=Y.where(Y.index > 0, 500))
    table.loc[0, "city"] = "OSLO"
    table.to_csv("t.csv", index=False)
    result = neurotab("fit t.csv -t y --model logistic -o m.ntab")
    for source in (table, "t.csv"):
        notes = said(TableRegressor(LINEAR).fit, source, "y")
        assert len(notes) == 4 and set(notes) <= {*(result.out + result.err).splitlines()}
    for words in ("Left out 'same'", "2 values that cannot", "variance in 1 row", "'OSLO' as"):
        assert words in " ".join(notes)
    assert said(TableRegressor(LINEAR, ignore="city").fit, X, Y) == []


def test_a_threshold_set_after_fitting_is_used_and_saved():
    model = TableClassifier(LINEAR).fit(X, np.where(Y > 0.5, "yes", "no"))
    shares, before = model.predict_proba(X), model.predict(X)
    model.set_params(threshold=0.9, positive="no").save("m.ntab")
    for each in (model, load("m.ntab")):
        assert_array_equal(each.predict(X) == "no", shares[:, 0] >= 0.9)
        assert (each.threshold, each.positive) == (0.9, "no")
    assert_array_equal(load("m.ntab").set_params(threshold=None).predict(X), before)
    with pytest.raises(NeurotabError, match="threshold"):
        model.set_params(threshold=2).predict(X)


def test_a_series_is_one_row():
    model = TableRegressor(Net(4, epochs=1)).fit(X, Y)
    assert repr(model.explain(X.iloc[3])) == repr(model.explain(X[3:4]))
    assert_array_equal(model.predict(X.iloc[3]), model.predict(X[3:4]))
    assert_array_equal(model.hidden_features(X.iloc[3]), model.hidden_features(X[3:4]))


Size = enum.Enum("Size", "small medium large")
DAYS = [dt.date(2024, month, 1) for month in (1, 2, 3)]
LABELS = {
    "intervals": pd.cut(Y, [-10, 0.3, 0.7, 10]),
    "enum": [list(Size)[grade] for grade in GRADE],
    "decimals": [Decimal(int(grade)) for grade in GRADE],
    "spans": pd.Series(pd.to_timedelta(GRADE, "D")),
    "zoned": pd.Series(pd.to_datetime(GRADE, unit="D", utc=True)),
    "mixed": [[1, "b", "c"][grade] for grade in GRADE],
    "dates": pl.Series([DAYS[grade] for grade in GRADE]),
    "timestamps": np.array(DAYS, "M8[us]")[GRADE],
    "small integers": pl.Series(GRADE, dtype=pl.Int8),
}


@pytest.mark.parametrize("name", LABELS)
def test_labels_come_back_in_their_own_type(name):
    y = LABELS[name]
    model = TableClassifier(LINEAR).fit(X, y)
    predicted = model.predict(X)
    right = np.mean([a == b for a, b in zip(predicted, y, strict=True)])
    assert model.score(X, y) == pytest.approx(right) and right > 0.6
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], predicted)
    model.save("m.ntab")
    if name in ("dates", "timestamps", "small integers"):
        assert repr(load("m.ntab").predict(X)) == repr(predicted) and predicted.dtype.kind != "f"
    else:
        assert_array_equal(load("m.ntab").predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("written", "classes"),
    [
        (["1", "3-", "none"], None),
        (["1", "2", "none"], None),
        (["01", "1", "2"], None),
        (["1.1", "1.10", "1.2"], None),
        (["$10", "$5", "5%"], None),
        (["2024-01", "2024-02", "2024-03"], None),
        (["2", "10", "-1"], [-1, 2, 10]),
        (["0", "1", "NA"], [0, 1]),
        (["TRUE", "FALSE", "FALSE"], [False, True]),
    ],
)
@pytest.mark.parametrize("memory", [None, "20kB"])
@pytest.mark.filterwarnings("ignore::neurotab.NeurotabWarning")
def test_classes_in_a_file_are_taken_as_written(neurotab, written, classes, memory):
    pd.concat([X.assign(y=np.array(written)[GRADE])] * 4).to_csv("t.csv", index=False)
    options = "--model net --set hidden=4 --set epochs=1" + f" --memory {memory}" * bool(memory)
    task = "" if len(classes or ()) == 2 else "--task classification"
    neurotab(f"fit t.csv -t y {task} {options} -o m.ntab")
    command, python = load("m.ntab"), TableClassifier(Net(4, epochs=1), memory=memory)
    for model in (command, python.fit("t.csv", "y")):
        assert repr(model.classes_.tolist()) == repr(classes or written)
    assert command.evaluate("t.csv") == python.set_params(memory=None).evaluate("t.csv")


SAVED = {
    "csv": lambda table: table.to_csv("t"),
    "parquet": lambda table: table.to_parquet("t"),
    "two levels": lambda table: pd.concat({"p": table[:99], "q": table[99:]}).to_csv("t"),
    "repeated": lambda table: table.set_axis(table.index // 3).to_csv("t"),
    "R": lambda table: table.to_csv("t", quoting=2),
    "read by pandas": lambda table: table.to_csv("t", index_label="Unnamed: 0"),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.filterwarnings("ignore::neurotab.NeurotabWarning")
def test_a_saved_index_is_no_input(save):
    save(X.assign(y=Y).sample(frac=0.8, random_state=0))
    model = TableRegressor(LINEAR).fit("t", "y")
    assert [column.name for column in model.model_.encoding.used] == ["a", "city"]


@pytest.mark.filterwarnings("ignore::neurotab.NeurotabWarning")
def test_a_headerless_files_first_column_and_an_index_of_dates_are_inputs():
    X.assign(y=Y).to_csv("t", header=False, index=False)
    assert len(TableRegressor(LINEAR).fit("t", 2).model_.encoding.used) == 2
    X.assign(y=Y).set_axis(pd.date_range("2024", periods=300)).to_csv("t")
    assert len(TableRegressor(LINEAR).fit("t", "y").model_.encoding.used) == 3
