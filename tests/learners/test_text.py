"""Text is read for its words."""

import re
import uuid

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import Ridge

from neurotab import Net, TableClassifier, TableRegressor, Trees, load
from neurotab.learners.features import words
from neurotab.tables import Encoding

FILLER = [f"word{i}" for i in range(200)]


@pytest.fixture(scope="module")
def reviews():
    """ "good" counts for a review, unless "not" stands straight before it."""
    random = np.random.default_rng(0)
    verdicts = random.choice(["good, not", "NOT good", "poor"], 2400)
    texts = [
        f"{' '.join(random.choice(FILLER, 4))}: {verdict} {random.choice(FILLER)}. Secret{i // 2}!"
        for i, verdict in enumerate(verdicts)
    ]
    frame = pd.DataFrame({"review": texts, "age": random.normal(size=2400)})
    frame.loc[::50, "review"], verdicts[::50] = None, "poor"
    y = 3.0 * (verdicts == "good, not") + frame.age + random.normal(0, 0.2, 2400)
    return frame, y, TableRegressor().fit(frame[:1600], y[:1600])


def test_words_and_their_order_are_learned_and_the_score_is_honest(reviews):
    frame, y, model = reviews
    assert model.score(frame[1600:], y[1600:]) > 0.93
    assert model.cv_score_["r2"] == pytest.approx(model.score(frame[1600:], y[1600:]), abs=0.03)


@pytest.mark.parametrize("learner", [Net(), Trees()])
def test_any_learner_reads_them(reviews, learner):
    assert TableRegressor(learner).fit(*reviews[:2]).cv_score_["r2"] > 0.9


def test_shuffled_labels_show_no_skill(reviews):
    y = np.random.default_rng(1).random(2400) < 0.5
    assert TableClassifier().fit(reviews[0], y).cv_score_["auc"] < 0.54


def test_the_file_holds_no_rare_word_and_answers_alike(reviews, tmp_path):
    frame, _, model = reviews
    model.save(tmp_path / "m.ntab")
    assert b"secret" not in (tmp_path / "m.ntab").read_bytes().lower()
    again = load(tmp_path / "m.ntab")
    alone = [again.predict(frame[i : i + 1])[0] for i in range(5)]
    assert_allclose(alone, model.predict(frame)[:5], atol=1e-5)


@pytest.mark.parametrize("rows", [slice(0, 1), slice(0, 0), slice(1600, 1900)])
def test_onnx_takes_lower_cased_words(reviews, tmp_path, rows):
    frame, _, model = reviews
    model.to_onnx(tmp_path / "m.onnx")
    rows = frame[rows].replace(frame.review[1601], "good " * 300)
    texts = [" ".join(re.findall(r"\w+", text.lower())) for text in rows.review.fillna("")]
    feed = {"review": np.array(texts, object), "age": rows.age.to_numpy()}
    (found,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, feed)
    assert (
        np.mean(np.abs(found - model.predict(rows)) > 1e-4) < 0.02 if len(rows) else not len(found)
    )


def test_explanations_credit_the_column(reviews):
    frame, y, model = reviews
    rows, found = frame[1600:1800], model.explain(frame[1600:1800])
    assert_allclose(found.contributions.sum(axis=1), found.value - found.typical, 0.01, 0.01)
    assert np.std(found.contributions[:, 0] - (y - frame.age)[1600:1800]) < 0.45
    assert "poor" in model.effect(rows, "review").values


def test_from_disk(reviews, tmp_path):
    frame, y, _ = reviews
    frame.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    with pytest.warns(match="from disk"):
        model = TableRegressor("fast", memory="100kB").fit(tmp_path / "t.csv", "y")
    assert model.cv_score_["r2"] > 0.9


@pytest.mark.parametrize(
    ("make", "is_text"),
    [
        (lambda i, r: str(uuid.UUID(bytes=r.bytes(16))), False),
        (lambda i, r: f"{r.choice(['AB', 'CD'])}-{i:05}", False),
        (lambda i, r: f"user{i}@example.org", False),
        (lambda i, r: f"Order {i}", False),
        (lambda i, r: f"{r.choice(['Very', 'Not'])} {r.choice(['happy', 'sad'])}", False),
        (lambda i, r: f"{r.choice(['Senior', 'Junior'])} clerk of office {i % 90}", True),
        (lambda i, r: "|".join(r.choice(FILLER, 3)), True),
        (lambda i, r: "".join(r.choice(list("東京大阪中村山田の家"), 8)), True),
    ],
)
def test_ids_and_few_labels_are_not_text(make, is_text):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"c": [make(i, random) for i in range(1000)]})
    assert bool(Encoding.fit(frame).columns[0].words) == is_text


def test_options_override_what_is_inferred(reviews):
    frame = reviews[0].assign(mood=["very happy", "not happy"] * 1200)
    model = TableRegressor(Net(), text="mood", categorical="age").fit(frame, reviews[1])
    assert model.model_.encoding.columns[2].words == ("happy", "not", "very")
    titles = pd.DataFrame({"c": [f"{'ab'[i % 2]} clerk of {i % 90}" for i in range(900)]})
    assert not Encoding.fit(titles, categorical="c").columns[0].words


def test_the_ridge_is_scikit_learn_s():
    random = np.random.default_rng(0)
    counts = sparse.random_array((300, 40), density=0.1, rng=random, dtype=np.float32).tocsr()
    y, weights = random.normal(size=(300, 2)), random.integers(2, size=(300, 3))
    found = words._ridge(counts, y, weights)
    for fit in range(3):
        peer = Ridge(words.PENALTY, fit_intercept=False).fit(counts.toarray(), y, weights[:, fit])
        assert_allclose(found[:, fit], peer.coef_.T, atol=0.02)
