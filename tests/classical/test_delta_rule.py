"""The textbook's delta rules, written out here, against `Net` and `neurotab.graph`."""

import numpy as np
import pytest
from scipy.special import expit

from neurotab import Net, NeurotabWarning, TableClassifier, TableRegressor, graph

random = np.random.default_rng(0)
X = random.normal(1, 2, (12, 3))
CLASSES = np.arange(12) % 3
NUMBERS = random.normal(3, 2, (12, 2))

# Each unit, and its slope written in terms of its output.
UNITS = {
    "sigmoid": (expit, lambda o: o * (1 - o)),
    "bipolar": (lambda t: (1 - np.exp(-t)) / (1 + np.exp(-t)), lambda o: (1 - o * o) / 2),
    "tanh": (np.tanh, lambda o: 1 - o * o),
    "identity": (lambda t: t, lambda o: 1),
}
# Name: the estimator's y, the output unit, and what those units are trained towards.
PROBLEMS = {
    "one-of-K": (CLASSES, "sigmoid", np.eye(3)[CLASSES]),
    "signs": (CLASSES == 1, "bipolar", np.where(CLASSES == 1, 1, -1)[:, None]),
    "signed one-of-K": (CLASSES, "tanh", 2 * np.eye(3)[CLASSES] - 1),
    "vectors": (NUMBERS, "identity", NUMBERS),
    "shares": (expit(NUMBERS), "sigmoid", expit(NUMBERS)),
}


def delta_rule(start, output, targets, *, rate, rows, epochs, momentum=0, ahead=False, factor=1):
    """Δw(n) = η·δ·x + α·Δw(n−1), for y = h(W g(Vx)), a batch of `rows` at a time."""
    (g, g_slope), (h, h_slope) = UNITS["sigmoid"], UNITS[output]
    w = {key: value.copy() for key, value in start.items()}
    change = dict.fromkeys(w, 0)
    for step, first in enumerate(list(range(0, len(X), rows)) * epochs):
        x, y = X[first : first + rows], targets[first : first + rows]
        z = g(x @ w["hidden1", "weight"] + w.get(("hidden1", "bias"), 0))
        o = h(z @ w["output", "weight"] + w.get(("output", "bias"), 0))
        output_delta = factor * (y - o) * h_slope(o)
        hidden_delta = g_slope(z) * (output_delta @ w["output", "weight"].T)
        pulls = {
            ("output", "weight"): z.T @ output_delta,
            ("output", "bias"): output_delta.sum(axis=0),
            ("hidden1", "weight"): x.T @ hidden_delta,
            ("hidden1", "bias"): hidden_delta.sum(axis=0),
        }
        for key in w:
            pull = (rate(step) if callable(rate) else rate) * pulls[key]
            change[key] = pull + momentum * change[key]
            w[key] += pull + momentum * change[key] if ahead else change[key]
    return w


def layers(network):
    return {
        key: array for key, array in network.arrays().items() if key[0] in ("hidden1", "output")
    }


def through_net(problem, bias, **settings):
    y, output, _ = PROBLEMS[problem]
    plain = {"scaling": "none", "early_stopping": False, "dtype": "float64", "init": "fan_in"}
    units = {"activation": "sigmoid", "output_activation": output, "loss": "squared", "bias": bias}
    estimator = TableRegressor if y.dtype == float else TableClassifier
    still = settings | {"learning_rate": 0}
    fits = [estimator(Net(4, **plain, **units, **how)).fit(X, y) for how in (still, settings)]
    return [layers(fit.graph_) for fit in fits]


def through_graph(problem, bias, **settings):
    _, output, targets = PROBLEMS[problem]
    wiring = graph.Builder()
    hidden = wiring.layer("hidden1", wiring.input("x", 3), 4, "sigmoid", bias=bias)
    wiring.layer("output", hidden, targets.shape[1], output, bias=bias)
    start = wiring.build()
    return layers(start), layers(graph.train(start, X, targets, graph.Descent(**settings)).graph)


DESCENTS = {
    "one batch step": {"rate": 0.05, "rows": 12, "epochs": 1},
    "without the half": {"rate": 0.01, "rows": 12, "epochs": 3, "factor": 2},
    "incremental with momentum": {"rate": 0.05, "rows": 1, "epochs": 1, "momentum": 0.8},
    "Nesterov on batches": {"rate": 0.02, "rows": 5, "epochs": 2, "momentum": 0.5, "ahead": True},
    "given step sizes": {"rate": lambda step: 0.1 / (1 + step), "rows": 1, "epochs": 2},
}


@pytest.mark.parametrize("train", [through_net, through_graph])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("descent", DESCENTS)
def test_descent_is_the_delta_rule(train, bias, problem, descent):
    how = DESCENTS[descent]
    start, trained = train(
        problem,
        bias,
        optimizer="sgd",
        reduction="sum",
        shuffle=False,
        learning_rate=how["rate"],
        batch_size=how["rows"],
        epochs=how["epochs"],
        momentum=how.get("momentum", 0),
        nesterov=how.get("ahead", False),
        loss_factor=how.get("factor", 1),
    )
    expected = delta_rule(start, *PROBLEMS[problem][1:], **how)
    assert len(trained) == (4 if bias else 2)
    for key, array in trained.items():
        assert np.abs(array - start[key]).max() > 1e-6
        np.testing.assert_allclose(array, expected[key], rtol=0, atol=1e-12)


@pytest.mark.parametrize("train", [through_net, through_graph])
def test_a_decaying_step_size(train):
    settings = {"optimizer": "sgd", "reduction": "sum", "batch_size": None, "epochs": 4}
    start, trained = train("vectors", True, learning_rate=0.02, schedule="linear", **settings)
    how = {"rate": lambda step: 0.02 * (1 - step / 4), "rows": 12, "epochs": 4}
    for key, array in delta_rule(start, "identity", NUMBERS, **how).items():
        np.testing.assert_allclose(trained[key], array, rtol=0, atol=1e-12)


@pytest.mark.parametrize("train", [through_net, through_graph])
@pytest.mark.parametrize("decay", ["weight_decay", "l2"])
def test_weight_decay_shrinks_weights_and_spares_biases(train, decay):
    settings = {"optimizer": "sgd", "reduction": "sum", "batch_size": None, "epochs": 1}
    start, trained = train("vectors", True, learning_rate=0.02, **{decay: 0.5}, **settings)
    for key, array in delta_rule(start, "identity", NUMBERS, rate=0.02, rows=12, epochs=1).items():
        shrinkage = 0.02 * 0.5 * start[key] * (key[1] == "weight")
        np.testing.assert_allclose(trained[key], array - shrinkage, rtol=0, atol=1e-12)


@pytest.mark.parametrize("train", [through_net, through_graph])
def test_a_step_size_is_never_changed_in_silence(train):
    with pytest.warns(NeurotabWarning, match="diverged"):
        train("vectors", True, optimizer="sgd", reduction="sum", learning_rate=50, epochs=30)
