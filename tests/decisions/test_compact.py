import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import log_loss, r2_score

from neurotab import Net, NeurotabError, TableClassifier, TableRegressor, load

pytestmark = pytest.mark.filterwarnings("ignore::neurotab.NeurotabWarning")


def table(count, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count, 3)), columns=["a", "b", "c"])
    shop, kind = random.integers(15, size=(2, count))
    frame = frame.assign(shop=[f"s{n}" for n in shop], kind=[f"k{n}" for n in kind])
    cells = np.random.default_rng(0).normal(size=(15, 15))
    signal = frame.a * frame.b + (frame.c > 0.5) + cells[shop, kind]
    return frame.assign(c=frame.c.mask(frame.a > 2)), signal + random.normal(0, 0.5, count)


(X, Y), (NEW, LATER) = table(4000, 1), table(4000, 2)


def test_a_regression_keeps_its_error_and_its_intervals(tmp_path):
    model = TableRegressor("fast").fit(X, Y)
    before = model.predict(NEW)
    model.compact(X).save(tmp_path / "small.ntab")
    small = load(tmp_path / "small.ntab")
    assert (model.predict(NEW) == before).all() and model.agreement_ is None
    assert len(small.leaderboard_) == 1 and small.cv_score_ is None
    assert small.evaluate(NEW, LATER)["rmse"] < 1.03 * model.evaluate(NEW, LATER)["rmse"]
    assert small.agreement_["r2"] == pytest.approx(r2_score(before, small.predict(NEW)), abs=0.01)
    low, high = small.predict_interval(NEW).T
    assert 0.88 < ((low <= LATER) & (high >= LATER)).mean() < 0.95


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_a_classifier_keeps_its_probabilities_and_its_threshold(task):
    y, later = (
        {"binary": v > 1, "multiclass": np.digitize(v, [-1, 1]), "multilabel": np.c_[v > 0, v > 2]}[
            task
        ]
        for v in (Y, LATER)
    )
    model = TableClassifier("fast", threshold=None if task == "multiclass" else 0.2).fit(X, y)
    small = model.compact(X, hidden=(32, 32))
    same = (small.predict(NEW) == model.predict(NEW)).mean()
    assert same > 0.9 and small.agreement_["same_class"] == pytest.approx(same, abs=0.03)
    assert small.threshold == model.threshold
    assert small.evaluate(NEW, later)["log_loss"] < 1.06 * model.evaluate(NEW, later)["log_loss"]
    if task == "binary":
        assert log_loss(later, small.predict_proba(NEW)) < 0.4
        assert small.choose_threshold(recall=0.9) == model.choose_threshold(recall=0.9)


def test_the_exposure_still_multiplies_and_the_total_is_kept():
    random, frame = np.random.default_rng(0), X[["a", "b"]].assign(years=np.linspace(0, 2, 4000))
    y = random.poisson(frame.years * np.exp(frame.a / 2))
    small = TableRegressor("fast", loss="poisson", exposure="years").fit(frame, y).compact(frame, 8)
    np.testing.assert_allclose(
        small.predict(frame.assign(years=3)), 3 * small.predict(frame.assign(years=1)), 1e-5
    )
    assert small.predict(frame).sum() == pytest.approx(y.sum(), rel=0.005)


def test_a_sparse_model_is_imitated_too():
    rows = sparse.random_array((1000, 200), density=0.05, format="csr", rng=0)
    model = TableRegressor(Net(32)).fit(rows, rows @ np.sin(np.arange(200)))
    assert r2_score(model.predict(rows), model.compact(rows, 8).predict(rows)) > 0.97


def test_the_command_gives_python_s_model(neurotab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(y=Y)[:500].to_csv("rows.csv", index=False)
    (model := TableRegressor("fast", random_state=3).fit("rows.csv", "y")).save("m.ntab")
    assert "r2" in neurotab("compact m.ntab rows.csv -o small.ntab --hidden 8,8").out
    assert (load("small.ntab").predict(NEW) == model.compact("rows.csv", (8, 8)).predict(NEW)).all()
    assert "also an input" in neurotab("compact m.ntab rows.csv -o m.ntab", status=2).err
    assert "hidden" in neurotab("compact m.ntab rows.csv -o s.ntab --hidden wide", status=2).err
    with pytest.raises(NeurotabError, match="at least 20 rows"):
        model.compact(X[:5])
