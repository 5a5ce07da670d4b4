"""Importance and effects."""

import numpy as np
import pytest
from scipy import sparse

from neurotab import Bagging, Net, NeurotabError, TableClassifier, TableRegressor
from neurotab.report.importance import likeliest_columns


def test_importance_is_the_error_that_shuffling_a_planted_part_adds(planted, fitted):
    frame, signal, parts = planted
    model = fitted("regression")
    found, error = model.importance(frame, signal), np.std(model.predict(frame) - signal)
    means = dict(zip(found.columns, found.mean, strict=True))
    assert found.columns == frame.columns and found.metric == "RMSE"
    for name, part in parts.items():
        assert means[name] == pytest.approx(np.sqrt(2 * part.var() + error**2) - error, rel=0.1)
    assert abs(means["noise"]) < 0.02 and abs(means["idle"]) < 0.02 and means["constant"] == 0
    assert 0 < found.spread[0] < 0.1 * found.mean[0]
    assert found.to_frame()["column"][:2].to_list() == ["line", "bend"]


@pytest.mark.parametrize("task", ["outputs", "binary", "multiclass", "multilabel"])
def test_planted_columns_outrank_noise(task, planted, targets, fitted):
    frame, _, parts = planted
    table = fitted(task).importance(frame, targets[task], repeats=2).to_frame()
    assert set(table["column"][:5]) == set(parts)
    assert table["importance"][5] < 0.02 * table["importance"][0]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_wide_table_s_columns_are_screened_even_through_votes(form):
    rows = np.random.default_rng(0).normal(size=(600, 40))
    labels, learner = rows[:, 7] > rows[:, 31], Bagging(Net((8,)), n=3, combine="vote")
    model = TableClassifier(learner, n_jobs=1).fit(form(rows), labels)
    assert likeliest_columns(model.model_, model.model_.encode(form(rows)), 2) == [7, 31]
    assert set(np.argsort(model.importance(form(rows), labels, repeats=1).mean)[-2:]) == {7, 31}


def test_effects_follow_the_planted_curves(planted, fitted):
    frame, model = planted[0], fitted("regression")
    truths = {
        "line": lambda values: 0.3 * values,
        "bend": lambda values: 1.5 * values**2,
        "noise": lambda values: 0 * values,
        "shop": lambda values: np.array([3.0 * (int(label[5:]) % 2) for label in values]),
        "member": lambda values: 2.0 * (values == "yes"),
        "day": lambda values: 2.0 * ~np.is_busday(values.astype("M8[D]")),
    }
    for name, truth in truths.items():
        found = model.effect(frame, name)
        assert len(found.values) == (2 if name == "member" else 20)
        assert np.std(found.means[:, 0] - truth(found.values)) < 0.15
        assert (found.gap is not None) == (name == "noise")


def test_an_effect_is_the_mean_answer_with_the_column_replaced(planted, fitted):
    rows, model = planted[0][:100], fitted("multiclass")
    found = model.effect(rows, "noise", points=3)
    assert found.outputs == ["low", "middle", "top"]
    for value, mean in zip([*found.values, np.nan], [*found.means, found.gap], strict=True):
        expected = model.predict_proba(rows.with_columns(noise=value)).mean(axis=0)
        np.testing.assert_allclose(mean, expected, atol=1e-5)


def test_mistakes_are_named(planted, fitted):
    (frame, signal, _), model = planted, fitted("regression")
    with pytest.raises(NeurotabError, match="2,000 rows but y has 5"):
        model.importance(frame, signal[:5])
    with pytest.raises(NeurotabError, match="repeats"):
        model.importance(frame, signal, repeats=0)
    with pytest.raises(NeurotabError, match="left out column 'constant'"):
        model.effect(frame, "constant")
    with pytest.raises(NeurotabError, match="nearest names are 'line'"):
        model.effect(frame, "lines")
    with pytest.raises(NeurotabError, match="no rows"):
        model.effect(frame[:0], "line")
    with pytest.raises(ValueError, match="not fitted"):
        TableRegressor().explain(frame)
