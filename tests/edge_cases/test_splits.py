"""One split policy serves stopping, bagging, stacking, encoding and calibration."""

import numpy as np
import pandas as pd
import pytest
from edge_cases.support import SMALL, error, sample
from numpy.testing import assert_array_equal
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, TimeSeriesSplit

from neurotab import Bagging, Net, NeurotabError, TableRegressor
from neurotab.learners.jobs import Job

X, Y = sample()
GROUPS = np.random.default_rng(0).integers(30, size=300)
DAYS = np.random.default_rng(0).permutation(300) // 10  # ten rows a day, not in order


@pytest.fixture
def trained(monkeypatch):
    """The training rows and held-out rows of every member that reads the table's own rows."""
    seen, runs = [], {kind: kind.run for kind in Job.__subclasses__()}

    def recording(job, *arguments):
        if not job.scope.path.startswith("noise"):
            seen.append((job.rows, job.rows[:0] if job.validation is None else job.validation))
        return runs[type(job)](job, *arguments)

    for kind in runs:
        monkeypatch.setattr(kind, "run", recording)
    return seen


@pytest.mark.parametrize("cv", [3, GroupKFold(3)], ids=["folds", "splitter"])
def test_no_group_is_on_both_sides(regressor, trained, cv):
    regressor(cv=cv).fit(X, Y, groups=[f"customer {group}" for group in GROUPS])
    assert any(len(held) for _, held in trained)
    assert not any(np.isin(GROUPS[rows], GROUPS[held]).any() for rows, held in trained)


@pytest.mark.parametrize("resample", ["folds", "bootstrap"])
def test_with_groups_knowing_the_shop_shows_no_skill(resample):
    y = np.random.default_rng(1).normal(size=30)[GROUPS]
    table = pd.DataFrame({"shop": [f"shop {group}x" for group in GROUPS]})  # not like an id
    net = Net(16, epochs=30, target_encoding=True)
    model = TableRegressor(Bagging(net, resample=resample), n_jobs=1)
    assert model.fit(table, y).cv_score_["r2"] > 0.8
    assert model.fit(table, y, groups=GROUPS).cv_score_["r2"] < 0.1


@pytest.mark.parametrize("way", ["column", "splitter"])
def test_in_time_only_later_rows_are_held_out_and_the_last_are_trained_on(regressor, trained, way):
    times = DAYS if way == "column" else np.arange(300)
    table = X.assign(day=np.datetime64("2024-01-01") + times)
    options = {"time": "day"} if way == "column" else {"cv": TimeSeriesSplit(3)}
    model = regressor(**options).fit(table, Y)
    judged = [(rows, held) for rows, held in trained if len(held)]
    assert judged and all(times[rows].max() < times[held].min() for rows, held in judged)
    assert any(len(np.unique(rows)) == 300 for rows, _ in trained)
    scored = ~np.isnan(model.oof_predictions_)
    assert times[~scored].max() < times[scored].min()  # so equal times share a side
    assert error(model, table, Y) < 0.3


def test_the_final_model_knows_what_only_the_last_rows_show(regressor):
    late = DAYS >= 28
    table = X.assign(day=DAYS, sale=late & (np.arange(300) % 2 == 0))
    model = regressor(time="day").fit(table, Y + 8 * table.sale)
    effect = model.predict(table[late].assign(sale=True)) - model.predict(
        table[late].assign(sale=False)
    )
    assert effect.mean() > 2


def test_a_splitters_own_rows_are_held_out(regressor):
    folds = np.where(np.arange(300) % 4 == 1, 0, -1)
    model = regressor(cv=PredefinedSplit(folds)).fit(X, Y)
    assert_array_equal(np.isnan(model.oof_predictions_), folds < 0)


def test_a_validation_table_stops_and_scores_but_is_not_learnt_from(regressor, trained):
    table, y = sample(80, seed=1)
    table.loc[:9, "colour"] = "pink"
    model = regressor().fit(X, Y, X_val=table, y_val=y)
    assert all(rows.max() < 300 and (held >= 300).all() for rows, held in trained)
    assert model.model_.encoding == regressor().fit(X, Y).model_.encoding
    assert model.cv_score_["rmse"] == pytest.approx(error(model, table, y) * y.std(), rel=1e-3)


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({"cv": KFold(3)}, {"groups": GROUPS}, "a group on both sides"),
        ({"cv": [(range(200), range(100, 300))]}, {}, "a row on both sides"),
        ({"cv": GroupKFold(3)}, {}, "cannot split"),
        ({"cv": 1}, {}, "at least 2"),
        ({"cv": [([0, 1], [2])], "time": "a"}, {}, "not both"),
        ({"time": "colour"}, {}, "cannot order"),
        ({}, {"groups": np.zeros(300)}, "one group"),
        ({}, {"groups": GROUPS[1:]}, "300 rows"),
        ({}, {"X_val": X}, "together"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_splits_that_cannot_be_honoured_are_refused(options, given, message):
    with pytest.raises(NeurotabError, match=message):
        TableRegressor(SMALL, **options).fit(X, Y, **given)
