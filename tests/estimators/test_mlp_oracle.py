"""With the same seed, the estimators reach scikit-learn's results to rounding."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neural_network

import neurotab
from neurotab.estimators.mlp import solvers
from neurotab.estimators.mlp.shuffling import shuffles

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(150, 6)) * (RANDOM.random((150, 6)) < 0.7)
SIGNAL = X @ RANDOM.normal(size=(6, 3)) + 0.5 * RANDOM.normal(size=(150, 3))
WEIGHTS = RANDOM.uniform(0, 3, 150)
TARGETS = {
    "binary": np.where(SIGNAL[:, 0] > 0, 7, -2),
    "multiclass": np.array([3, 10, 4])[SIGNAL.argmax(axis=1)],
    "text": np.array(["b", "c", "a"], dtype=object)[SIGNAL.argmax(axis=1)],
    "multilabel": (SIGNAL > 0).astype(int),
    "number": SIGNAL[:, 0],
    "numbers": SIGNAL,
    "counts": RANDOM.poisson(np.exp(SIGNAL[:, :2] / 3)),
}
ATTRIBUTES = (
    *("loss_", "loss_curve_", "best_loss_", "validation_scores_", "best_validation_score_"),
    *("t_", "n_iter_", "n_layers_", "n_outputs_", "n_features_in_", "out_activation_", "classes_"),
    "loss",
)

# What the oracle gained in scikit-learn 1.7.
HAS_WEIGHTS = "sample_weight" in inspect.signature(neural_network.MLPRegressor.fit).parameters
needs_weights = pytest.mark.skipif(not HAS_WEIGHTS, reason="this scikit-learn has no sample_weight")
WEIGHTINGS = [
    pytest.param((), id="plain"),
    pytest.param((WEIGHTS,), id="weighted", marks=needs_weights),
]


def pair(task, **settings):
    name = "MLPRegressor" if task in ("number", "numbers", "counts") else "MLPClassifier"
    usual = {"hidden_layer_sizes": (9, 5), "max_iter": 6, "batch_size": 32, "alpha": 0.1}
    usual |= {"learning_rate_init": 0.01, "random_state": 3}
    if task == "counts":
        if "loss" not in neural_network.MLPRegressor().get_params():
            pytest.skip("this scikit-learn has no Poisson loss")
        usual["loss"] = "poisson"
    return [getattr(home, name)(**usual | settings) for home in (neurotab, neural_network)]


def assert_same(ours, theirs, rows=X, tolerance=1e-7):
    close = {"rtol": tolerance, "atol": tolerance}
    for mine, expected in zip(
        ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True
    ):
        assert_allclose(mine, expected, strict=True, **close)
    for name in ATTRIBUTES:
        mine, expected = getattr(ours, name, "absent"), getattr(theirs, name, "absent")
        if np.asarray(expected).dtype.kind == "f":
            assert_allclose(mine, expected, err_msg=name, **close)
        else:
            assert_array_equal(mine, expected, err_msg=name, strict=True)
    if hasattr(theirs, "classes_"):
        assert_array_equal(ours.predict(rows), theirs.predict(rows), strict=True)
        assert_allclose(ours.predict_proba(rows), theirs.predict_proba(rows), strict=True, **close)
    else:
        assert_allclose(ours.predict(rows), theirs.predict(rows), strict=True, **close)


@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
@needs_weights
def test_signatures_match_but_for_our_additions(name):
    added = ("n_jobs", "mixed_precision")

    def described(function):
        found = inspect.signature(function).parameters.values()
        return [(each.name, each.kind, each.default) for each in found if each.name not in added]

    ours, theirs = getattr(neurotab, name), getattr(neural_network, name)
    assert {each for each in dir(theirs) if not each.startswith("_")} <= set(dir(ours))
    for method in ("__init__", "fit", "partial_fit", "predict"):
        assert described(getattr(ours, method)) == described(getattr(theirs, method))


@pytest.mark.parametrize("weights", WEIGHTINGS)
@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
@pytest.mark.parametrize("task", TARGETS)
def test_every_task_and_solver(task, solver, weights):
    assert_same(*(mlp.fit(X, TARGETS[task], *weights) for mlp in pair(task, solver=solver)))


@pytest.mark.parametrize(
    "settings",
    [
        {"activation": "logistic"},
        {"activation": "tanh", "hidden_layer_sizes": 70},
        {"activation": "identity", "shuffle": False},
        {"hidden_layer_sizes": ()},
        {"batch_size": 1, "max_iter": 2},
        {"batch_size": "auto", "beta_1": 0.5, "beta_2": 0.9, "epsilon": 1e-3},
        {"solver": "sgd", "nesterovs_momentum": False, "momentum": 0.5},
        {"solver": "sgd", "learning_rate": "invscaling", "power_t": 0.2},
        {"solver": "sgd", "learning_rate": "adaptive", "tol": 0.05, "max_iter": 200},
        {"learning_rate": "adaptive", "tol": 0.05, "n_iter_no_change": 2, "max_iter": 200},
        {"solver": "lbfgs", "max_fun": 3},
        {"solver": "lbfgs", "tol": 0.2, "max_iter": 200},
    ],
    ids=str,
)
def test_settings(settings):
    assert_same(*(mlp.fit(X, TARGETS["multiclass"]) for mlp in pair("multiclass", **settings)))


@pytest.mark.parametrize("weights", WEIGHTINGS)
@pytest.mark.parametrize("task", TARGETS)
def test_early_stopping(task, weights):
    if task == "text" and not HAS_WEIGHTS:
        pytest.skip("this scikit-learn cannot score labels that are text")
    settings = {"validation_fraction": 0.3, "n_iter_no_change": 2, "tol": 0.02, "max_iter": 60}
    ours, theirs = pair(task, early_stopping=True, **settings)
    assert_same(ours.fit(X, TARGETS[task], *weights), theirs.fit(X, TARGETS[task], *weights))
    assert ours.n_iter_ < 60


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
@pytest.mark.parametrize("settings", [{"early_stopping": True}, {"solver": "lbfgs"}], ids=str)
def test_sparse_rows(container, settings):
    rows = container(X)
    assert_same(*(mlp.fit(rows, TARGETS["number"]) for mlp in pair("number", **settings)), rows)


def test_sparse_labels_give_sparse_predictions():
    labels = sparse.csr_array(TARGETS["multilabel"])
    ours, theirs = (mlp.fit(X, labels).predict(X) for mlp in pair("multilabel"))
    assert type(ours) is type(theirs)
    assert_array_equal(ours.toarray(), theirs.toarray())


@pytest.mark.parametrize("task", ["multiclass", "number"])
@pytest.mark.parametrize("trained", [np.float32, np.float64])
@pytest.mark.parametrize("asked", [np.float32, np.float64])
def test_precisions(task, trained, asked):
    fitted = [mlp.fit(X.astype(trained), TARGETS[task]) for mlp in pair(task)]
    assert_same(*fitted, X.astype(asked), 1e-4)


@pytest.mark.parametrize("solver", ["adam", "sgd"])
@pytest.mark.parametrize("task", ["text", "binary", "multilabel", "numbers"])
@pytest.mark.parametrize("weights", WEIGHTINGS)
def test_partial_fit(task, solver, weights):
    y, both = TARGETS[task], pair(task, solver=solver, batch_size=4, learning_rate="invscaling")
    classes = [0, 1, 2] if task == "multilabel" else np.unique(y)
    listed = {} if task == "numbers" else {"classes": classes}
    for mlp in both:
        for chunk in np.split(np.arange(150), 15):
            mlp.partial_fit(X[chunk], y[chunk], *(each[chunk] for each in weights), **listed)
    assert_same(*both)


@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
def test_warm_start_and_a_shared_generator(solver):
    both = pair("binary", solver=solver, warm_start=True)
    for mlp in both:
        mlp.set_params(random_state=np.random.RandomState(5))
        mlp.fit(X, TARGETS["binary"]).fit(X[:100], TARGETS["binary"][:100])
    assert_same(*both)
    assert both[0].random_state.rand() == both[1].random_state.rand()


@needs_weights
def test_an_epoch_of_several_engine_calls(monkeypatch):
    monkeypatch.setattr(solvers, "steps_per_call", lambda runner, batch: 2)
    assert_same(*(mlp.fit(X, TARGETS["number"], WEIGHTS) for mlp in pair("number")))


@pytest.mark.parametrize(
    ("settings", "change", "their_optimiser"),
    [
        ({}, {"learning_rate_init": 0.1}, {"learning_rate_init": 0.1}),
        ({}, {"beta_1": 0.5, "epsilon": 0.01}, {"beta_1": 0.5, "epsilon": 0.01}),
        ({"solver": "sgd"}, {"learning_rate_init": 0.001}, {"learning_rate": 0.001}),
        ({"solver": "sgd"}, {"momentum": 0.2}, {"momentum": 0.2}),
        (
            {"solver": "sgd", "learning_rate": "invscaling"},
            {"learning_rate_init": 0.1},
            {"learning_rate_init": 0.1, "learning_rate": 0.1 / 151**0.5},
        ),
        ({"solver": "sgd"}, {"solver": "adam"}, None),
    ],
    ids=str,
)
def test_partial_fit_obeys_changed_settings(settings, change, their_optimiser):
    """scikit-learn's does only if its optimiser is edited."""
    y = TARGETS["number"]
    ours, theirs = (
        mlp.partial_fit(X, y).set_params(**change) for mlp in pair("number", **settings)
    )
    if their_optimiser:
        vars(theirs._optimizer).update(their_optimiser)
    else:
        del theirs._optimizer
    assert_same(*(mlp.partial_fit(X, y).partial_fit(X, y) for mlp in (ours, theirs)))


@pytest.mark.parametrize("kind", [np.random.MT19937, np.random.PCG64])
@pytest.mark.parametrize("count", [5, 2_000, 2_048, 2_049, 70_001])
def test_shuffles_are_numpys_and_leave_its_generator_as_it_would_be(count, kind):
    ours, theirs = (np.random.RandomState(kind(count)) for _ in range(2))
    found, expected = np.arange(count), np.arange(count)
    assert ours.normal() == theirs.normal()  # which keeps a second number back
    with shuffles(ours, found) as shuffle:
        for _ in range(3):
            shuffle()
            theirs.shuffle(expected)
            np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(ours.normal(size=700), theirs.normal(size=700))
