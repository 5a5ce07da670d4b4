"""The table estimators' options, and the answers that they give."""

import pickle

import numpy as np
import pandas as pd
import pytest
from edge_cases.support import LEARNERS, SMALL, sample
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import metrics

from neurotab import Net, NeurotabError, NeurotabWarning, TableClassifier, TableRegressor, load

X, Y = sample(400)
NEW, NEW_Y = sample(1000, seed=1)
LABELS = np.where(Y + np.random.default_rng(2).logistic(size=400) > 1, "stay", "leave")
BAG = LEARNERS["bagging"]
under_every_learner = pytest.mark.parametrize("learner", LEARNERS.values(), ids=list(LEARNERS))


@pytest.mark.parametrize(("positive", "column"), [(None, 1), ("leave", 0)])
def test_the_threshold_is_for_the_positive_class_and_is_saved(positive, column, tmp_path):
    TableClassifier(BAG, threshold=0.2, positive=positive).fit(X, LABELS).save(tmp_path / "m")
    model = load(tmp_path / "m")
    shares = model.predict_proba(NEW)
    assert_array_equal(model.predict(NEW) == model.classes_[column], shares[:, column] >= 0.2)
    assert_array_equal(shares, TableClassifier(BAG).fit(X, LABELS).predict_proba(NEW))
    assert (model.threshold, model.positive) == (0.2, positive)


@under_every_learner
def test_class_weights_shift_the_odds_and_calibration_keeps_them(learner):
    y = np.where(np.arange(400) % 2, "a", "b")  # nothing predicts it
    model = TableClassifier(learner, class_weight={"a": 4}).fit(X, y)
    assert model.predict_proba(NEW)[:, 0].mean() == pytest.approx(0.8, abs=0.08)


@under_every_learner
def test_the_quantile_loss_leaves_its_share_below(learner):
    model = TableRegressor(learner, loss="quantile:0.9").fit(X, Y + NEW_Y[:400])
    assert np.mean(model.predict(NEW) > NEW_Y + NEW_Y[::-1]) == pytest.approx(0.9, abs=0.07)


@under_every_learner
def test_the_poisson_loss_finds_the_rate(learner):
    counts = np.random.default_rng(0).poisson(np.exp(1 + X.a / 2))
    rates = TableRegressor(learner, loss="poisson").fit(X, counts).predict(NEW)
    assert rates.min() >= 0
    assert np.median(np.abs(rates / np.exp(1 + NEW.a / 2) - 1)) < 0.2


@under_every_learner
def test_a_target_that_was_never_negative_stays_so(learner):
    model = TableRegressor(learner, cv=3).fit(X, np.maximum(Y, 0))
    far = NEW.assign(a=NEW.a - 3)
    assert model.predict(far).min() >= 0 and np.nanmin(model.oof_predictions_) >= 0
    assert model.predict_interval(far).min() == 0


def test_out_of_fold_predictions_give_the_score_and_stay_out_of_the_file(tmp_path):
    weights = np.random.default_rng(0).integers(3, size=400)
    used = weights > 0
    model = TableClassifier(BAG).fit(X, LABELS, weights)
    shares, judge = model.oof_predictions_[used], {"sample_weight": weights[used]}
    assert np.isnan(model.oof_predictions_[~used]).all()
    second = LABELS[used] == model.classes_[1]
    assert model.cv_score_ == pytest.approx(
        {
            "log_loss": metrics.log_loss(LABELS[used], shares, **judge),
            "accuracy": np.average(
                model.classes_[shares.argmax(1)] == LABELS[used], None, weights[used]
            ),
            "auc": metrics.roc_auc_score(LABELS[used], shares[:, 1], **judge),
            "average_precision": metrics.average_precision_score(second, shares[:, 1], **judge),
            "brier": metrics.brier_score_loss(second, shares[:, 1], **judge),
        },
        rel=1e-5,
    )
    model.save(tmp_path / "m")
    assert load(tmp_path / "m").cv_score_ == model.cv_score_
    assert not hasattr(load(tmp_path / "m"), "oof_predictions_")


def test_a_network_that_holds_nothing_out_has_a_score_only_with_cv():
    model = TableRegressor(Net(hidden=())).fit(X, Y)
    assert model.cv_score_ is None and model.oof_predictions_ is None
    with pytest.raises(NeurotabError, match="held-out rows"):
        model.predict_interval(NEW)
    scored = TableRegressor(Net(hidden=()), cv=4).fit(X, Y)
    assert_array_equal(scored.predict(NEW), model.predict(NEW))
    assert scored.cv_score_["r2"] == pytest.approx(metrics.r2_score(Y, scored.oof_predictions_))


@under_every_learner
def test_several_outputs_are_each_scaled_and_scored(learner):
    def targets(table, y):
        return pd.DataFrame({"tiny": y * 1e-5, "huge": 1e6 * (table.a + table.b)})

    model = TableRegressor(learner, cv=3).fit(X, targets(X, Y))
    truth = targets(NEW, NEW_Y).to_numpy()
    assert (metrics.r2_score(truth, model.predict(NEW), multioutput="raw_values") > 0.9).all()
    assert [part["r2"] > 0.9 for part in model.cv_score_["outputs"].values()] == [True, True]
    bounds = model.predict_interval(NEW)
    assert bounds.shape == (1000, 2, 2)
    assert np.mean((bounds[:, 0, 0] <= truth[:, 0]) & (truth[:, 0] <= bounds[:, 0, 1])) > 0.75


@pytest.mark.filterwarnings("ignore:.*separable")
@under_every_learner
def test_several_labels(learner):
    def labels(table, y):
        return pd.DataFrame({"high": y > 1, "both": table.a + table.b > 0})

    model = TableClassifier(learner).fit(X, labels(X, Y))
    assert_array_equal(model.predict(NEW), model.predict_proba(NEW) > 0.5)
    assert ((model.predict(NEW) == labels(NEW, NEW_Y)).mean() > 0.9).all()


@pytest.mark.parametrize("name", [name for name in LEARNERS if name != "trees"])
def test_sparse_rows_and_pickles_and_files_agree(name, tmp_path):
    rows = sparse.random_array((300, 10), density=0.3, rng=0, format="csr")
    model = TableRegressor(LEARNERS[name]).fit(rows, rows @ np.arange(10))
    model.save(tmp_path / "m")
    assert model.score(rows, rows @ np.arange(10)) > 0.9
    for same in (load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert_allclose(same.predict(rows.toarray()), model.predict(rows), atol=1e-4)


def test_a_column_that_gives_the_target_away_is_named():
    with pytest.warns(NeurotabWarning, match="'refund' alone predicts"):
        TableClassifier(SMALL).fit(X.assign(refund=LABELS == "leave"), LABELS)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (TableRegressor("quick"), Y, "'fast', 'default', 'best'"),
        (TableRegressor(SMALL, loss="hinge"), Y, "not one of squared, huber"),
        (TableRegressor(SMALL, loss="poisson"), Y, "never be negative"),
        (TableRegressor(SMALL, time_limit=0), Y, "time_limit"),
        (TableRegressor(SMALL), Y[1:], "400 rows and 399"),
        (TableClassifier(SMALL, loss="poisson"), LABELS, "does not apply"),
        (TableClassifier(SMALL, threshold=2), LABELS, "threshold"),
        (TableClassifier(SMALL, threshold=0.3), X.colour, "two classes"),
        (TableClassifier(SMALL, positive="go"), LABELS, "'leave', 'stay'"),
        (TableClassifier(SMALL, class_weight={"go": 2}), LABELS, "'leave', 'stay'"),
        (TableClassifier(SMALL, class_weight={"stay": 0, "leave": 0}), LABELS, "all zero"),
    ],
)
def test_mistakes_are_named(model, y, message):
    with pytest.raises(NeurotabError, match=message):
        model.fit(X, y)
