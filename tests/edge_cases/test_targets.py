"""Awkward targets, row counts and weights, under every learner."""

import numpy as np
import pandas as pd
import pytest
from edge_cases.support import error, sample
from numpy.testing import assert_allclose, assert_array_equal

from neurotab import NeurotabError, load

X, Y = sample()
NEW, NEW_Y = sample(seed=1)
pytestmark = pytest.mark.filterwarnings("ignore:.*separable")


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [-3, 10, 700], ["1", "01", "b"]])
def test_the_same_labels_come_back(classifier, labels, tmp_path):
    def label(y):
        return np.array(labels)[np.digitize(y, [0, 2][: len(labels) - 1])]

    classifier().fit(X, label(Y)).save(tmp_path / "model.ntab")
    model = load(tmp_path / "model.ntab")
    assert model.classes_.tolist() == sorted(labels)
    assert {type(value) for value in model.predict(NEW).tolist()} == {type(labels[0])}
    assert np.mean(model.predict(NEW) == label(NEW_Y)) > 0.8


def test_a_class_with_one_row(classifier):
    y = np.where(Y > 0, "high", "low")
    y[5] = "odd"
    model = classifier().fit(X, y)
    shares = model.predict_proba(NEW)
    assert model.classes_.tolist() == ["high", "low", "odd"]
    assert_allclose(shares.sum(axis=1), 1)
    assert shares[:, 2].mean() < 0.05
    assert np.mean(model.predict(NEW) == np.where(NEW_Y > 0, "high", "low")) > 0.9


def test_a_gap_in_the_target_is_named(regressor, classifier):
    gaps = np.isin(np.arange(300), [4, 17])
    with pytest.raises(NeurotabError, match=r"2 rows \(4, 17,"):
        regressor().fit(X, np.where(gaps, np.nan, Y))
    with pytest.raises(NeurotabError, match=r"2 rows \(4, 17,"):
        classifier().fit(X, X.colour.mask(gaps))


@pytest.mark.parametrize(("shift", "unit"), [(1e6, 1), (0, 1e-6), (0, 1e9)])
def test_a_target_in_any_units(regressor, shift, unit):
    model = regressor().fit(X, shift + unit * Y)
    assert error(model, NEW, shift + unit * NEW_Y) < 0.3


def test_a_target_with_a_long_tail(regressor):
    model = regressor().fit(X, np.exp(Y / 2))
    predicted = model.predict(NEW)
    assert predicted.min() >= 0
    assert predicted.mean() == pytest.approx(np.exp(NEW_Y / 2).mean(), rel=0.3)
    assert error(model, NEW, np.exp(NEW_Y / 2)) < 0.85


@pytest.mark.parametrize("rows", [5, 20, 33, 41])  # batches hold 32, and a fifth may be held out
def test_few_rows_give_a_trained_model(regressor, classifier, rows):
    table = np.linspace(-1, 1, rows)[:, None]
    assert error(regressor().fit(table, 3 * table[:, 0]), table, 3 * table[:, 0]) < 0.6
    shares = classifier().fit(table, table[:, 0] > 0).predict_proba(table)[:, 1]
    assert shares[-1] - shares[0] > 0.2


def test_only_the_ratios_of_weights_count(regressor):
    def predictions(weights):
        return regressor().fit(X, Y, weights).predict(NEW)

    uneven = np.random.default_rng(0).uniform(0.5, 2, 300)
    assert_array_equal(predictions(np.ones(300)), predictions(None))
    assert_array_equal(predictions(uneven * 1e-7), predictions(uneven))


@pytest.mark.parametrize("cv", [None, 3])
def test_rows_of_weight_zero_have_no_influence(regressor, cv):
    junk = NEW[:40].assign(a=1e4, colour="pink")
    weights = np.r_[np.zeros(40), np.ones(300)]
    model = regressor(cv=cv).fit(pd.concat([junk, X]), np.r_[NEW_Y[:40] * 1e3, Y], weights)
    clean = regressor(cv=cv).fit(X, Y)
    assert_array_equal(model.predict(NEW), clean.predict(NEW))
    assert model.cv_score_ == clean.cv_score_


def test_rare_classes_are_calibrated_unless_balanced(classifier):
    def rare(rows, seed):
        random = np.random.default_rng(seed)
        table = random.normal(size=(rows, 2))
        return table, random.logistic(size=rows) < 2 * table[:, 0] - 6.3  # one row in 90

    training, (table, y) = rare(2500, 0), rare(20_000, 1)
    plain, balanced = (classifier(class_weight=w).fit(*training) for w in (None, "balanced"))
    assert plain.predict_proba(table)[:, 1].mean() == pytest.approx(training[1].mean(), rel=0.5)
    assert plain.predict(table)[y].mean() < 0.3 and balanced.predict(table)[y].mean() > 0.6
