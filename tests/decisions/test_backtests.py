"""Periods, gaps, refits with a saved model's settings, and presets as learners."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from neurotab import Bagging, Net, NeurotabError, TableClassifier, TableRegressor, load, preset

pytestmark = pytest.mark.filterwarnings("ignore::neurotab.NeurotabWarning")

MEAN = Bagging(Net(hidden=(), dtype="float32"))


@pytest.fixture
def days(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random, step = np.random.default_rng(0), np.random.default_rng(0).permutation(400)
    frame = pd.DataFrame({"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(step, "D")})
    frame = frame.assign(step=step * 1.0, a=random.normal(size=400), size=random.uniform(1, 2, 400))
    return frame.assign(y=step + 10 * frame.a)


@pytest.mark.parametrize(
    ("time", "gap"),
    [
        ("day", None),
        ("day", "30d"),
        ("day", timedelta(30)),
        ("day", np.timedelta64(30, "D")),
        ("step", 30),
    ],
)
def test_each_period_is_scored_by_a_model_of_the_rows_before_its_gap(days, time, gap):
    model = TableRegressor(MEAN, time=time, cv=4, gap=gap, ignore=["day", "step", "size"])
    model.fit(days, "y").save("m.ntab")
    assert [period["rows"] for period in model.periods_] == [50] * 4
    for start, period in zip(range(200, 400, 50), load("m.ntab").periods_, strict=True):
        earlier, own = (
            days[days.step < start - 30 * bool(gap)],
            days[days.step.between(start, start + 49)],
        )
        guess = np.polyval(np.polyfit(earlier.a, earlier.y, 1), own.a)
        assert period["score"]["mae"] == pytest.approx(np.abs(guess - own.y).mean(), rel=1e-3)
        ends = own[time].min(), own[time].max()
        assert (period["first"], period["last"]) == tuple(
            str(e.date() if time == "day" else int(e)) for e in ends
        )
    assert load("m.ntab").fit(days, "y").periods_ == model.periods_


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gap": "7d"}, "give --time"),
        ({"time": "day", "gap": 7}, 'such as "7d"'),
        ({"time": "day", "gap": "-7d"}, 'such as "7d"'),
        ({"time": "step", "gap": "7d"}, "time column's units"),
        ({"time": "day", "gap": "2 years"}, "too long"),
    ],
)
def test_a_gap_that_makes_no_sense_is_refused(days, options, message):
    with pytest.raises(NeurotabError, match=message):
        TableRegressor(MEAN, **options).fit(days, "y")


def test_like_refits_with_every_setting_and_options_override(days, neurotab):
    days.assign(a=days.a.mask(days.step == 5, -7)).to_csv("old.csv", index=False)
    days.assign(a=days.a.mask(days.step == 9, -7))[50:].to_csv("new.csv", index=False)
    options = "-t y --model trees --set depth=2 --monotone a=1 --loss huber --metric mae --seed 4"
    options += " --time day --cv 3 --gap 1w --weight size --ignore step --missing -7"
    result = neurotab(f"fit old.csv -o old.ntab {options}")
    assert "period from" in result.out and "2025-02-03" in result.out
    neurotab(f"fit new.csv -o spelt.ntab {options}")
    neurotab("fit new.csv --like old.ntab -o like.ntab")
    np.testing.assert_array_equal(load("like.ntab").predict(days), load("spelt.ntab").predict(days))
    neurotab("fit new.csv --like like.ntab -o like.ntab --seed 0 --set rounds=3")
    model = load("like.ntab")
    assert (model.random_state, model.model.depth, model.model.rounds, model.gap) == (0, 2, 3, "1w")


def test_like_asks_for_what_a_file_could_not_keep(days, neurotab):
    days.to_csv("new.csv", index=False)
    TableRegressor(MEAN).fit(days, "y", days["size"].to_numpy()).save("m.ntab")
    assert "--weight" in neurotab("fit new.csv --like m.ntab -o new.ntab", status=2).err
    neurotab("fit new.csv --like m.ntab -o new.ntab --weight size")
    assert "--target" in neurotab("fit new.csv -o new.ntab", status=2).err
    assert "COLUMN=1" in neurotab("fit new.csv -t y -o new.ntab --monotone a", status=2).err


def test_a_preset_says_how_to_get_it_as_a_learner(days):
    with pytest.raises(NeurotabError, match=r"neurotab\.preset\('fast'\) gives it as a learner"):
        TableClassifier("fast").set_params(model__hidden=(8,))
    x, y = days[["a", "step"]], days.y > 200
    named = TableClassifier("fast").fit(x, y)
    for learner in (preset("fast"), named.learner_):
        same = TableClassifier(learner).fit(x, y)
        np.testing.assert_array_equal(same.predict_proba(x), named.predict_proba(x))
    changed = TableClassifier(preset("fast")).set_params(model__ramps__model__hidden=(3,))
    assert (
        changed.model.models["ramps"].model.hidden
        == (3,)
        != preset("fast").models["ramps"].model.hidden
    )
