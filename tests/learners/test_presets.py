"""The presets: accuracy beside a peer, and the honesty of what they say of themselves."""

import itertools
import time

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import roc_auc_score

from neurotab import Net, TableClassifier, TableRegressor


@pytest.mark.parametrize("name", ["fast", "default", "best"])
def test_each_preset_beats_gradient_boosting_on_a_smooth_function(name):
    x, y = make_friedman1(1600, noise=1, random_state=0)
    model = TableRegressor(name).fit(x[:800], y[:800])
    peer = HistGradientBoostingRegressor().fit(x[:800], y[:800])
    assert model.score(x[800:], y[800:]) > peer.score(x[800:], y[800:])
    assert sum(entry["weight"] for entry in model.leaderboard_) == pytest.approx(1)


def test_special_values_of_a_number_are_learned():
    rng = np.random.default_rng(0)
    x = np.c_[rng.integers(60, size=4000) * (rng.random(4000) < 0.3), rng.normal(size=4000)]
    y = np.isin(x[:, 0], [7, 23, 24, 41, 55]) * 5 + x[:, 1] + rng.normal(0, 0.2, 4000)
    models = (TableRegressor(model).fit(x[:3000], y[:3000]) for model in ("default", Net()))
    default, plain = (model.score(x[3000:], y[3000:]) for model in models)
    assert default > 0.9
    assert plain < 0.7


def test_many_levels_are_learned_without_leaking():
    rng = np.random.default_rng(0)
    useful, useless = rng.integers(300, size=5000), rng.integers(1500, size=5000)
    logit = rng.normal(0, 1.5, 300)[useful]
    frame = pd.DataFrame({"useful": useful, "useless": useless}).map("level {}".format)
    y = rng.random(5000) < expit(logit)
    model = TableClassifier("fast").fit(frame[:3000], y[:3000])
    auc = roc_auc_score(y[3000:], model.predict_proba(frame[3000:])[:, 1])
    assert auc > roc_auc_score(y[3000:], logit[3000:]) - 0.06
    assert model.cv_score_["auc"] < auc + 0.02


def test_shuffled_labels_show_no_skill():
    scores = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        model = TableClassifier("fast").fit(rng.normal(size=(1000, 10)), rng.random(1000) < 0.5)
        scores.append([model.cv_score_["auc"], model.cv_score_["log_loss"]])
    auc, log_loss = np.mean(scores, axis=0)
    assert auc < 0.52
    assert log_loss > 0.995 * np.log(2)


def test_intervals_widen_where_the_noise_is_larger():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, (9000, 4))
    y = np.sin(4 * x[:, 0]) + rng.normal(size=9000) * (0.05 + x[:, 1])
    low, high = TableRegressor().fit(x[:3000], y[:3000]).predict_interval(x[3000:]).T
    covered, third = (low <= y[3000:]) & (y[3000:] <= high), (3 * x[3000:, 1]).astype(int)
    assert 0.87 < covered.mean() < 0.94
    assert covered[third == 2].mean() > 0.85
    assert (high - low)[third == 2].mean() > 2.5 * (high - low)[third == 0].mean()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_wide_tables(form):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2500, 150)) * (rng.random((2500, 150)) < 0.2)
    y = x[:, :10].sum(axis=1)
    assert TableRegressor().fit(form(x[:2000]), y[:2000]).score(form(x[2000:]), y[2000:]) > 0.95


def test_a_time_limit_shortens_the_work_and_still_gives_a_model(monkeypatch):
    """On a clock that advances each time it is read, so the machine's speed plays no part."""
    x, y = make_friedman1(1000, random_state=0)
    ticks = itertools.count()
    for clock in ("time", "perf_counter"):
        monkeypatch.setattr(time, clock, lambda: float(next(ticks)))
    model = TableRegressor("best", time_limit=1500, n_jobs=1).fit(x, y)
    assert 1350 < model.model_.summary.seconds < 1650
    assert len(model.leaderboard_) < 8
    assert model.score(x, y) > 0.9
    hurried = TableRegressor("best", time_limit=1e-6, n_jobs=1).fit(x, y)
    assert np.isfinite(hurried.predict_interval(x)).all()


def test_the_telling_numbers_among_many_are_embedded():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 200))
    y = 2.0 * (x[:, 150] > 0.5) + np.abs(x[:, 199]) + rng.normal(0, 0.3, 1000)
    chosen = TableRegressor(Net(8, ramps=4)).fit(x, y).graph_.nodes["telling_numbers"].columns
    assert len(chosen) == 40
    assert {150, 199} <= set(chosen)


def test_intervals_follow_the_row_weights():
    rng = np.random.default_rng(0)
    x, noisy = rng.normal(size=(3000, 2)), rng.random(3000) < 0.5
    y = x[:, 0] + rng.normal(size=3000) * np.where(noisy, 3, 0.2)
    model = TableRegressor("fast").fit(x, y, np.where(noisy, 1e-6, 1))
    assert np.diff(model.predict_interval(x)).mean() == pytest.approx(2 * 1.645 * 0.2, rel=0.25)
