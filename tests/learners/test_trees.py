"""`Trees`, against a naive search, scikit-learn's boosting and known answers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor

from neurotab import Bagging, Boosting, NeurotabError, TableClassifier, TableRegressor, Trees, load

EXACT = {"early_stopping": False, "subsample": 1, "columns": 100, "noise": 0}


def naive_boosting(x, y, weights, depth, rounds, rate, l2, binary):
    """Tries every cut of every column, at every level."""
    mean = (weights @ y + 0.25 * binary) / (weights.sum() + 0.5 * binary)
    nets = np.full(len(y), np.log(mean / (1 - mean)) if binary else mean)
    for _ in range(rounds):
        guess = expit(nets) if binary else nets
        g, h = guess - y, guess * (1 - guess) if binary else np.ones(len(y))
        g, h = weights * g, weights * (np.maximum(h, np.abs(g) / 4) if binary else h)
        leaf, step = np.zeros(len(y), int), np.full(len(y), -g.sum() / (h.sum() + l2))
        for _ in range(depth):
            options = [2 * leaf + (c > cut) for c in x.T for cut in np.unique(c)[:-1]]
            gains = [(np.bincount(o, g) ** 2 / (np.bincount(o, h) + l2)).sum() for o in options]
            leaf = options[np.argmax(gains)]
            step = (l2 * step - np.bincount(leaf, g)[leaf]) / (np.bincount(leaf, h)[leaf] + l2)
        nets += rate * step
    return expit(nets) if binary else nets


@pytest.mark.parametrize("binary", [False, True])
def test_it_is_the_naive_algorithm(binary):
    random = np.random.default_rng(0)
    x, weights = random.integers(12, size=(403, 5)).astype(float), random.uniform(0.5, 1.5, 403)
    y = (x[:, 0] > 3) * (x[:, 1] < 7) + x[:, 2] / 9 + random.normal(0, 0.4, 403)
    y = (y > 1) * 1.0 if binary else y
    trees = Trees(3, 6, learning_rate=0.5, l2=2, **EXACT)
    model = (TableClassifier if binary else TableRegressor)(trees).fit(x, y, weights)
    found = model.predict_proba(x)[:, 1] if binary else model.predict(x)
    expected = naive_boosting(x, y, weights / weights.mean(), 3, 6, 0.5, 2, binary)
    assert_allclose(found, expected, atol=1e-4)


def test_it_matches_a_peer_on_any_number_of_threads_and_after_saving(tmp_path):
    x, y = make_friedman1(3000, noise=1, random_state=0)
    one, two = (TableRegressor(Bagging(Trees()), n_jobs=n).fit(x[:1500], y[:1500]) for n in (1, 2))
    peer = HistGradientBoostingRegressor().fit(x[:1500], y[:1500])
    assert one.score(x[1500:], y[1500:]) > peer.score(x[1500:], y[1500:])
    two.save(tmp_path / "m.ntab")
    assert_array_equal(one.predict(x), load(tmp_path / "m.ntab").predict(x))


@pytest.fixture(scope="module")
def steps():
    random = np.random.default_rng(0)
    x = random.uniform(size=(4000, 3))
    return x, 1 + 4.0 * (x[:, 0] > 0.5), random


def test_counts(steps):
    x, mean, random = steps
    model = TableRegressor(Trees(), loss="poisson").fit(x, random.poisson(mean))
    assert np.median(np.abs(model.predict(x) / mean - 1)) < 0.08


def test_quantiles(steps):
    x, mean, random = steps
    model = TableRegressor(Trees(loss="quantile:0.9")).fit(x, mean * random.exponential(size=4000))
    assert np.median(np.abs(model.predict(x) / (mean * np.log(10)) - 1)) < 0.12


def test_many_classes_labels_and_targets(steps):
    x, _, _ = steps
    both = (x[:, :2] > 0.3).astype(int)
    for model, y in (
        (TableClassifier, both @ [1, 2]),
        (TableClassifier, both),
        (TableRegressor, both),
    ):
        assert model(Trees()).fit(x[:2000], y[:2000]).score(x[2000:], y[2000:]) > 0.95


def test_a_gap_is_told_from_the_median_in_one_cut(steps):
    x, _, _ = steps
    frame = pd.DataFrame({"a": np.where(x[:, 1] < 0.2, np.nan, x[:, 0])})
    y = ~(frame.a > 0.7)
    assert (
        TableClassifier(Trees(1, 1, learning_rate=1, **EXACT)).fit(frame, y).score(frame, y) > 0.98
    )


def test_as_rounds_of_boosting(steps):
    x, mean, _ = steps
    assert TableRegressor(Boosting(Trees(rounds=20), 8)).fit(x, mean).score(x, mean) > 0.95


@pytest.mark.parametrize("wrong", [{"depth": 9}, {"bins": 1}, {"rounds": 0}, {"loss": "hinge"}])
def test_bad_parameters_are_named(wrong):
    with pytest.raises(NeurotabError, match=next(iter(wrong))):
        TableRegressor(Trees(**wrong)).fit(np.eye(9), np.arange(9))


def test_a_sparse_matrix_is_refused():
    with pytest.raises(NeurotabError, match="sparse"):
        TableRegressor(Trees()).fit(sparse.eye_array(9).tocsr(), np.arange(9))
