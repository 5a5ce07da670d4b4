import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from neurotab import Bagging, Boosting, Net, NeurotabError, Stacking
from neurotab import TableClassifier as Classifier
from neurotab import TableRegressor as Regressor
from neurotab.report.contributions import top_contributions

pytestmark = pytest.mark.filterwarnings("error:The contributions")

SMALL = Net((8,), epochs=5, min_steps=0)


def assert_adds_up(found, value):
    change = found.value - found.typical
    scale = np.abs(value).max()
    np.testing.assert_allclose(found.value, value, atol=1e-4 * scale)
    np.testing.assert_allclose(found.contributions.sum(axis=1), change, 0.01, 1e-6 * scale)


def log_odds(probabilities, own):
    return np.log(probabilities[own]) - np.log((probabilities * ~own).sum(axis=1))


def test_contributions_are_the_planted_effects(planted, fitted):
    frame, _, parts = planted
    found = fitted("regression").explain(frame[:400])
    assert found.columns == frame.columns
    table = found.to_frame()
    for name, part in parts.items():  # up to the typical row's own part
        assert np.std(table[name].to_numpy() - part[:400]) < 0.2 * part.std()
    assert table["noise"].abs().mean() < 0.05 and table["idle"].abs().mean() < 0.05
    assert (table["constant"] == 0).all()


def test_the_typical_row_has_medians_and_the_commonest_levels(planted):
    frame, signal = planted[0].drop("day"), planted[1]
    model = Regressor(SMALL).fit(frame, signal)
    typical = frame.select(
        pl.col(pl.Float64).fill_nan(None).median(), pl.col(pl.String, pl.Boolean).mode().first()
    )
    np.testing.assert_allclose(model.explain(frame[:3]).typical, model.predict(typical)[0], 1e-5)
    np.testing.assert_allclose(model.explain(typical).contributions, 0, atol=1e-5)


@pytest.mark.parametrize("task", ["regression", "outputs", "binary", "multiclass", "multilabel"])
def test_contributions_add_up_for_every_output(task, planted, fitted):
    odd = pl.col("line") * pl.when(pl.int_range(150) < 5).then(100).otherwise(1)
    rows = planted[0][:150].with_columns(odd, pl.col("shop").replace({"shop 3": "new"}))
    model = fitted(task)
    if task in ("regression", "outputs"):
        for output, value in enumerate(model.predict(rows).reshape(150, -1).T):
            assert_adds_up(model.explain(rows, output), value)
    elif task == "multilabel":
        assert_adds_up(model.explain(rows, "bent"), model.model_.scores(rows)[:, 1])
    else:
        probabilities, classes = model.predict_proba(rows), model.classes_
        usual = model.predict(rows) if task == "multiclass" else np.full(150, "yes")
        for output, labels in ((None, usual), (classes[0], np.full(150, classes[0]))):
            found = model.explain(rows, output)
            assert found.outputs.tolist() == labels.tolist()
            assert_adds_up(found, log_odds(probabilities, labels[:, None] == classes))


@pytest.mark.parametrize(
    "learner",
    [
        replace(SMALL, activation="relu", hidden=(16, 16), skip=True),
        Boosting(SMALL, rounds=3),
        Stacking([Bagging(SMALL, n=2)], combiner=Bagging(replace(SMALL, waves=3, ramps=8), n=2)),
    ],
    ids=["relu", "boosting", "combiner"],
)
def test_contributions_add_up_for_any_learner(learner, planted):
    frame, signal, _ = planted
    model = Regressor(learner, n_jobs=1).fit(frame[:500], signal[:500])
    assert_adds_up(model.explain(frame[500:700]), model.predict(frame[500:700]))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_linear_model_s_contributions_are_its_terms(form):
    rows = np.random.default_rng(0).normal(size=(200, 3)) * [1, 10, 100]
    model = Regressor(Net(hidden=())).fit(form(rows), rows @ [2, -0.5, 0])
    origin = np.median(rows, axis=0) if form is np.asarray else 0
    expected = (rows - origin) * [2, -0.5, 0]
    np.testing.assert_allclose(model.explain(form(rows)).contributions, expected, atol=1e-2)


def test_top_contributions_name_each_row_s_largest(planted, fitted):
    rows, model = planted[0][:20], fitted("regression")
    top, full = top_contributions(model.model_, rows), model.explain(rows).to_frame()
    assert top.columns[:3] == ["reason_1", "contribution_1", "reason_2"] and top.shape == (20, 6)
    for row, shares in zip(top.rows(), full.rows(named=True), strict=True):
        names = sorted(shares, key=lambda name: -abs(shares[name]))[:3]
        assert row == tuple(value for name in names for value in (name, shares[name]))
    several = top_contributions(fitted("outputs").model_, rows[:0], 1)
    assert several.columns[::2] == ["reason_1_big", "reason_1_held"] and not len(several)


def test_contributions_load_neither_scikit_learn_nor_matplotlib():
    check = "import sys, neurotab.report.contributions; "
    check += "assert not {'sklearn', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_votes_and_unknown_outputs_are_refused(planted, targets, fitted):
    frame = planted[0][:200]
    model = Classifier(Bagging(SMALL, n=3, combine="vote")).fit(frame, targets["binary"][:200])
    for method in (model.explain, model.jacobian):
        with pytest.raises(NeurotabError, match=r"takes votes.*no gradient"):
            method(frame)
    with pytest.raises(NeurotabError, match="no class 'maybe'; the classes are 'no', 'yes'"):
        fitted("binary").explain(frame, "maybe")
