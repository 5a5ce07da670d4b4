"""The classical settings of `Net`, and what the table estimators show of a fit."""

import warnings

import numpy as np
import pytest
from scipy import special
from sklearn import datasets, linear_model, metrics, preprocessing

from neurotab import Bagging, Net, NeurotabError, NeurotabWarning, TableClassifier, TableRegressor

random = np.random.default_rng(0)
X = random.normal([0, 10, -3], [1, 5, 0.1], (200, 3))
SIGNAL = X[:, 0] + (X[:, 1] - 10) / 5
NOISY = SIGNAL + random.logistic(size=200)
THREE = np.digitize(NOISY, [-1, 1])
COUNTS = random.poisson(np.exp(SIGNAL / 2))
EXACT = {"dtype": "float64", "early_stopping": False, "epochs": 5}


def test_coefficients_have_the_shapes_and_values_of_scikit_learns():
    logistic = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
    for ours, theirs, y in [
        (TableClassifier, logistic, NOISY > 0),
        (TableRegressor, linear_model.LinearRegression(), NOISY),
        (TableRegressor, linear_model.LinearRegression(), np.c_[NOISY, COUNTS]),
    ]:
        model, expected = ours(Net(hidden=())).fit(X, y), theirs.fit(X, y)
        np.testing.assert_allclose(model.coef_, expected.coef_, rtol=1e-5, strict=True)
        np.testing.assert_allclose(model.intercept_, expected.intercept_, rtol=1e-5, strict=True)
        assert model.stopped_ == "it converged"


def test_attributes_that_a_model_lacks_are_absent():
    assert not hasattr(TableClassifier(), "coef_")
    bag = TableClassifier(Bagging(Net(3, epochs=1), n=2)).fit(X, THREE)
    assert not hasattr(bag, "coef_")
    assert bag.stopped_ == "all epochs were run"
    with pytest.raises(NeurotabError, match="members_"):
        _ = bag.loss_curve_


@pytest.mark.parametrize("y", [SIGNAL > 0, np.digitize(SIGNAL, [-1, 1])])
def test_separable_classes_are_reported_at_once(y):
    with pytest.warns(NeurotabWarning, match="The classes are separable"):
        model = TableClassifier(Net(hidden=())).fit(X, y)
    assert model.stopped_ == "the classes are separable"
    assert model.score(X, y) == 1
    assert len(model.loss_curve_) < 100


def test_partly_separable_classes_are_reported():
    rare = np.where((NOISY > 0) & (np.arange(200) < 20), "rare", "common")
    for table, y in [
        datasets.load_iris(return_X_y=True),
        (np.c_[X.astype(object), rare], NOISY > 0),
    ]:
        with pytest.warns(NeurotabWarning, match="Some rows are separable"):
            TableClassifier(Net(hidden=())).fit(table, y)


def test_confident_or_penalised_fits_are_not_called_separable():
    steep = 12 * SIGNAL + np.random.default_rng(1).logistic(size=200)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert TableClassifier(Net(())).fit(X, steep > 0).predict_proba(X).min() < 1e-10
        TableClassifier(Net(())).fit(np.c_[X, 2 * X[:, 0] + 1], np.digitize(steep, [-4, 4]))
        TableClassifier(Net((), l2=0.01)).fit(X, SIGNAL > 0)
        TableClassifier(Net((), output_activation="identity")).fit(X, SIGNAL > 0)


def test_a_bipolar_output_is_read_by_its_sign():
    net = Net(3, activation="bipolar", output_activation="bipolar", **EXACT)
    model = TableClassifier(net).fit(X, NOISY > 0)
    y = model.trace(X).outputs["output"][:, 0]
    np.testing.assert_array_equal(model.predict(X), y > 0)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], (1 + y) / 2)


@pytest.mark.parametrize("unit", ["sign", "step"])
@pytest.mark.parametrize("place", ["activation", "output_activation"])
def test_training_through_a_threshold_is_refused(place, unit):
    with pytest.raises(NeurotabError, match="slope is zero"):
        TableClassifier(Net(3, **{place: unit})).fit(X, NOISY > 0)


@pytest.mark.parametrize(
    ("scaling", "expected"),
    [("standard", preprocessing.scale(X)), ("range", preprocessing.minmax_scale(X)), ("none", X)],
)
def test_hidden_features_are_the_first_layer_on_scaled_inputs(scaling, expected):
    net = Net((4, 2), activation="tanh", scaling=scaling, **EXACT)
    model = TableRegressor(net).fit(X, NOISY)
    first, second = model.graph_.nodes["hidden1"], model.graph_.nodes["hidden2"]
    hidden = np.tanh(expected @ first.weight + first.bias)
    np.testing.assert_allclose(model.hidden_features(X, 0), hidden)
    np.testing.assert_allclose(
        model.hidden_features(X), np.tanh(hidden @ second.weight + second.bias)
    )
    with pytest.raises(NeurotabError, match="no hidden layer 2"):
        model.hidden_features(X, 2)


def test_restarts_keep_the_start_with_the_lowest_loss():
    model = TableClassifier(Net(2, restarts=4, **EXACT)).fit(X, THREE)
    assert len(set(model.start_losses_)) == 4
    assert metrics.log_loss(THREE, model.predict_proba(X)) == pytest.approx(
        min(model.start_losses_)
    )


def test_each_output_is_scaled_and_scored_on_its_own():
    model = TableRegressor(Net(8)).fit(X, np.c_[1e6 * SIGNAL, 1e-6 * X[:, 0] ** 2])
    assert [scores["r2"] > 0.9 for scores in model.cv_score_["outputs"].values()] == [True, True]
    labels = np.c_[SIGNAL > 0, X[:, 2] > -3]
    assert (TableClassifier(Net(8)).fit(X, labels).predict(X) == labels).mean(axis=0).min() > 0.9


@pytest.mark.parametrize(
    ("estimator", "y", "settings"),
    [
        (TableClassifier, THREE, {}),
        (TableClassifier, THREE, {"output_activation": "sigmoid", "loss": "squared"}),
        (TableClassifier, THREE, {"output_activation": "bipolar"}),
        (TableClassifier, NOISY > 0, {"output_activation": "tanh"}),
        (TableClassifier, np.c_[NOISY > 0, COUNTS > 1], {}),
        (TableRegressor, np.c_[NOISY, COUNTS], {}),
        (TableRegressor, NOISY, {"output_activation": "sigmoid"}),
        (TableRegressor, NOISY, {"scaling": "none", "loss_factor": 2}),
        (TableRegressor, NOISY, {"loss": "quantile", "quantile": 0.8}),
        (TableRegressor, COUNTS, {"loss": "poisson"}),
    ],
)
def test_the_traced_gradient_is_the_one_that_training_follows(estimator, y, settings):
    batch = {"optimizer": "sgd", "batch_size": "full", "reduction": "sum", "learning_rate": 1e-4}
    before, after = (
        estimator(Net(3, **batch, **settings, **EXACT | {"epochs": epochs})).fit(X, y)
        for epochs in (1, 2)
    )
    gradients = before.trace(X, y).gradients
    assert len(gradients) == 4
    for key, gradient in gradients.items():
        step = before.graph_.arrays()[key] - after.graph_.arrays()[key]
        np.testing.assert_allclose(gradient, step / 1e-4, rtol=1e-7, atol=1e-9)


def test_an_ensemble_is_traced_through_its_final_scores():
    model = TableClassifier(Bagging(Net(3, dtype="float64", epochs=2), n=2)).fit(X, THREE)
    seen, probabilities = model.trace(X, THREE), model.predict_proba(X)
    assert seen.loss == pytest.approx(metrics.log_loss(THREE, probabilities, normalize=False))
    np.testing.assert_allclose(seen.deltas["prediction"], probabilities - np.eye(3)[THREE])
    nets = np.c_[seen.nets["member1/hidden1"], seen.nets["member2/hidden1"]]
    np.testing.assert_allclose(model.hidden_features(X), nets * special.expit(nets))


def test_an_ensemble_of_counts_is_traced_under_the_poisson_loss():
    model = TableRegressor(Bagging(Net(3, epochs=2), n=2), loss="poisson").fit(X, COUNTS)
    expected = (model.predict(X) - COUNTS) / COUNTS.mean()
    np.testing.assert_allclose(
        model.trace(X, COUNTS).deltas["prediction"][:, 0], expected, atol=1e-5
    )
