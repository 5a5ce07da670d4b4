import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mean_pinball_loss

from neurotab import Bagging, Net, NeurotabError, TableRegressor, load

pytestmark = pytest.mark.filterwarnings("ignore::neurotab.NeurotabWarning")

BAG = Bagging(Net(16, epochs=10))
X, NEW = np.random.default_rng(0).normal(size=(2, 10_000, 3))
LAWS = {
    "skewed": lambda x: stats.lognorm(0.7, scale=np.exp(0.5 * x[:, 0])),
    "skewed more when low": lambda x: stats.gamma(np.exp(1 + 0.8 * x[:, 0])),
    "spread by another column": lambda x: stats.norm(x[:, 0], np.exp(0.5 * x[:, 1])),
    "counts": lambda x: stats.poisson(np.exp(0.7 * x[:, 0])),
}


@pytest.mark.parametrize("law", LAWS.values(), ids=list(LAWS))
def test_quantiles_are_nearly_as_good_as_the_true_ones(law):
    model, y = (
        TableRegressor("fast").fit(X, law(X).rvs(random_state=1)),
        law(NEW).rvs(random_state=2),
    )
    shares = [0.1, 0.5, 0.9]
    for share, own in zip(shares, model.predict_quantiles(NEW, shares).T, strict=True):
        ours, best = (mean_pinball_loss(y, q, alpha=share) for q in (own, law(NEW).ppf(share)))
        assert ours < 1.05 * best
    low, high = model.predict_interval(NEW).T
    covered = ((low <= y) & (y <= high))[np.argsort(model.predict(NEW))]
    assert covered.reshape(5, -1).mean(axis=1).min() > 0.86


def test_claims_that_are_mostly_zero_are_covered_at_every_level_of_risk():
    random = np.random.default_rng(0)
    y, later = (
        random.poisson(0.3 * np.exp(x[:, 0])) * random.lognormal(7, 1, len(x)) for x in (X, NEW)
    )
    model = TableRegressor("fast", loss="tweedie").fit(X, y)
    low, median, high = model.predict_quantiles(NEW, [0.05, 0.5, 0.95]).T
    covered = ((low <= later) & (later <= high))[np.argsort(model.predict(NEW))]
    assert covered.reshape(20, -1).mean(axis=1).min() > 0.85
    chance = np.exp(-0.3 * np.exp(NEW[:, 0]))
    assert (median[chance > 0.6] == 0).mean() > 0.99 and (median[chance < 0.35] > 0).mean() > 0.99


def test_they_never_cross_and_the_intervals_are_among_them(tmp_path):
    y = np.c_[np.exp(X[:2000, 0] + X[:2000, 1]), X[:2000, 0].clip(0) * X[:2000, 1] ** 2]
    TableRegressor(BAG).fit(X[:2000, [0, 2]], y).save(tmp_path / "m.ntab")
    model, shares = load(tmp_path / "m.ntab"), np.linspace(0.001, 0.999, 500)
    rows = NEW[:300, :2] * np.geomspace(1, 1e6, 300)[:, None]
    found = model.predict_quantiles(rows, shares)
    assert found.shape == (300, 2, 500) and (np.diff(found) >= 0).all() and found.min() == 0
    np.testing.assert_array_equal(model.predict_quantiles(rows, shares[::-1]), found[..., ::-1])
    np.testing.assert_allclose(
        model.predict_interval(rows, 0.8), model.predict_quantiles(rows, [0.1, 0.9])
    )


@pytest.mark.parametrize("value", [0.0, 2.5])
def test_a_constant_target_is_its_own_quantiles(value):
    model = TableRegressor(BAG).fit(X[:100], np.full(100, value))
    assert (model.predict_quantiles(NEW[:5]) == value).all()


def test_a_coverage_that_the_rows_cannot_support_is_refused():
    model = TableRegressor(BAG).fit(X[:19], X[:19, 0])
    assert (
        model.predict_interval(NEW[:2], 0.9).shape
        == model.predict_quantiles(NEW[:2], [0.05, 0.5]).shape
    )
    with pytest.raises(NeurotabError, match=r"0\.99 needs at least 199 held-out rows.* had 19"):
        model.predict_interval(NEW, 0.99)
    with pytest.raises(NeurotabError, match=r"quantile 0\.01 needs at least 99 held-out"):
        model.predict_quantiles(NEW, [0.5, 0.01])
    for wrong in ([10, 50], [], "0.5", [0], [np.nan]):
        with pytest.raises(NeurotabError, match="between 0 and 1"):
            model.predict_quantiles(NEW, wrong)


def test_the_command_writes_them(neurotab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(X[:300], columns=["a", "b", "y"])
    frame.to_csv("rows.csv", index=False)
    (model := TableRegressor(BAG).fit("rows.csv", "y")).save("m.ntab")
    table = neurotab("predict m.ntab rows.csv --quantile 0.1 --quantile 0.975").table()
    assert list(table) == ["prediction", "q_0.1", "q_0.975"]
    np.testing.assert_allclose(
        table.iloc[:, 1:], model.predict_quantiles(frame, [0.1, 0.975]), 1e-5
    )
