"""Losses for amounts, their scores, and exposures."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn import metrics

from neurotab import Bagging, Boosting, Net, NeurotabError, TableRegressor, Trees, load

pytestmark = pytest.mark.filterwarnings("ignore::neurotab.NeurotabWarning")

POWERS = {"poisson": 1, "tweedie:1.3": 1.3, "gamma": 2}
SMALL = Net(16, epochs=15)


def policies(count, seed, loss="tweedie"):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count, 2)), columns=["a", "b"])
    frame["years"] = random.uniform(0.05, 2, count)
    mean = frame.years * np.exp(0.6 * frame.a - 0.3 * frame.b)
    claims = 2 * mean if loss == "gamma" else 2 * random.poisson(mean)
    return (
        frame,
        random.gamma(claims + (loss == "gamma"), 250 * mean / (mean + 0.5 * (loss == "gamma"))),
        500 * mean,
    )


@pytest.mark.parametrize("learner", ["fast", SMALL, Trees(), Boosting(SMALL, 6)], ids=str)
@pytest.mark.parametrize("loss", POWERS)
def test_a_mean_is_learned_adds_up_and_is_scored_by_its_deviance(loss, learner):
    frame, y, _ = policies(4000, 0, loss)
    weights = np.random.default_rng(0).integers(1, 4, 4000)
    model = TableRegressor(learner, loss=loss, exposure="years").fit(frame, y, weights)
    assert model.predict(frame) @ weights == pytest.approx(y @ weights, rel=1e-5)
    new, later, truth = policies(4000, 1, loss)
    assert np.median(np.abs(model.predict(new) / truth - 1)) < 0.12
    deviance = metrics.mean_tweedie_deviance(later, model.predict(new), power=POWERS[loss])
    assert model.evaluate(new, later)["deviance"] == pytest.approx(deviance)
    assert model.cv_score_["deviance"] == pytest.approx(deviance, rel=0.15)
    assert "deviance" not in model.evaluate(new, later - 1000)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:statsmodels")
@pytest.mark.parametrize("loss", POWERS)
def test_a_linear_net_is_the_generalised_linear_model(loss):
    frame, y, _ = policies(2000, 0, loss)
    model = TableRegressor(Net(hidden=()), loss=loss, exposure="years").fit(frame, y)
    family = sm.families.Tweedie(var_power=POWERS[loss])
    inputs = sm.add_constant(frame[["a", "b"]])
    oracle = sm.GLM(y / frame.years, inputs, family, var_weights=frame.years).fit()
    found = model.coefficients_
    assert (found.names, found.link) == (("a", "b"), "log")
    np.testing.assert_allclose([*found.intercept, *found.weights[:, 0]], oracle.params, atol=1e-4)
    np.testing.assert_allclose(model.predict(frame), oracle.predict() * frame.years, rtol=1e-3)


@pytest.mark.parametrize("loss", [None, "tweedie", "quantile:0.8", "huber"])
def test_the_exposure_multiplies_everywhere(loss, tmp_path):
    frame, y, _ = policies(1000, 0)
    y = y if loss == "tweedie" else y - 800 * frame.years  # a rate may be negative
    model = TableRegressor("fast", loss=loss, exposure="years").fit(frame, y)
    rows = frame[:50].assign(years=np.r_[0, 30, frame.years[2:50]])
    rates = model.predict(rows.assign(years=1))
    close = {"rtol": 1e-4, "atol": 0.1}
    np.testing.assert_allclose(model.predict(rows), rates * rows.years, **close)
    np.testing.assert_allclose(model.jacobian(rows, ["years"])[:, 0, 0], rates, **close)
    found = model.explain(rows)
    sums = found.contributions.sum(axis=1)
    np.testing.assert_allclose(sums, rates * rows.years - found.typical, rtol=0.01, atol=1)

    model.to_onnx(tmp_path / "m.onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "m.onnx")
    rows.loc[47:, "years"] = np.nan, -1, np.inf
    answers = session.run(None, {name: rows[name].to_numpy() for name in rows})[0].ravel()
    np.testing.assert_allclose(answers[:47], (rates * rows.years)[:47], **close)
    assert np.isnan(answers[47:]).all()


def test_an_exposure_may_be_constant_or_zero_and_is_no_input():
    frame, y, _ = policies(300, 0)
    model = TableRegressor(SMALL, loss="poisson", exposure="years").fit(frame.assign(years=2), y)
    assert model.predict(frame.assign(years=1)).sum() == pytest.approx(y.sum() / 2, rel=1e-5)
    frame.loc[y == 0, "years"] *= np.arange((y == 0).sum()) % 2
    assert model.fit(frame, y).predict(frame).sum() == pytest.approx(y.sum(), rel=1e-5)


def test_a_long_file_has_its_exposure_too(neurotab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame, y, _ = policies(40_000, 0)
    frame.assign(y=y).to_csv("rows.csv", index=False)
    options = "--loss tweedie:1.4 --exposure YEARS --monotone b=-1 --model net --set epochs=1"
    result = neurotab(f"fit rows.csv -t y -o m.ntab {options} --memory 2MB")
    assert "from disk" in result.err and "deviance" in result.out
    assert "never rises with a rise in 'b'" in result.out and "proportion to 'years'" in result.out
    assert load("m.ntab").predict(frame).sum() == pytest.approx(y.sum(), rel=1e-5)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.nan, "has a gap"),
        (-1, "the value -1"),
        (np.inf, "the value inf"),
        (0, "no rate can explain"),
    ],
)
def test_an_exposure_that_is_no_amount_is_refused(value, message):
    frame, y, _ = policies(100, 0)
    model, wrong = TableRegressor(SMALL, exposure=2).fit(frame, y), frame.copy()
    wrong.loc[y.argmax(), "years"] = value
    for call in (lambda: model.predict(wrong), lambda: model.fit(wrong, y))[not value :]:
        with pytest.raises(NeurotabError, match=message):
            call()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "gamma"}, "above 0 under the gamma loss"),
        ({"loss": "tweedie:2"}, 'above 1 and below 2.*"gamma"'),
        ({"loss": "huber:5000"}, "in median absolute deviations"),
        ({"loss": "gamma:2"}, "is not one of"),
        ({"exposure": np.ones(100)}, "must name a column"),
        ({"exposure": "years", "monotone": {"years": 1}}, "is the exposure"),
        ({"exposure": "years", "categorical": "years"}, "must hold numbers"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(NeurotabError, match=message):
        TableRegressor(**options).fit(*policies(100, 0)[:2])


@pytest.mark.parametrize("learner", ["fast", SMALL, Trees(), Boosting(SMALL, 8)], ids=str)
def test_huber_s_loss_ignores_wild_targets(learner):
    random = np.random.default_rng(0)
    x, new = random.normal(size=(2, 2000, 2))
    y = np.abs(x[:, 0]) + x[:, 1] + random.normal(0, 0.1, 2000)
    y[::25] += random.uniform(100, 1e4, 80)
    model = TableRegressor(learner, loss="huber").fit(x, y)
    assert model.score(new, np.abs(new[:, 0]) + new[:, 1]) > 0.95


def test_a_quantile_is_scored_by_its_own_loss_against_the_overall_one(
    neurotab, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    frame, y, _ = policies(3000, 0)
    model = TableRegressor(Bagging(SMALL), loss="quantile:0.9").fit(frame, pd.Series(y, name="y"))
    found = model.evaluate(frame, y)
    for scores, guess in ((found, model.predict(frame)), (found["baseline"], np.quantile(y, 0.9))):
        loss = metrics.mean_pinball_loss(y, guess + 0 * y, alpha=0.9)
        assert scores["pinball"] == pytest.approx(loss) and abs(scores["share_below"] - 0.9) < 0.02
    model.save("m.ntab")
    frame.assign(y=y).to_csv("rows.csv", index=False)
    neurotab("report m.ntab rows.csv -o page.html")
    for text in (
        neurotab("evaluate m.ntab rows.csv").out,
        (tmp_path / "page.html").read_text("utf-8"),
    ):
        assert "pinball" in text.lower() and "\nr2" not in text and "R²" not in text
