import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics

from neurotab import (
    Bagging,
    Net,
    NeurotabError,
    Ridge,
    Stacking,
    TableClassifier,
    TableRegressor,
    load,
)

BAG = Bagging(Net(hidden=(), dtype="float32"))


def sample(count, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 3))
    return x, np.where(random.random(count) < expit(1.5 * x[:, 0] - x[:, 1] - 2), "bad", "good")


X, Y = sample(10_000, 0)
NEW, LATER = sample(50_000, 1)


@pytest.fixture(params=[{"positive": "bad"}, {"positive": "bad", "class_weight": "balanced"}])
def model(request, tmp_path):
    TableClassifier(BAG, **request.param).fit(X, Y).save(tmp_path / "m.ntab")
    return load(tmp_path / "m.ntab")


@pytest.mark.parametrize("aim", ["precision", "recall"])
def test_a_loaded_model_meets_its_aim_on_new_rows(model, aim):
    expected = model.choose_threshold(**{aim: 0.6})
    assert model.threshold == expected["threshold"] and 0.6 <= expected[aim] < 0.61
    flagged, bad = model.predict(NEW) == "bad", LATER == "bad"
    found = {
        "precision": bad[flagged].mean(),
        "recall": flagged[bad].mean(),
        "flagged": flagged.mean(),
    }
    assert found == pytest.approx({name: expected[name] for name in found}, abs=0.03)


def test_costs_give_about_the_lowest_that_is_possible(model):
    expected = model.choose_threshold(costs=(5, 1))

    def cost(flagged):
        return np.where(LATER == "bad", 5 * ~flagged, flagged).mean()

    lowest = cost(expit(1.5 * NEW[:, 0] - NEW[:, 1] - 2) > 1 / 6)
    assert cost(model.predict(NEW) == "bad") < 1.02 * lowest
    assert expected["cost"] == pytest.approx(lowest, rel=0.07)


@pytest.mark.parametrize("positive", ["bad", "good"])
def test_what_to_expect_is_what_the_held_out_rows_gave(positive):
    weights = np.random.default_rng(0).integers(1, 4, len(Y))
    model = TableClassifier(BAG, positive=positive).fit(X, Y, weights)
    expected = model.choose_threshold(recall=0.9)
    shares = model.oof_predictions_[:, list(model.classes_).index(positive)]
    judged = {"y_true": positive == Y, "sample_weight": weights}
    flagged = shares >= expected["threshold"]
    assert expected["precision"] == pytest.approx(metrics.precision_score(y_pred=flagged, **judged))
    assert expected["recall"] == pytest.approx(metrics.recall_score(y_pred=flagged, **judged))
    precision = metrics.average_precision_score(y_score=shares, **judged)
    assert model.cv_score_["average_precision"] == pytest.approx(precision)
    assert len(model.model_.summary.curve.edges) < 400


@pytest.mark.parametrize(
    ("aim", "message"),
    [
        ({}, "exactly one"),
        ({"precision": 0.5, "recall": 0.5}, "exactly one"),
        ({"precision": 60}, "precision must be"),
        ({"precision": 0.99}, "No threshold reaches a precision of 0.99"),
        ({"costs": 5}, "a miss, a false alarm"),
        ({"costs": (5, 0)}, "each of the costs"),
    ],
)
def test_an_aim_that_cannot_be_met_changes_nothing(aim, message):
    model = TableClassifier(BAG, positive="bad").fit(X[:500, 2:], Y[:500])
    with pytest.raises(NeurotabError, match=message):
        model.choose_threshold(**aim)
    assert model.threshold is None


def test_it_needs_two_classes_and_held_out_rows():
    with pytest.raises(NeurotabError, match="two classes"):
        TableClassifier(BAG).fit(X[:99], np.arange(99) % 3).choose_threshold(recall=0.5)
    with pytest.raises(NeurotabError, match="no held-out predictions"):
        TableClassifier(BAG.model).fit(X[:99], Y[:99]).choose_threshold(recall=0.5)


def test_the_command_chooses_as_python_does(neurotab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = TableClassifier(BAG, positive="bad").fit(X, Y)
    model.save("m.ntab")
    assert "Flagging 'bad'" in neurotab("threshold m.ntab").out
    assert "Nothing was saved" in neurotab("threshold m.ntab --recall 0.8").out
    assert "exactly one" in neurotab("threshold m.ntab -o m.ntab", status=2).err
    assert load("m.ntab").threshold is None
    neurotab("threshold m.ntab --costs 5 1 -o m.ntab")
    assert load("m.ntab").threshold == model.choose_threshold(costs=(5, 1))["threshold"]
    assert (load("m.ntab").predict(NEW) == model.predict(NEW)).all()
    model.report(NEW[:2000], LATER[:2000])
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(title in page for title in ("Precision against recall", "Lift", "Brier score"))


def test_the_metric_decides_the_stack_s_weights():
    random = np.random.default_rng(0)
    x = random.uniform(1, 2, (3000, 1))
    y = x[:, 0] * random.lognormal(0, 1, 3000)
    stack = Stacking({"mean": Ridge(), "median": Net(4, loss="quantile", epochs=10)})
    for metric, favourite in (("rmse", "mean"), ("r2", "mean"), ("mae", "median")):
        board = TableRegressor(stack, metric=metric).fit(x, y).leaderboard_
        assert {line["member"]: line["weight"] for line in board}[favourite] >= 0.7
    with pytest.raises(NeurotabError, match="metric='auc' is not one of 'rmse', 'mae', 'r2'"):
        TableRegressor(metric="auc").fit(x, y)


@pytest.mark.parametrize("metric", ["auc", "average_precision", "brier", "accuracy", "log_loss"])
def test_every_metric_of_two_classes_prefers_the_better_model(metric):
    stack = Stacking({"good": BAG, "poor": Net(1, epochs=0.01, min_steps=0, learning_rate=1e-9)})
    model = TableClassifier(stack, metric=metric, positive="bad").fit(X, Y)
    assert model.leaderboard_[0]["weight"] >= 0.5 and model.cv_score_["auc"] > 0.84
