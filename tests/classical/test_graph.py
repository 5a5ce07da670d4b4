"""Networks wired by hand."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import sparse, special, stats
from sklearn import preprocessing

from neurotab import NeurotabError, NeurotabWarning, graph
from neurotab.graph import Builder, Descent

random = np.random.default_rng(0)
X = random.normal(size=(70, 3))
LBFGS = Descent(optimizer="lbfgs", epochs=500)
FORMULAS = {
    "sigmoid": special.expit,
    "bipolar": lambda t: np.tanh(t / 2),
    "tanh": np.tanh,
    "identity": lambda t: t,
    "relu": lambda t: t * (t > 0),
    "silu": lambda t: t * special.expit(t),
    "softmax": lambda t: special.softmax(t, axis=1),
    "sign": np.sign,
    "step": lambda t: 1.0 * (t > 0),
}


def chain(*layers, inputs=3, **settings):
    """Layers "layer0", "layer1" and so on, each given as (units, activation)."""
    wiring = Builder(**settings)
    name = wiring.input("x", inputs)
    for index, layer in enumerate(layers):
        name = wiring.layer(f"layer{index}", name, *layer)
    return wiring.build()


def branching():
    """Two inputs, a skip, a residual sum and two outputs."""
    wiring = Builder(seed=1)
    a, b = wiring.input("a", 2), wiring.input("b", 1)
    first = wiring.layer("first", [a, b], 4, "tanh")
    both = wiring.sum("both", [first, wiring.layer("second", first, 4, "silu")])
    wiring.layer("kind", [both, b], 3, "softmax")
    wiring.layer("count", both, 1, "exp")
    return wiring.build()


BRANCH_Y = {"kind": np.arange(70) % 3, "count": random.poisson(2, 70)}
BRANCH_LOSS = {"kind": "cross_entropy", "count": "poisson"}


@pytest.mark.parametrize("activation", FORMULAS)
def test_units_follow_their_formulas(activation):
    weight, bias = np.arange(6).reshape(3, 2) / 3 - 1, [0.3, -0.2]
    network = graph.with_weights(chain((2, activation)), "layer0", weight, bias)
    expected = FORMULAS[activation](X @ weight + bias)
    np.testing.assert_allclose(graph.predict(network, X), expected, atol=1e-14)


def test_a_bipolar_unit_has_the_probability_of_a_sigmoid():
    found = graph.probabilities(chain((1, "bipolar")), X)
    np.testing.assert_allclose(found, graph.predict(chain((1, "sigmoid")), X))


def test_a_branching_network_computes_what_it_is_wired_to():
    network = branching()
    w = {name: array for (name, field), array in network.arrays().items() if field == "weight"}
    first = np.tanh(X @ w["first"])
    both = first + FORMULAS["silu"](first @ w["second"])
    kind = special.softmax(np.c_[both, X[:, 2]] @ w["kind"], axis=1)
    by_name = {"b": X[:, 2], "a": X[:, :2]}
    assert network.outputs == ("kind", "count")
    np.testing.assert_allclose(
        graph.predict(network, by_name), np.c_[kind, np.exp(both @ w["count"])]
    )
    np.testing.assert_allclose(graph.predict(network, X, "both"), both)
    np.testing.assert_allclose(graph.predict(network, X[5], "both"), both[5:6])


@pytest.mark.parametrize("rows", [X, sparse.csr_matrix(X)])
def test_the_trace_is_both_passes(rows):
    network, y = chain((5, "sigmoid"), (2, "tanh")), np.cos(X[:, :2])
    v, w = network.nodes["layer0"].weight, network.nodes["layer1"].weight
    z = special.expit(X @ v)
    o = np.tanh(z @ w)
    output_delta = 2 * (o - y) * (1 - o * o)
    hidden_delta = z * (1 - z) * (output_delta @ w.T)
    seen = graph.trace(network, rows, y, loss_factor=2)
    for found, expected in [
        (seen.nets["layer0"], X @ v),
        (seen.outputs["layer0"], z),
        (seen.nets["layer1"], z @ w),
        (seen.deltas["layer1"], output_delta),
        (seen.deltas["layer0"], hidden_delta),
        (seen.gradients["layer0", "weight"], X.T @ hidden_delta),
        (seen.gradients["layer1", "bias"], output_delta.sum(axis=0)),
        (seen.loss, ((y - o) ** 2).sum()),
        (graph.trace(network, rows).outputs["layer1"], o),
        (graph.trace(network, X, y, loss_factor=2).deltas["x"], hidden_delta @ v.T),
    ]:
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)


def test_the_gradient_check_passes_on_a_branching_network():
    errors = graph.check_gradient(branching(), X, BRANCH_Y, loss=BRANCH_LOSS)
    assert set(errors) == set(branching().arrays())
    assert max(errors.values()) < 1e-7


def test_the_gradient_check_notices_a_kink():
    network = graph.with_weights(chain((1, "relu")), "layer0", np.zeros((3, 1)))
    assert graph.check_gradient(network, X, np.ones(70))["layer0", "bias"] > 0.1


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "muon", "lbfgs"])
def test_every_optimizer_trains_several_outputs(optimizer):
    before = graph.trace(branching(), X, BRANCH_Y, loss=BRANCH_LOSS).loss / 70
    descent = Descent(optimizer=optimizer, learning_rate=0.03, epochs=200)
    fit = graph.train(branching(), X, BRANCH_Y, descent, loss=BRANCH_LOSS)
    after = graph.trace(fit.graph, X, BRANCH_Y, loss=BRANCH_LOSS).loss / 70
    assert fit.history.loss == pytest.approx(after)
    assert after < 0.8 * before


def test_one_sigmoid_unit_is_logistic_regression():
    y = np.random.default_rng(1).random(70) < special.expit(X[:, 0])
    fit = graph.train(chain((1, "sigmoid")), X, y, LBFGS, loss="cross_entropy")
    unit, expected = fit.graph.nodes["layer0"], sm.Logit(y, sm.add_constant(X)).fit(disp=False)
    np.testing.assert_allclose(np.r_[unit.bias, unit.weight[:, 0]], expected.params, atol=1e-6)
    assert fit.stopped == "it converged"
    with pytest.warns(NeurotabWarning, match="separable"):
        fit = graph.train(chain((1, "sigmoid")), X, X[:, 0] > 0, LBFGS, loss="cross_entropy")
    assert fit.stopped == "the classes are separable"


def test_the_quantile_loss_finds_the_quantile():
    y = np.linspace(0, 1, 101) ** 2
    descent = Descent(learning_rate=0.05, schedule="linear", epochs=500)
    fit = graph.train(chain((1,)), np.zeros((101, 3)), y, descent, loss="quantile", quantile=0.8)
    assert fit.graph.nodes["layer0"].bias[0] == pytest.approx(np.quantile(y, 0.8), abs=0.005)


def test_row_weights_are_repeats():
    network, counts = chain((2, "tanh"), (1,)), np.arange(70) % 3
    descent = Descent(optimizer="sgd", reduction="sum", learning_rate=0.001, epochs=5)
    weighted = graph.train(network, X, X[:, 0], descent, sample_weight=counts).graph
    repeated = graph.train(network, X.repeat(counts, 0), X[:, 0].repeat(counts), descent).graph
    np.testing.assert_allclose(graph.predict(weighted, X), graph.predict(repeated, X))


def test_restarts_keep_the_best_whatever_the_number_of_threads():
    network, y = chain((2, "tanh"), (1,)), np.sin(3 * X[:, 0])
    alone, shared = (graph.train(network, X, y, restarts=4, n_jobs=jobs) for jobs in (1, 2))
    assert alone.start_losses.tolist() == shared.start_losses.tolist()
    assert len(set(alone.start_losses)) == 4
    assert alone.start_losses[0] == graph.train(network, X, y).history.loss
    error = graph.predict(alone.graph, X)[:, 0] - y
    assert np.mean(error**2) / 2 == pytest.approx(alone.start_losses.min())


def test_validation_stops_a_fit_and_keeps_its_best_weights():
    noise = np.random.default_rng(2).normal(size=70)
    descent, held = Descent(epochs=600, patience=3), (X[35:], noise[35:])
    fit = graph.train(chain((30, "tanh"), (1,)), X[:35], noise[:35], descent, validation=held)
    assert fit.stopped == "the validation loss stopped improving"
    assert graph.trace(fit.graph, *held).loss / 35 == pytest.approx(
        min(fit.history.validation_loss)
    )


@pytest.mark.parametrize(
    ("init", "bound"),
    [("fan_in", 0.1), ("glorot", (6 / 150) ** 0.5), ("he", 0.06**0.5), ("small", 0.05)],
)
def test_starts_are_uniform_within_their_bounds(init, bound):
    weight = chain((50,), inputs=100, init=init).nodes["layer0"].weight.ravel()
    assert 0.99 * bound < np.abs(weight).max() <= bound
    assert stats.kstest(weight, stats.uniform(-bound, 2 * bound).cdf).pvalue > 0.001


@pytest.mark.parametrize("scaling", ["standard", "range", "robust", "none"])
def test_scalings(scaling):
    rows, wiring = np.c_[X * [1e-3, 1, 1e4] + 7, np.full(70, 0.1)], Builder()
    wiring.scale("scaled", wiring.input("x", 4), rows, scaling)
    robust = preprocessing.robust_scale(rows)
    expected = {
        "standard": preprocessing.StandardScaler().fit_transform(rows),
        "range": preprocessing.minmax_scale(rows),
        "robust": robust / np.sqrt(1 + (robust / 3) ** 2),
        "none": rows,
    }
    np.testing.assert_allclose(graph.predict(wiring.build(), rows), expected[scaling], atol=1e-9)


@pytest.mark.parametrize("unit", ["sign", "step"])
def test_training_through_a_threshold_is_refused_but_after_one_is_not(unit):
    with pytest.raises(NeurotabError, match=r"'layer0'.*slope is zero"):
        graph.train(chain((2, unit), (1,)), X, X[:, 0])
    wiring = Builder()
    wiring.layer("out", wiring.layer("fixed", wiring.input("x", 3), 4, unit, frozen=True), 1)
    network = wiring.build()
    trained = graph.train(network, X, X[:, 0], LBFGS, restarts=2).graph
    features = np.c_[FORMULAS[unit](X @ network.nodes["fixed"].weight), np.ones(70)]
    expected = features @ np.linalg.lstsq(features, X[:, :1])[0]
    np.testing.assert_allclose(graph.predict(trained, X), expected, atol=1e-6)
    assert list(graph.trace(trained, X, X[:, 0]).deltas) == ["out"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b: b.layer("h", "h", 2), "'h'.*cycle"),
        (lambda b: b.layer("h", ["x", "z"], 2, weight=np.ones((3, 2))), r"'h'.*\(4, 2\)"),
        (lambda b: b.layer("h", "x", 2, weight=np.ones((2, 3))), "'h'.*shape"),
        (lambda b: b.layer("h", "x", 2, bias=[1, 2, 3]), "'h'.*bias"),
        (lambda b: b.layer("h", "x", 1, weight=[1, np.nan, 1]), "'h'.*finite"),
        (lambda b: b.layer("h", "x", 0), "'h'.*at least 1"),
        (lambda b: b.layer("h", "x", 2, "sigmod"), "'h'.*sigmoid"),
        (lambda b: b.sum("h", ["x", "z"]), r"'h'.*\[3, 1\]"),
        (lambda b: b.input("x", 2), "'x'.*twice"),
        (lambda b: b.build("h"), "'h' is not a node"),
        (lambda b: graph.Graph({"p": graph.Sum(("q",)), "q": graph.Sum(("p",))}), "cycle.*'q'"),
    ],
)
def test_a_wiring_mistake_names_the_node_and_can_be_put_right(mistake, message):
    wiring = Builder()
    sources = [wiring.input("x", 3), wiring.input("z", 1)]
    with pytest.raises(NeurotabError, match=message):
        mistake(wiring)
    wiring.layer("h", sources, 2)
    assert wiring.build().outputs == ("h",)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda net: graph.predict(net, X[:, :2]), r"\(rows, 3\)"),
        (lambda net: graph.predict(net, [["a", "b", "c"]]), "numbers"),
        (lambda net: graph.predict(net, X * np.nan), "finite"),
        (lambda net: graph.predict(net, {"y": X}), "keys 'x'"),
        (lambda net: graph.predict(net, X, "layer7"), "layer7"),
        (lambda net: graph.predict(Builder(), X), "build"),
        (lambda net: graph.train(net, X, np.ones((60, 2))), "60 rows"),
        (lambda net: graph.train(net, X, np.full(70, 2)), "classes 0 to 1"),
        (lambda net: graph.train(net, X, np.ones(70), loss="hinge"), "hinge"),
        (lambda net: graph.train(net, X, np.ones((70, 2)), loss="cross_entropy"), "sum to 1"),
        (lambda net: graph.train(net, X, np.ones(70), loss="poisson"), "exp units"),
        (lambda net: graph.train(net, X, np.ones(70), sample_weight=-np.ones(70)), "negative"),
        (lambda net: graph.train(chain(), X, X), "no weights"),
        (lambda net: graph.train(branching(), X, np.ones(70)), "'kind', 'count'"),
        (lambda net: graph.with_weights(net, "layer0", bias=[1]), "'layer0'.*shape"),
    ],
)
def test_bad_data_is_refused(mistake, message):
    with pytest.raises(NeurotabError, match=message):
        mistake(chain((2, "softmax")))
