"""What the MLP estimators promise beyond agreeing with scikit-learn."""

import copy
import gc
import pickle
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

from neurotab import MLPClassifier, MLPRegressor, NeurotabError, NeurotabWarning
from neurotab.engine.predictor import Predictor
from neurotab.estimators.mlp.solvers import Stepper

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(size=(90, 4))
Y = X[:, 0] * X[:, 1]
LABELS = X[:, :3].argmax(axis=1)


def fitted(**settings):
    return MLPRegressor(
        **{"hidden_layer_sizes": 7, "max_iter": 3, "random_state": 0} | settings
    ).fit(X, Y)


def by_hand(mlp):
    (first, second), (first_bias, second_bias) = mlp.coefs_, mlp.intercepts_
    return (np.maximum(X @ first + first_bias, 0) @ second + second_bias).ravel()


def edit_in_place(mlp):
    mlp.coefs_[0][:2] = 1


def assign_item(mlp):
    mlp.intercepts_[0] = np.ones(7)


def assign_list(mlp):
    mlp.coefs_ = [2 * weight for weight in mlp.coefs_]


def prune(mlp):
    mlp.coefs_ = [mlp.coefs_[0][:, :3], mlp.coefs_[1][:3]]
    mlp.intercepts_[0] = mlp.intercepts_[0][:3]


@pytest.mark.parametrize("pickled", [False, True])
@pytest.mark.parametrize("change", [edit_in_place, assign_item, assign_list, prune])
def test_changed_weights_take_effect(change, pickled):
    mlp = fitted(solver="sgd", momentum=0, learning_rate_init=1e-12)
    before = mlp.predict(X)
    change(mlp)
    expected = by_hand(mlp)
    assert not np.allclose(expected, before)
    if pickled:
        mlp = pickle.loads(pickle.dumps(mlp))
    assert_allclose(mlp.predict(X), expected)
    assert_allclose(Predictor(mlp.graph_, np.float64)(X).ravel(), expected)
    assert_allclose(mlp.partial_fit(X, Y).predict(X), expected, atol=1e-8)
    mlp.coefs_[1] *= 3
    assert_allclose(mlp.predict(X), by_hand(mlp))


def test_assigned_arrays_stay_live_and_replaced_ones_intact():
    mlp = fitted()
    before, kept, assigned = mlp.predict(X), mlp.coefs_[1], np.ones((7, 1))
    mlp.coefs_[1] = assigned
    mlp.predict(X)
    assigned[:] = 0
    assert_allclose(mlp.predict(X), mlp.intercepts_[1][0])
    mlp.coefs_[1] = kept
    assert_array_equal(mlp.predict(X), before)


def test_assigning_weights_keeps_the_optimisers_memory():
    touched, untouched = fitted(), fitted()
    touched.coefs_ = copy.deepcopy(touched.coefs_)
    assert_array_equal(touched.partial_fit(X, Y).predict(X), untouched.partial_fit(X, Y).predict(X))


def test_weights_loaded_into_an_unfitted_estimator():
    source, mlp = fitted(), MLPRegressor()
    mlp.coefs_, mlp.intercepts_, mlp.out_activation_ = source.coefs_, source.intercepts_, "identity"
    assert_array_equal(mlp.predict(X), source.predict(X))


def test_weights_that_do_not_chain_are_refused():
    mlp = fitted()
    mlp.coefs_[1] = np.ones((3, 1))
    with pytest.raises(NeurotabError, match=r"shape \(3, 1\) where \(7, 1\)"):
        mlp.predict(X)
    mlp.coefs_.pop()
    with pytest.raises(NeurotabError, match="Each layer needs"):
        mlp.predict(X)


@pytest.mark.parametrize("settings", [{}, {"solver": "sgd", "learning_rate": "invscaling"}])
def test_training_goes_on_after_pickling(settings):
    mlp = fitted(batch_size=16, random_state=np.random.RandomState(1), **settings)
    restored = pickle.loads(pickle.dumps(mlp))
    for each in (mlp, restored):
        each.partial_fit(X, Y).partial_fit(X, Y)
    assert restored.loss_curve_ == mlp.loss_curve_
    assert_array_equal(restored.coefs_[0], mlp.coefs_[0])


def test_a_fit_neither_keeps_its_rows_nor_the_last_fits_history():
    rows, mlp = X.copy(), fitted(early_stopping=True)
    watched = weakref.ref(rows)
    mlp.set_params(solver="lbfgs").fit(rows, Y)
    del rows
    gc.collect()  # SciPy's L-BFGS may leave a cycle
    assert watched() is None
    assert not hasattr(mlp, "validation_scores_")


def test_a_warm_start_that_scores_worse_keeps_the_earlier_best():
    mlp = fitted(early_stopping=True, warm_start=True)
    before = mlp.predict(X)
    assert_array_equal(mlp.fit(X, Y + 100).predict(X), before)


def test_sparse_rows_are_never_made_dense():
    rows = sparse.random_array((2000, 20_000), density=1e-4, format="csr", rng=0)
    mlp = MLPClassifier(4, max_iter=1, early_stopping=True, random_state=0)
    mlp.fit(rows[:40], np.arange(40) % 2).predict(rows[:1])  # loads the compiled code
    tracemalloc.start()
    mlp.fit(rows, np.arange(2000) % 2).predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 20_000 * 8 / 10


def test_results_do_not_depend_on_threads():
    rows = np.random.default_rng(1).normal(size=(1024, 128)).astype(np.float32)
    one, two = (
        MLPRegressor(hidden_layer_sizes=256, max_iter=2, random_state=0, n_jobs=n_jobs)
        .fit(rows, rows[:, 0])
        .predict(rows)
        for n_jobs in (1, 2)
    )
    assert_array_equal(one, two)


def test_rows_of_no_weight_change_nothing():
    mlp = MLPRegressor(
        solver="sgd", momentum=0, batch_size=1, shuffle=False, max_iter=2, random_state=0
    )
    weighted = mlp.fit(X, Y, np.arange(90) % 2).predict(X)
    assert_allclose(mlp.fit(X[1::2], Y[1::2]).predict(X), weighted)


def test_an_interrupt_keeps_the_weights(monkeypatch):
    expected = fitted(max_iter=2).predict(X)

    def interrupt(stepper, rows_seen):
        if rows_seen == 2 * len(X):
            raise KeyboardInterrupt

    monkeypatch.setattr(Stepper, "end_epoch", interrupt)
    with pytest.warns(NeurotabWarning, match="interrupted"):
        mlp = fitted(max_iter=50)
    assert mlp.n_iter_ == 2
    assert_array_equal(mlp.predict(X), expected)


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize(("kind", "y"), [(MLPRegressor, Y), (MLPClassifier, LABELS)])
def test_divergence_is_an_error(kind, y, early_stopping):
    mlp = kind(solver="sgd", learning_rate_init=1e6, batch_size=2, random_state=0)
    with pytest.raises(NeurotabError, match="lower learning_rate_init"):
        mlp.set_params(early_stopping=early_stopping).fit(1e3 * X, y)


def test_resetting_the_best_loss_takes_effect():
    mlp = fitted()
    mlp.best_loss_ = np.inf
    assert mlp.partial_fit(X, Y + 100).best_loss_ == mlp.loss_ > mlp.loss_curve_[0]


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_verbose_prints_each_iteration(solver, capsys):
    mlp = fitted(solver=solver, verbose=True)
    assert capsys.readouterr().out.splitlines()[-1] == f"Iteration 3: loss {mlp.loss_:.8f}"


def test_the_graph_is_a_copy_that_gives_the_probabilities():
    mlp = MLPClassifier(5, max_iter=3, random_state=0)
    with pytest.raises(NotFittedError):
        _ = mlp.graph_
    graph, expected = mlp.fit(X, LABELS).graph_, mlp.predict_proba(X)
    mlp.partial_fit(X, LABELS)
    assert_array_equal(Predictor(graph, np.float64)(X), expected)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_one_row_that_is_not_finite_is_refused(value):
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        fitted().predict(np.array([[0, value, 0, 0]]))


def test_column_names_are_checked_until_a_fit_without_them():
    mlp = fitted().fit(pd.DataFrame(X, columns=list("abcd")), Y)
    with pytest.warns(UserWarning, match="feature names"):
        mlp.predict(X)
    assert not hasattr(mlp.fit(X, Y), "feature_names_in_")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("hidden_layer_sizes", sizes) for sizes in (0, (3, -1), (2.5,), "wide", None)),
        *[("activation", "silu"), ("solver", "muon"), ("learning_rate", 0.1), ("loss", "huber")],
        *[("alpha", -1), ("tol", np.nan), ("learning_rate_init", 0), ("momentum", 1.1)],
        *[("batch_size", 0), ("batch_size", "all"), ("max_iter", 1.5), ("beta_2", 1)],
        *[("n_iter_no_change", 0), ("shuffle", "no"), ("verbose", -1), ("n_jobs", 0)],
        ("mixed_precision", "yes"),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(NeurotabError, match=name):
        fitted(**{name: value})


def test_bad_targets_are_refused():
    with pytest.raises(NeurotabError, match="never be negative"):
        fitted(loss="poisson")
    with pytest.raises(NeurotabError, match="needs 2 outputs"):
        fitted().partial_fit(X, X[:, :2])
    with pytest.raises(NeurotabError, match="must list all the classes"):
        MLPClassifier().partial_fit(X, LABELS)
    with pytest.raises(NeurotabError, match="must hold 0 and 1"):
        MLPClassifier().fit(X, np.c_[LABELS, LABELS])
    mlp = MLPClassifier().partial_fit(X, LABELS, classes=[0, 1, 2])
    with pytest.raises(NeurotabError, match="has the classes"):
        mlp.partial_fit(X, LABELS + 1)
    with pytest.raises(NeurotabError, match="one column of classes"):
        mlp.partial_fit(X, X[:, :3] > 0)


def test_an_oversized_batch_warns_and_takes_all_rows():
    with pytest.warns(NeurotabWarning, match="batch_size=500"):
        mlp = fitted(batch_size=500)
    assert mlp.loss_curve_ == fitted(batch_size=90).loss_curve_


@pytest.mark.parametrize(
    ("kind", "y"),
    [
        (MLPRegressor, Y),
        (MLPClassifier, LABELS + 5),
        (MLPClassifier, Y > 0),
        (MLPClassifier, X > 0),
    ],
    ids=["number", "multiclass", "binary", "multilabel"],
)
def test_onnx_predicts_the_same(kind, y, tmp_path):
    rows = X.astype(np.float32)
    mlp = kind(hidden_layer_sizes=5, max_iter=3, random_state=0).fit(rows, y)
    mlp.to_onnx(tmp_path / "mlp.onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "mlp.onnx")
    results = session.run(None, {"X": rows})
    assert_allclose(results[0], mlp.predict(rows), atol=1e-5)
    if kind is MLPClassifier:
        assert_allclose(results[1], mlp.predict_proba(rows), atol=1e-5)
