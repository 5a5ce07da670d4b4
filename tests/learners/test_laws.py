"""Plain laws, wide tables and shifts in time, under the default preset."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, RidgeCV

from neurotab import Net, Ridge, TableClassifier, TableRegressor


@pytest.fixture
def random():
    return np.random.default_rng(1)


def test_with_plenty_of_rows_ridge_is_least_squares(random):
    x = random.normal(size=(5000, 4)) * [1, 100, 0.01, 1] + [0, 1e4, 0, 0]
    y, weights = x @ [1, 0.02, -50, 0] + random.normal(0, 0.1, 5000), random.uniform(size=5000)
    found = TableRegressor(Ridge()).fit(x, y, weights).predict(x)
    assert_allclose(found, LinearRegression().fit(x, y, weights).predict(x), atol=2e-3)


def test_a_line_goes_on_and_an_absurd_idle_value_is_harmless(random):
    x = random.uniform(0, 10, (800, 3))
    model = TableRegressor().fit(x, 5 - 2 * x[:, 0] + random.normal(0, 0.1, 800))
    assert_allclose(model.predict([[20, 5, 5], [4, 1e30, -1e9]]), [-35, -3], atol=0.3)
    assert np.diff(model.predict_interval([[4, 1e30, 5]])) < 1


def test_a_law_is_not_followed_for_ever(random):
    x = random.uniform(0, 10, (500, 1))
    line = TableRegressor(Ridge()).fit(x, 3 * x[:, 0] + random.normal(0, 0.01, 500))
    assert_allclose(line.predict([[100], [1e30]]), [300, 330], rtol=0.02)
    growth = TableRegressor(Ridge(log=True)).fit(x, 2 ** x[:, 0])
    assert_allclose(np.log2(growth.predict([[15], [1e30]])), [15, 20], rtol=0.02)


def test_intervals_widen_outside_the_training_range(random):
    x = random.uniform(0, 10, (1000, 1))
    model = TableRegressor().fit(x, x[:, 0] ** 1.5 + random.normal(0, 0.2, 1000))
    inside, outside = model.predict_interval([[9.0], [12.0]])
    assert np.diff(inside) < 1.2 and np.diff(outside) > 8


def test_spectra_are_fitted_as_well_as_by_ridge_regression(random):
    peaks = np.exp(-((np.arange(300) - random.uniform(0, 300, (25, 1))) ** 2) / 800)
    amounts = random.uniform(size=(1150, 25))
    x, y = amounts @ peaks + random.normal(0, 0.005, (1150, 300)), amounts[:, :3].sum(axis=1)
    peer = RidgeCV(np.geomspace(1e-6, 1e3, 30)).fit(x[:150], y[:150]).score(x[150:], y[150:])
    assert TableRegressor().fit(x[:150], y[:150]).score(x[150:], y[150:]) > peer - 0.02


def test_a_skewed_positive_target_gets_positive_predictions(random):
    x = random.normal(size=(4000, 4))
    mean = np.exp(1.2 * x[:, 0] + np.abs(x[:, 1]))
    model = TableRegressor().fit(x[:2000], mean[:2000] * random.lognormal(0, 0.2, 2000))
    ratios = model.predict(x[2000:]) / mean[2000:]
    assert ratios.min() > 0 and np.median(np.abs(ratios - 1)) < 0.25


def test_a_few_effects_among_many_columns(random):
    x = random.normal(size=(1600, 400))
    y = (x[:, 7] > 0.3) + np.abs(x[:, 222]) + random.normal(0, 0.2, 1600)
    assert TableRegressor().fit(x[:800], y[:800]).score(x[800:], y[800:]) > 0.87


def test_screening_inside_each_fold_flatters_nothing(random):
    scores = [
        TableClassifier("fast").fit(random.normal(size=(300, 1000)), np.arange(300) % 2).cv_score_
        for _ in range(4)
    ]
    assert np.mean([score["auc"] for score in scores]) < 0.54


def test_screening_keeps_all_the_columns_where_they_all_matter(random):
    x = random.normal(size=(12_000, 120))
    model = TableRegressor(Net(8, screen=True, epochs=1)).fit(x, x.sum(axis=1))
    assert len(model.graph_.nodes["hidden1"].weight) == 120


@pytest.mark.parametrize("time", [None, "day"])
def test_a_shift_in_level_is_not_a_season(random, time):
    day = np.arange(6000) // 10
    frame = pd.DataFrame({"day": np.datetime64("2023-01-01") + day, "x": random.normal(size=6000)})
    y = frame.x + 3.0 * (day > 250) + random.normal(0, 0.3, 6000)
    model = TableRegressor(time=time).fit(frame[:4200], y[:4200])
    assert np.abs(model.predict(frame[4200:]) - y[4200:]).mean() < 0.4


def test_a_season_that_has_repeated_is_forecast(random):
    day = np.arange(7300) // 10
    frame = pd.DataFrame({"day": np.datetime64("2023-01-01") + day})
    y = np.sin(day * 4 * np.pi / 365) + random.normal(0, 0.2, 7300)
    assert (
        TableRegressor(time="day").fit(frame[:5800], y[:5800]).score(frame[5800:], y[5800:]) > 0.7
    )


@pytest.mark.parametrize("share", [0.5, 0.05])
def test_a_ridge_for_two_classes_is_the_linear_discriminant(share):
    random = np.random.default_rng(0)
    y = random.random(5000) < share
    x = random.normal(size=(5000, 3)) + np.outer(y, [1.5, -1, 0])
    model = TableClassifier(Ridge()).fit(x, y)
    oracle = LinearDiscriminantAnalysis().fit(x, y)
    assert np.abs(model.predict_proba(x) - oracle.predict_proba(x)).mean() < 0.005
    assert model.predict_proba([[20, -20, 0], [-20, 20, 0]]).min() > 1e-5


@pytest.mark.parametrize("monotone", [None, {"twin": 1}])
def test_columns_that_nearly_repeat_each_other_may_disagree_later(monotone, random):
    x, wobble = random.uniform(0, 10, 1000), random.uniform(-1, 1, 1000)
    frame = pd.DataFrame({"x": x, "twin": x + wobble / 100})
    model = TableRegressor(Ridge(), monotone=monotone).fit(frame, 3 * x + wobble + 10)
    assert_allclose(model.predict(frame), 3 * x + wobble + 10, atol=0.02)
    later = pd.DataFrame({"x": [15, 7, 6], "twin": [15, np.nan, 7]})
    assert_allclose(model.predict(later)[0], 55, atol=0.1)
    assert_allclose(model.predict(later)[1:], [31, 29], atol=5)
