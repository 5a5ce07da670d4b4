"""Copies of a row, and the rows of an id, are held out together without being asked."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import KFold

from neurotab import NeurotabWarning, TableClassifier, TableRegressor, Trees
from neurotab.data import prepare


@pytest.fixture
def random():
    return np.random.default_rng(2)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_matrix])
def test_oversampled_noise_scores_as_noise(random, form):
    x, y = random.normal(size=(900, 6)), np.arange(900) < 150
    rows = np.r_[0:900, random.integers(150, size=600)]
    with pytest.warns(NeurotabWarning, match="repeats 600 rows"):
        model = TableClassifier("fast", cv=4).fit(form(x[rows]), y[rows])
    assert model.cv_score_["auc"] < 0.6


def test_a_bad_join_in_a_long_file_beside_the_user_s_groups(random, tmp_path):
    frame = pd.DataFrame(random.normal(size=(1000, 4)).round(2), columns=list("abcy"))
    joined = pd.concat([frame] * 3).assign(g=np.arange(3000) // 2)
    joined.to_csv(tmp_path / "t.csv", index=False)
    with pytest.warns(NeurotabWarning, match="copies"):
        model = TableRegressor(Trees(), memory="20kB").fit(tmp_path / "t.csv", "y", groups="g")
    assert model.cv_score_["r2"] < 0.03


def test_rows_that_agree_by_chance_stay_apart(random):
    x = random.integers(4, size=(3000, 3))
    with warnings.catch_warnings(action="error"):
        assert TableClassifier("fast").fit(x, x.sum(axis=1) % 2).cv_score_["accuracy"] > 0.95


@pytest.mark.parametrize(
    ("name", "label"), [("patient", "{}th".format), ("ref", "K-{}".format), ("userId", int)]
)
def test_a_target_that_belongs_to_an_id(random, name, label):
    person = random.permutation(np.repeat(np.arange(250), 6))
    frame = pd.DataFrame({name: list(map(label, person)), "x": random.normal(size=1500)})
    y = random.normal(size=250)[person] + random.normal(0, 0.05, 1500)
    with pytest.warns(NeurotabWarning, match=f"hardly varies within '{name}'"):
        assert TableRegressor("fast").fit(frame, y).cv_score_["r2"] < 0.1
    by_row = TableRegressor("fast", cv=KFold(5)).fit(frame, y)
    assert by_row.cv_score_["r2"] > 0.7


def test_an_id_that_only_helps_is_an_ordinary_category(random):
    shop = random.integers(60, size=2000)
    frame = pd.DataFrame({"shop_id": [f"S{i}" for i in shop], "x": random.normal(size=2000)})
    y = random.normal(size=60)[shop] + frame.x + random.normal(0, 0.2, 2000)
    assert TableRegressor("fast").fit(frame, y).cv_score_["r2"] > 0.9


def test_of_very_many_classes_only_some_rows_are_scored(random, monkeypatch):
    y = np.arange(3000) % 50
    x = random.normal(size=(50, 6))[y] + random.normal(0, 0.5, (3000, 6))
    whole = TableClassifier("fast").fit(x, y)
    monkeypatch.setattr(prepare, "MOST_SCORES", 50 * 1000)
    part = TableClassifier("fast").fit(x, y)
    assert part.oof_predictions_ is None and len(whole.oof_predictions_) == 3000
    assert part.cv_score_["accuracy"] == pytest.approx(whole.cv_score_["accuracy"], abs=0.05)
