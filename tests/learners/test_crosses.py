"""Crosses are found where they were planted, and nowhere else."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from neurotab import Net, TableClassifier, TableRegressor, load
from neurotab.engine.cpu.histograms.crosses import CELL_BITS, PRIOR_ROWS, judge


@pytest.fixture(scope="module")
def shops():
    """Each store and department has a level of its own, with no effect of either alone."""
    random = np.random.default_rng(0)
    store, department = random.integers(25, size=(2, 9000))
    frame = pd.DataFrame({"store": [f"s{i}" for i in store], "department": department})
    frame = frame.assign(price=random.normal(size=9000), idle=random.normal(size=9000))
    cell = random.normal(size=(25, 25))[store, department]
    y = cell + 2 * frame.price + random.normal(0, 0.2, 9000)
    return frame, y, cell, TableRegressor().fit(frame[:6000], y[:6000])


def test_the_kernel_is_the_mean_of_earlier_blocks():
    random = np.random.default_rng(0)
    codes, r = random.integers(4, size=(2, 90), dtype=np.int32), random.normal(size=90)
    moments, means = np.empty((1, 3)), np.empty(90, np.float32)
    table, residuals = np.zeros((1 << CELL_BITS, 2), np.float32), np.float32([r, np.ones(90)])
    given = codes, np.array([4, 4]), np.array([[0, 1]]), np.array([30, 60, 90]), residuals
    judge()(*given, moments, table, means, np.empty(90, np.int32))
    block = np.arange(90) // 30
    earlier = (codes[:, :, None] == codes[:, None]).all(axis=0) & (block[:, None] > block)
    expected = earlier @ r / (earlier.sum(axis=1) + PRIOR_ROWS)
    assert_allclose(means, expected, atol=1e-6)
    assert_allclose(moments[0], [expected @ r, expected**2 @ r**2, expected @ expected], 1e-4)
    assert not table.any()


def test_a_planted_pair_is_found_and_named(shops, tmp_path):
    frame, y, _, model = shops
    assert set(model.crosses_[0]) == {"store", "department"}
    assert np.std(model.predict(frame[6000:]) - y[6000:]) < 0.35
    model.save(tmp_path / "m.ntab")
    assert load(tmp_path / "m.ntab").crosses_ == model.crosses_
    model.report(frame[6000:], y[6000:], tmp_path / "r.html")
    assert "store × department" in (tmp_path / "r.html").read_text("utf-8")


def test_explanations_credit_the_user_s_columns(shops):
    frame, y, cell, model = shops
    rows, found = frame[6000:6300], model.explain(frame[6000:6300])
    total = found.contributions.sum(axis=1)
    assert_allclose(total, found.value - found.typical, rtol=0.01, atol=0.01)
    assert np.std(found.contributions[:, :2].sum(axis=1) - cell[6000:6300]) < 0.35
    assert np.std(found.contributions[:, 2] - 2 * rows.price) < 0.2
    assert np.abs(found.contributions[:, 3]).mean() < 0.05
    assert model.jacobian(rows, ["price"]).mean() == pytest.approx(2, rel=0.05)
    assert model.importance(rows, y[6000:6300]).to_frame()["column"][-1] == "idle"


def test_a_network_takes_crosses_when_asked(shops):
    frame, y, _, _ = shops
    with_, without = (TableRegressor(Net(16, crosses=c)).fit(frame, y) for c in (True, False))
    assert with_.cv_score_["rmse"] < 0.6 * without.cv_score_["rmse"] and not without.crosses_


def test_shuffled_labels_have_no_crosses_and_no_skill(shops):
    frame, y, _, _ = shops
    model = TableClassifier().fit(frame[:3000], np.random.default_rng(0).permutation(y[:3000]) > 0)
    assert not model.crosses_ and model.cv_score_["auc"] < 0.53


def test_in_time_a_day_that_never_comes_again_is_not_a_cross():
    random = np.random.default_rng(0)
    day, region = np.arange(6000) // 30, random.integers(3, size=6000)
    frame = pd.DataFrame({"when": np.datetime64("2024-01-01") + day, "region": region})
    y = random.normal(size=(200, 3))[day, region] + random.normal(0, 0.3, 6000)
    assert TableRegressor("fast").fit(frame, y).crosses_
    assert not TableRegressor("fast", time="when").fit(frame, y).crosses_
