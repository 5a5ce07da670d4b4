"""Bagging, boosting and stacking against their definitions, worked out from their members."""

import numpy as np
import oracle
import pytest
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.model_selection import GridSearchCV, cross_val_predict

from neurotab import (
    Bagging,
    Boosting,
    Net,
    NeurotabError,
    Stacking,
    TableClassifier,
    TableRegressor,
)
from neurotab.data.splits import SplitPolicy

SMALL = Net(8, epochs=10, min_steps=150)
LINE = Net(hidden=())


def classes(count, rows=500):
    return make_classification(rows, 6, n_informative=4, n_classes=count, random_state=count)


def values_in(model, x):
    return oracle.forward(model.graph_, model.model_.encode(x))


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("combine", ["probabilities", "logits", "vote"])
def test_a_bag_combines_its_members_as_asked(combine, count):
    x, y = classes(count)
    model = TableClassifier(Bagging(SMALL, 3, combine=combine)).fit(x, y)
    values = values_in(model, x)
    logits = np.array([values[f"{member.path}/output"] for member in model.members_])
    logits = np.concatenate([0 * logits, logits], axis=2) if count == 2 else logits
    mean = {
        "probabilities": softmax(logits, axis=2).mean(axis=0),
        "logits": softmax(logits.mean(axis=0), axis=1),
        "vote": np.eye(count)[logits.argmax(axis=2)].mean(axis=0),
    }[combine]
    power = model.graph_.nodes["calibrated"].factors[0]
    expected = np.maximum(mean, 1e-12) ** power
    np.testing.assert_allclose(
        model.predict_proba(x), expected / expected.sum(1)[:, None], atol=1e-5
    )


def test_a_rows_out_of_fold_prediction_comes_from_the_member_that_left_it_out():
    x, y = make_friedman1(300, noise=1, random_state=0)
    model = TableRegressor(Bagging(LINE)).fit(x, y)
    policy, ones = SplitPolicy(y), np.c_[x, np.ones(300)]
    for training, held in policy.folds(np.arange(300), 5, 0):
        expected = ones[held] @ np.linalg.lstsq(ones[training], y[training])[0]
        np.testing.assert_allclose(model.oof_predictions_[held], np.maximum(expected, 0), atol=1e-4)
    assert model.cv_score_["rmse"] == pytest.approx(
        np.mean((model.oof_predictions_ - y) ** 2) ** 0.5
    )


def test_a_bootstrap_draws_with_replacement_and_scores_the_rest():
    training, held = SplitPolicy(np.zeros(5000)).bootstrap(np.arange(5000), 0)
    assert len(training) == 5000
    assert np.array_equal(held, np.setdiff1d(np.arange(5000), training))
    assert len(held) / 5000 == pytest.approx(np.exp(-1), abs=0.02)
    x, y = make_friedman1(1000, random_state=0)
    model = TableRegressor(Bagging(SMALL, 2, resample="bootstrap")).fit(x, y)
    assert np.isnan(model.oof_predictions_).mean() == pytest.approx((1 - np.exp(-1)) ** 2, abs=0.05)


def test_boosting_a_line_shrinks_the_residual_geometrically():
    x, y = make_friedman1(200, random_state=0)
    model = TableRegressor(Boosting(LINE, 3, shrinkage=0.5, early_stopping=False)).fit(x, y)
    ones = np.c_[x, np.ones(200)]
    best = ones @ np.linalg.lstsq(ones, y)[0]
    np.testing.assert_allclose(model.predict(x), y.mean() + 0.875 * (best - y.mean()), atol=1e-4)


def test_boosting_a_line_on_logits_is_newtons_method():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (400, 3))
    y = rng.random(400) < expit(x @ [0.5, -0.4, 0.2])
    model = TableClassifier(Boosting(LINE, 5, shrinkage=1, early_stopping=False)).fit(x, y)
    exact = TableClassifier(LINE).fit(x, y)
    np.testing.assert_allclose(model.predict_proba(x), exact.predict_proba(x), atol=1e-4)


@pytest.mark.parametrize("count", [2, 3])
def test_adaboost_weights_its_rounds_by_samme(count):
    x, y = classes(count)
    weak = Net(1, epochs=5, min_steps=100, early_stopping=False)
    model = TableClassifier(Boosting(weak, 4, method="adaboost", shrinkage=1, early_stopping=False))
    values = values_in(model.fit(x, y), x)
    weights, votes = np.ones(len(y)), np.zeros((len(y), count))
    assert len(model.leaderboard_) > 1
    for entry in model.leaderboard_:
        scores = values[f"{entry['member']}/output"]
        guess = (scores[:, 0] > 0) * 1 if count == 2 else scores.argmax(axis=1)
        error = np.average(guess != y, weights=weights)
        say = np.log((1 - error) / error) + np.log(count - 1)
        assert entry["weight"] == pytest.approx(say)
        weights *= np.exp(say * (guess != y))
        votes += say * np.eye(count)[guess]
    np.testing.assert_array_equal(model.predict(x), votes.argmax(axis=1))


def test_boosting_keeps_the_round_with_the_lowest_held_out_loss():
    x, y = make_friedman1(300, noise=3, random_state=0)
    model = TableRegressor(Boosting(SMALL, 60, shrinkage=0.8)).fit(x, y)
    losses = [entry["loss"] for entry in model.leaderboard_]
    assert len(losses) < 60
    assert losses[-1] == min(losses)
    assert model.cv_score_["rmse"] == pytest.approx((2 * losses[-1]) ** 0.5 * y.std(), rel=1e-3)


@pytest.mark.parametrize(("loss", "level"), [("poisson", None), ("quantile:0.8", 0.8)])
def test_boosting_follows_other_losses(loss, level):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (3000, 2))
    mean = np.exp(2 + x[:, 0])
    y = rng.poisson(mean) + (rng.random(3000) if level else 0)
    predicted = TableRegressor(Boosting(SMALL), loss=loss).fit(x, y).predict(x)
    if level:
        assert np.mean(y <= predicted) == pytest.approx(level, abs=0.04)
    else:
        assert np.abs(predicted / mean - 1).mean() < 0.06


def test_a_member_of_weight_zero_leaves_the_graph():
    x, y = make_friedman1(600, random_state=0)
    models = {"good": Net(32), "idle": Net(2, learning_rate=0, epochs=1)}
    model = TableRegressor(Stacking(models)).fit(x, y)
    assert [(e["member"], e["weight"]) for e in model.leaderboard_] == [("good", 1), ("idle", 0)]
    assert not [name for name in model.graph_.nodes if name.startswith("idle")]


@pytest.mark.parametrize("combiner", [None, LINE])
def test_a_combiner_is_not_fooled_by_a_member_that_memorises(combiner):
    rng = np.random.default_rng(0)
    x, fresh = rng.normal(size=(2, 300, 8))
    y = x[:, 0] + rng.normal(size=300)
    memoriser = Net((64, 64), early_stopping=False, weight_decay=0, epochs=300)
    assert TableRegressor(memoriser).fit(x, y).score(x, y) > 0.95
    model = TableRegressor(Stacking([memoriser, LINE], combiner=combiner)).fit(x, y)
    assert np.mean((model.predict(fresh) - fresh[:, 0]) ** 2) < 0.1


@pytest.mark.parametrize(
    "learner",
    [
        Bagging(Boosting(SMALL, 3), 2),
        Boosting(Bagging(SMALL, 2, resample="bootstrap"), 4, shrinkage=0.8),
        Bagging(Stacking([SMALL, Bagging(SMALL)], combiner=Net(hidden=(), l2=1e-3)), 2),
        Stacking([Stacking([SMALL]), Boosting(SMALL, 2, method="adaboost")]),
    ],
)
def test_learners_nest_and_threads_change_nothing(learner):
    x, y = classes(3)
    one, many = (TableClassifier(clone(learner), n_jobs=n).fit(x, y) for n in (1, 3))
    np.testing.assert_array_equal(one.predict_proba(x), many.predict_proba(x))
    assert one.score(x, y) > 0.6
    for member in one.members_:
        assert f"{member.path}/output" in one.graph_.nodes


def test_a_grid_search_reaches_inside_a_learner():
    x, y = make_friedman1(300, random_state=0)
    search = GridSearchCV(
        TableRegressor(Bagging(Net(), 2)), {"model__model__hidden": [(), (32,)]}, cv=2
    )
    assert search.fit(x, y).best_params_ == {"model__model__hidden": (32,)}


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (Bagging(combine="vote"), "vote needs classes"),
        (Bagging(n=0), "n must be a whole number"),
        (Boosting(method="adaboost"), "AdaBoost needs"),
        (Boosting("fast"), "model must be a learner"),
        (Stacking([]), "at least one learner"),
        ("quick", "not one of 'fast', 'default', 'best'"),
    ],
)
def test_bad_settings_are_named(learner, message):
    with pytest.raises(NeurotabError, match=message):
        TableRegressor(learner).fit(*make_friedman1(50, random_state=0))


def test_a_grid_search_reaches_default_and_stacked_networks():
    bag = TableRegressor(Bagging()).set_params(model__model__hidden=3)
    assert bag.model.model.hidden == 3
    assert Bagging().model is None
    stack = clone(TableRegressor(Stacking([Net(), Boosting()])))
    stack.set_params(model__net1__hidden=4, model__boosting2=Net(5))
    assert [net.hidden for net in clone(stack).model.networks()[::5]] == [(4,), (5,)]


def test_a_combiner_keeps_its_models_loss():
    x, y = make_friedman1(1500, noise=3, random_state=0)
    high = Net(16, loss="quantile", quantile=0.9)
    model = TableRegressor(Stacking([high, high], combiner=LINE)).fit(x, y)
    assert np.mean(y <= model.predict(x)) == pytest.approx(0.9, abs=0.04)


def test_a_linear_combiner_of_rates_is_as_good_as_their_mean():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 3))
    y = rng.poisson(np.exp(x[:, 0]))
    stacks = (Stacking([Net(), Net()], combiner=combiner) for combiner in (None, LINE))
    mean, combined = (TableRegressor(stack, loss="poisson").fit(x, y) for stack in stacks)
    assert combined.cv_score_["rmse"] < 1.1 * mean.cv_score_["rmse"]
    assert combined.score(x, y) > mean.score(x, y) - 0.05


@pytest.mark.parametrize("learner", [SMALL, LINE, Boosting(SMALL, 2), Bagging(SMALL)])
def test_cv_scores_every_fold_under_any_learner(learner):
    model = TableRegressor(learner, cv=4).fit(*make_friedman1(200, random_state=0))
    assert np.isfinite(model.oof_predictions_).all()


def test_several_labels_can_be_cross_validated():
    x = np.random.default_rng(0).normal(size=(300, 3))
    shares = cross_val_predict(TableClassifier(SMALL), x, x > 0, cv=2, method="predict_proba")
    assert np.mean((shares > 0.5) == (x > 0)) > 0.9
