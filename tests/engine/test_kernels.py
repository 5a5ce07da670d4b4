"""Each kernel against NumPy on awkward sizes. The tile tests also run at other widths."""

import numba
import numpy as np
import oracle
import pytest
from scipy import sparse

from neurotab.engine.cpu.memory import pointer_to
from neurotab.engine.cpu.prefetch import no_queue
from neurotab.engine.cpu.tiles.products import BIAS, ITSELF, ZERO, Extras, product, transpose
from neurotab.engine.lowering.plan import make_plan
from neurotab.engine.predictor import Predictor
from neurotab.engine.runner import Runner, new_state
from neurotab.errors import NeurotabError
from neurotab.network import nodes
from neurotab.network.graph import Graph
from neurotab.network.losses import Term
from neurotab.network.updates import Rule
from neurotab.training.descent import Descent

PRECISIONS = [(np.float32, 2e-6), (np.float64, 1e-14)]


@numba.njit
def multiply(a, b, c, bias, rows, columns, depth, start):
    left, right, out = (pointer_to(a), depth, 1), (pointer_to(b), columns), (pointer_to(c), columns)
    extras = Extras(start, pointer_to(bias), 0, pointer_to(c), no_queue())
    product(left, right, out, (rows, columns, depth), extras, False)


@numba.njit
def flip(source, target):
    rows, columns = source.shape
    transpose((pointer_to(source), columns), (pointer_to(target), target.shape[1]), rows, columns)


def test_tile_product_on_odd_sizes():
    rng = np.random.default_rng(0)
    for columns in range(1, 140):
        rows, depth, start = rng.integers(1, 20), rng.choice([1, 7, 130, 300]), rng.integers(3)
        a, b, c, bias = (
            rng.normal(size=size).astype(np.float32)
            for size in (rows * depth, depth * columns + 16, rows * columns + 16, rows)
        )
        before = c.copy()
        multiply(a, b, c, bias, rows, columns, depth, start)
        origin = {ZERO: 0, ITSELF: before[:-16].reshape(rows, -1), BIAS: bias[:, None]}[start]
        expected = origin + a.reshape(rows, -1).astype(float) @ b[:-16].reshape(depth, -1)
        np.testing.assert_allclose(c[:-16].reshape(rows, -1), expected, atol=1e-4)
        np.testing.assert_array_equal(c[-16:], before[-16:])


def test_tile_transpose_on_odd_sizes():
    for rows, columns in np.random.default_rng(0).integers(1, 48, (60, 2)):
        source = np.arange(rows * columns, dtype=np.float32).reshape(rows, columns)
        target = np.full((columns + 1, 48), -1, np.float32)
        flip(source, target)
        np.testing.assert_array_equal(target[:-1, :rows], source.T)
        assert (target[-1] == -1).all()


@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("name", oracle.ACTIVATIONS)
def test_activations(name, dtype, tolerance):
    rows = (
        np.r_[np.linspace(-50, 50, 1997), np.geomspace(1e-9, 1, 1000)].astype(dtype).reshape(-1, 3)
    )
    graph = Graph({"x": nodes.Input((), 3, activation=name)}, ["x"])
    expected = oracle.ACTIVATIONS[name](rows.astype(float))
    floor = 0 if name in ("exp", "sigmoid") else tolerance
    np.testing.assert_allclose(Predictor(graph, dtype)(rows), expected, tolerance, floor)


@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
def test_cosine(dtype, tolerance):
    rows = np.linspace(-3, 3, 4001, dtype=dtype)[:, None]
    waves = nodes.Waves(("x",), np.array([[[1.0, 0.0]]]), np.ones((1, 1, 4)))
    result = Predictor(Graph({"x": nodes.Input((), 1), "y": waves}, ["y"]), dtype)(rows)
    np.testing.assert_allclose(result[:, :1], np.cos(2 * np.pi * rows.astype(float)), 0, tolerance)


def two_layers(inputs, hidden, rng):
    first = nodes.Dense(
        ("x",),
        rng.normal(size=(inputs, hidden)) / inputs**0.5,
        rng.normal(size=hidden),
        activation="tanh",
    )
    second = nodes.Dense(("h",), rng.normal(size=(hidden, 2)) / hidden**0.5)
    return Graph({"x": nodes.Input((), inputs), "h": first, "y": second}, ["y"])


def first_layer_gradient(graph, weight, rows, side):
    hidden = np.tanh(rows @ weight + graph.nodes["h"].bias)
    out = graph.nodes["y"].weight
    return rows.T @ ((hidden @ out - side[:, :2]) @ out.T * (1 - hidden**2)) / len(rows)


def newton_schulz(x):
    x = x / np.linalg.norm(x)
    for _ in range(3):
        gram = x @ x.T
        x = 3.4445 * x + (-4.7750 * gram + 2.0315 * gram @ gram) @ x
    return x


@pytest.mark.parametrize(("inputs", "hidden"), [(3, 5), (37, 21), (21, 70), (130, 64)])
@pytest.mark.parametrize("optimizer", ["sgd", "adam", "muon"])
@pytest.mark.parametrize("as_rows", [np.asarray, sparse.csr_array])
def test_update_rules(optimizer, inputs, hidden, as_rows):
    rng = np.random.default_rng(1)
    graph = two_layers(inputs, hidden, rng)
    graph.nodes["y"] = nodes.Dense(("h",), graph.nodes["y"].weight, pace=0)
    rows = rng.normal(size=(83, inputs)) * (rng.random((83, inputs)) < 0.5)
    side = np.column_stack([rng.normal(size=(83, 2)), np.ones(83)])
    is_sparse = as_rows is not np.asarray
    plan = make_plan(graph, terms=[Term("y")], rule=Rule[optimizer], sparse=is_sparse)
    runner = Runner(plan, new_state(graph, np.float64)).bind(as_rows(rows), side)
    descent = Descent(optimizer=optimizer, momentum=0.9, nesterov=True, weight_decay=0.3, l2=0.02)
    live = plan.layout.views(runner.state[0])
    weight, mean, square = graph.nodes["h"].weight, 0, 0
    for step in range(1, 4):
        current = graph.with_arrays({("h", "bias"): live["h", "bias"].copy()})
        gradient = first_layer_gradient(current, weight, rows, side) + 0.02 * weight
        if optimizer == "adam" or (optimizer == "muon" and is_sparse):
            mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
            direction = mean / (square**0.5 + 1e-8) * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        else:
            mean = 0.9 * mean + gradient
            direction = gradient + 0.9 * mean
            if optimizer == "muon":
                direction = 3 * max(1, hidden / inputs) ** 0.5 * newton_schulz(direction)
        weight = weight - 0.01 * (direction + 0.3 * weight)
        runner.train(np.arange(83), descent.ticks(np.array([0, 83]), step - 1, 1, 0))
        np.testing.assert_allclose(live["h", "weight"], weight, atol=1e-10)


@pytest.mark.parametrize("count", [1, 70])
def test_sparse_rows_predict_like_dense_ones(count):
    rng = np.random.default_rng(2)
    graph, rows = two_layers(50, 83, rng), sparse.random_array((count, 50), density=0.1, rng=rng)
    expected = oracle.forward(graph, rows.toarray())["y"]
    np.testing.assert_allclose(Predictor(graph, np.float64)(rows), expected, atol=1e-13)


@pytest.mark.parametrize("count", [1, 2, 4, 19, 67])
def test_a_few_rows_past_the_last_vector(count):
    rng = np.random.default_rng(count)
    graph, rows = two_layers(150, 83, rng), rng.normal(size=(count, 150))
    predict = Predictor(graph)
    np.testing.assert_allclose(predict(rows), oracle.forward(graph, rows)["y"], atol=1e-5)
    np.testing.assert_array_equal(predict(rows), predict(np.tile(rows, (64, 1)))[:count])


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("row", [0, 64, 99])
def test_rows_that_are_not_finite_are_refused(value, row):
    rows = np.ones((100, 21))
    rows[row, row % 21] = value
    with pytest.raises(NeurotabError, match="NaN or infinity"):
        Predictor(two_layers(21, 3, np.random.default_rng(0)))(rows)


def test_dropout_is_unbiased_and_independent():
    graph = Graph({"x": nodes.Input((), 40), "y": nodes.Dropout(("x",), 0.25)})
    plan = make_plan(graph, [("y", "output")], [Term("y")], dropout=True)
    runner = Runner(plan, new_state(graph, np.float32)).bind(
        np.ones((6400, 40)), np.ones((6400, 41))
    )
    kept = runner._run(np.arange(6400), Descent().ticks(np.array([0, 6400]), 0, 1, 0), 6400)[1]
    np.testing.assert_allclose(np.unique(kept), [0, 4 / 3], 1e-6)
    np.testing.assert_allclose(kept.mean(axis=0), 1, atol=0.03)
    assert np.abs(np.corrcoef(kept.T) - np.eye(40)).max() < 0.06
    assert abs(np.corrcoef(kept[1:].ravel(), kept[:-1].ravel())[0, 1]) < 0.01


def test_nothing_out_of_bounds_reaches_a_kernel():
    graph = two_layers(4, 3, np.random.default_rng(0))
    damaged = sparse.csr_array(np.ones((2, 4)))
    damaged.indices[-1] = 9
    for rows in (np.ones((2, 5)), np.ones(4), damaged):
        with pytest.raises(NeurotabError):
            Predictor(graph)(rows)
    runner = Runner(make_plan(graph, [("y", "delta")], [Term("y")]), new_state(graph, np.float32))
    with pytest.raises(NeurotabError, match="2 rows of inputs and 3"):
        runner.bind(np.ones((2, 4)), np.ones((3, 3)))
    for order in ([2], [-1]):
        with pytest.raises(NeurotabError, match="outside the data"):
            runner.bind(np.ones((2, 4)), np.ones((2, 3))).read(np.array(order))


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_threads_do_not_change_one_bit(optimizer):
    rng = np.random.default_rng(3)
    graph = two_layers(150, 200, rng)
    graph = Graph(
        graph.nodes
        | {"y": nodes.Dense(("d",), graph.nodes["y"].weight), "d": nodes.Dropout(("h",), 0.2)},
        ["y"],
    )
    rows, side = rng.normal(size=(2800, 150)), rng.random((2800, 3))
    plan = make_plan(graph, terms=[Term("y")], rule=Rule[optimizer], dropout=True)
    ticks = Descent().ticks(np.array([0, 700, 1000, 1300, 2800]), 0, 1, 5)
    results = []
    for threads in (1, 2, 7):
        runner = Runner(plan, new_state(graph, np.float32), threads).bind(rows, side)
        losses = runner.train(np.arange(2800), ticks)[0]
        results.append(np.r_[losses, runner.state[0], Predictor(graph)(rows, threads).ravel()])
    np.testing.assert_array_equal(results[0], results[1])
    np.testing.assert_array_equal(results[0], results[2])
