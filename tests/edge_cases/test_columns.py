"""Awkward input columns, under every learner."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from edge_cases.support import error, sample
from numpy.testing import assert_allclose, assert_array_equal

from neurotab import Net, NeurotabError, TableRegressor

X, Y = sample()
NEW, NEW_Y = sample(seed=1)
GOOD = 0.3  # the noise alone gives an error of 0.12


def test_a_gap_is_information_and_new_gaps_are_harmless(regressor):
    def with_gaps(table, y):
        gap = np.arange(len(y)) % 3 == 0
        c = np.where(gap, np.nan, np.random.default_rng(0).normal(size=len(y)))
        return table.assign(c=c, empty=np.nan), y + 5 * gap

    model = regressor().fit(*with_gaps(X, Y))
    table, y = with_gaps(NEW, NEW_Y)
    assert error(model, table, y) < GOOD
    assert_array_equal(model.predict(table.assign(empty=7.0)), model.predict(table))
    usual = model.predict(table.assign(b=X.b.median()))
    assert_allclose(model.predict(table.assign(b=None)), usual, atol=1e-4)


def test_constant_columns_and_ids_are_left_out(regressor):
    idle = {"one": 1.0, "word": "x", "No": range(1, 301), "ref": [f"k{i}z" for i in range(300)]}
    model = regressor().fit(X.assign(**idle), Y)
    assert_array_equal(model.predict(NEW), regressor().fit(X, Y).predict(NEW))
    assert model.model_.encoding.summary()[1:] == [
        "Left out 'one', 'word': always the same.",
        "Left out 'No': a row number or an id.",
        "Left out 'ref': an id, hardly ever the same twice.",
    ]


def test_a_column_that_is_constant_inside_a_fold(regressor):
    lone = np.arange(300) == 7
    model = regressor().fit(X.assign(c=lone * 3.0, d=np.where(lone, "x", "y")), Y)
    assert error(model, NEW.assign(c=0.0, d="y"), NEW_Y) < GOOD
    assert np.abs(model.predict(NEW.assign(c=3.0, d="x")) - NEW_Y).mean() < 2 * Y.std()


@pytest.mark.parametrize("absurd", [[np.inf, -np.inf], [1e30, 0.0]])
def test_absurd_values_harm_no_other_row(regressor, absurd):
    table = X.copy()
    table.loc[[3, 200], "a"] = absurd
    model = regressor().fit(table, Y)
    assert np.isfinite(model.predict(table)).all()
    assert error(model, NEW, NEW_Y) < GOOD


def test_large_numbers_keep_their_small_differences(regressor):
    model = regressor().fit(X.assign(a=1.7e9 + X.a), Y)
    assert error(model, NEW.assign(a=1.7e9 + NEW.a), NEW_Y) < GOOD


def test_an_unseen_category_gets_a_middling_prediction(regressor):
    random = np.random.default_rng(0)
    effects, shop = random.normal(0, 2, 20), random.integers(20, size=300)
    model = regressor().fit(X.assign(shop=[f"s{i}x" for i in shop]), Y + effects[shop])
    known = [model.predict(NEW.assign(shop=f"s{i}x")).mean() for i in range(20)]
    unseen = model.predict(NEW.assign(shop="new"))
    assert min(known) - 0.01 <= unseen.mean() <= max(known) + 0.01
    assert np.corrcoef(unseen, NEW_Y)[0, 1] > 0.9
    assert_array_equal(unseen, model.predict(NEW.assign(shop="other")))


@pytest.mark.parametrize("categorical", [None, ["c"]])
def test_a_column_may_change_its_type_and_place(regressor, categorical):
    c = pd.Series(np.arange(300) % 4 * 10)
    table = X.assign(c=c)
    model = regressor(categorical=categorical).fit(table, Y + c / 10)
    expected = model.predict(table)
    recoded = pd.Categorical(c, categories=[99, 30, 20, 10, 0])
    for same in (c.astype(float), c.astype(str), c.astype("Int8"), c.astype(object), recoded):
        assert_array_equal(model.predict(X.assign(c=same)), expected)
    moved = table.assign(extra="x").iloc[:, ::-1]
    for same in (moved, pl.from_pandas(moved), pa.table(moved), table.to_numpy()):
        assert_array_equal(model.predict(same), expected)
    with pytest.raises(NeurotabError, match="lacks the column 'b'"):
        model.predict(table.drop(columns="b"))


def test_inputs_far_outside_the_training_range(regressor, classifier):
    far = NEW[:4].assign(a=[1e6, -1e12, 1e300, -np.inf])
    assert np.isfinite(regressor().fit(X, Y).predict(far)).all()
    assert_allclose(classifier().fit(X, Y + NEW_Y > 0).predict_proba(far).sum(axis=1), 1)


@pytest.mark.filterwarnings("ignore:.*alone predicts")
def test_a_category_with_100_000_levels():
    rows = 200_000
    a = np.random.default_rng(0).normal(size=rows)
    table = pl.DataFrame({"a": a, "user": "u" + pl.Series(np.arange(rows) // 2).cast(pl.String)})
    learner = Net(8, epochs=1, target_encoding=True)
    TableRegressor(learner).fit(X, Y)  # so that loading the engine is not traced
    tracemalloc.start()
    try:
        model = TableRegressor(learner, n_jobs=1).fit(table, a + a**2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert model.model_.encoding.layout.levels == (100_000,)
    assert peak < 1000 * rows
    assert model.cv_score_["r2"] > 0.8
