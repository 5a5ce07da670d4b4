"""A stack that drops models after their first fold, and trains the others again on all rows."""

import numpy as np
import pytest

from neurotab import Bagging, Net, Ridge, Stacking, TableClassifier, TableRegressor, Trees

X, NEW = np.random.default_rng(0).normal(size=(2, 1500, 3))
Y = np.abs(X[:, 0]) + X[:, 1] * X[:, 2] + np.random.default_rng(1).normal(0, 0.3, 1500)
MODELS = {"ridge": Ridge(), "net": Net(16, epochs=20), "trees": Trees(4, 100)}


@pytest.mark.parametrize(("kind", "y"), [(TableRegressor, Y), (TableClassifier, Y > 1)])
def test_a_race_drops_only_what_is_far_behind(kind, y):
    whole, raced = (kind(Stacking(MODELS, race=race)).fit(X, y) for race in (False, True))
    assert [line["member"] for line in raced.leaderboard_] == list(MODELS)
    ridge, *others = raced.leaderboard_
    assert ridge["weight"] == 0 and ridge["loss"] != whole.leaderboard_[0]["loss"]  # of one fold
    assert [line["loss"] for line in others] == [line["loss"] for line in whole.leaderboard_[1:]]
    assert not np.isnan(raced.oof_predictions_).any()


@pytest.mark.parametrize(("kind", "y"), [(TableRegressor, Y), (TableClassifier, Y > 1)])
@pytest.mark.parametrize("refit", [0, 1, 2])
def test_refits_that_start_early_on_more_cores_change_nothing(kind, y, refit):
    stack = Stacking(MODELS, race=True, refit=refit)
    alone, threaded = (kind(stack, n_jobs=cores).fit(X, y) for cores in (1, 3))
    np.testing.assert_array_equal(threaded.model_.scores(NEW), alone.model_.scores(NEW))
    assert [own.path for own in threaded.members_] == [own.path for own in alone.members_]


def test_refits_get_half_the_weight_and_leave_the_held_out_scores_alone():
    bag = Bagging(Net(hidden=(), dtype="float32"), 3, folds=3)
    plain, again = (TableRegressor(Stacking([bag], refit=n)).fit(X, Y) for n in (0, 2))
    assert again.cv_score_ == plain.cv_score_
    assert [member.path.split("/")[1] for member in again.members_][3:] == ["refit1", "refit2"]
    on_all = np.c_[NEW, np.ones(1500)] @ np.linalg.lstsq(np.c_[X, np.ones(1500)], Y)[0]
    np.testing.assert_allclose(again.predict(NEW), (plain.predict(NEW) + on_all) / 2, atol=2e-3)
