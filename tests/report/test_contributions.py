import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.feature_selection import SelectFromModel

from neurotab import Bagging, Boosting, Net, NeurotabError, Stacking, Trees, load
from neurotab import TableClassifier as Classifier
from neurotab import TableRegressor as Regressor
from neurotab.report.contributions import reasons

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
    for name, part in parts.items():  # up to the average row's own part
        assert np.std(table[name].to_numpy() - part[:400]) < 0.2 * part.std()
    assert table["noise"].abs().mean() < 0.05 and table["idle"].abs().mean() < 0.05
    assert (table["constant"] == 0).all()


@pytest.mark.parametrize("learner", [replace(SMALL, epochs=40), Trees(3), "fast"], ids=str)
def test_contributions_are_measured_from_the_average_training_row(learner):
    random = np.random.default_rng(0)
    monthly, debt = random.random(2000) < 0.75, random.exponential(size=2000)
    frame = pl.DataFrame({"plan": np.where(monthly, "monthly", "yearly"), "debt": debt})
    y = 4 * monthly + np.minimum(debt, 3) + random.normal(0, 0.1, 2000)
    found = Regressor(learner).fit(frame, y).explain(frame)
    np.testing.assert_allclose(found.contributions[:, 0], np.where(monthly, 1, -3), atol=0.4)
    np.testing.assert_allclose(found.contributions.mean(axis=0), 0, atol=0.2)
    np.testing.assert_allclose(found.typical, y.mean(), atol=0.2)


def test_the_background_has_each_column_s_spread_and_no_training_row():
    random = np.random.default_rng(0)
    rows = random.normal(size=(1000, 1)) + random.normal(0, 0.01, (1000, 6))
    model = Regressor(Net(hidden=())).fit(rows, rows[:, 0]).model_
    background, encoded = model.background, model.encode(rows)
    np.testing.assert_allclose(background.mean(axis=0), encoded.mean(axis=0), atol=1e-5)
    np.testing.assert_allclose(background.std(axis=0), encoded.std(axis=0), 0.01)
    assert np.abs(background[:, None] - encoded).max(axis=2).min() > 0.1


def test_a_text_is_measured_from_the_average_text():
    random = np.random.default_rng(0)
    filler = np.array([f"w{n}" for n in range(300)])[random.integers(300, size=(2000, 6))]
    negated, good = random.random((2, 2000)) < [[0.3], [0.8]]
    verdicts = np.char.add(np.where(negated, "not ", "very "), np.where(good, "good", "bad"))
    frame = pl.DataFrame(
        {"text": [" ".join([*a, b, a[0]]) for a, b in zip(filler, verdicts, strict=True)]}
    )
    y = 1.0 * (negated != good) + random.normal(0, 0.1, 2000)
    model = Regressor("fast").fit(frame, y)
    assert abs(model.explain(frame[:5]).typical[0] - y.mean()) < 0.2
    real, made_up = (
        {tuple(row) for row in rows}
        for rows in (model.model_.encode(frame), model.model_.background)
    )
    assert not real & made_up


def test_feature_importances_select_the_columns_that_matter(tmp_path):
    random = np.random.default_rng(0)
    rows = random.normal(size=(1000, 6))
    y = 3 * rows[:, 1] + 2 * (rows[:, 4] > 0) + random.normal(0, 0.1, 1000)
    assert not hasattr(Regressor(), "feature_importances_")
    selector = SelectFromModel(Regressor("fast")).fit(rows, y)
    assert selector.get_support(indices=True).tolist() == [1, 4]
    shares = selector.estimator_.feature_importances_
    np.testing.assert_allclose(shares, [0, 0.75, 0, 0, 0.25, 0], atol=0.04)
    selector.estimator_.save(tmp_path / "m.ntab")
    np.testing.assert_array_equal(load(tmp_path / "m.ntab").feature_importances_, shares)
    linear = Regressor(Net(hidden=())).fit(sparse.csr_matrix(rows), rows @ [0, 3, 0, 0, 1, 0])
    np.testing.assert_allclose(linear.feature_importances_, [0, 0.75, 0, 0, 0.25, 0], atol=0.02)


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
    expected = (rows - rows.mean(axis=0)) * [2, -0.5, 0]
    np.testing.assert_allclose(model.explain(form(rows)).contributions, expected, atol=1e-2)


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_reasons_push_towards_the_prediction_and_show_the_row_s_value(task, planted, fitted):
    rows, model = planted[0][:40], fitted(task)
    table = reasons(model.model_, rows)
    assert table.columns[:4] == ["reason_1", "value_1", "contribution_1", "reason_2"]
    for index, (given, outcome) in enumerate(zip(table.rows(), model.predict(rows), strict=True)):
        found = model.explain(rows, None if task == "regression" else outcome)
        side = np.sign(found.value - found.typical)[index] if task == "regression" else 1
        pushes = dict(zip(found.columns, side * found.contributions[index], strict=True))
        names = [name for name in sorted(pushes, key=pushes.get)[:-4:-1] if pushes[name] > 0]
        assert [name for name in given[::3] if name] == names
        assert given[2] == pytest.approx(side * pushes[names[0]])
        cell = rows[index, names[0]]
        if isinstance(cell, float):
            assert float(given[1] or "nan") == pytest.approx(cell, nan_ok=True)
        elif isinstance(cell, str):
            assert given[1] == cell


def test_several_targets_each_have_their_reasons(planted, fitted):
    several = reasons(fitted("outputs").model_, planted[0][:0], 1)
    assert several.columns[::3] == ["reason_1_big", "reason_1_held"] and not len(several)
    model, rows = fitted("multilabel"), planted[0][:40]
    sizes = model.explain(rows, 0).contributions * (2 * model.predict(rows)[:, :1].astype(int) - 1)
    first = reasons(model.model_, rows, 1).to_series(2).fill_null(0)
    np.testing.assert_allclose(first, sizes.max(axis=1))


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
