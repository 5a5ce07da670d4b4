"""Random graphs: values against NumPy, and gradients against finite differences of NumPy."""

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurotab.engine.lowering.plan import ROW_LOSS, make_plan
from neurotab.engine.predictor import Predictor
from neurotab.engine.runner import Runner, new_state
from neurotab.errors import NeurotabError
from neurotab.network import nodes
from neurotab.network.graph import Graph
from neurotab.network.losses import Term
from neurotab.network.updates import Rule
from neurotab.training.descent import Descent

SMOOTH = ["identity", "relu", "silu", "sigmoid", "tanh", "bipolar", "squash", "softmax"]
KINDS = [
    "dense",
    "scale",
    "sum",
    "product",
    "concat",
    "take",
    "dropout",
    "one_hot",
    "lookup",
    "waves",
    "ramps",
]
OUTPUTS = [
    ("squared", "identity"),
    ("squared", "sigmoid"),
    ("squared", "softmax"),
    ("quantile", "tanh"),
    ("cross_entropy", "sigmoid"),
    ("cross_entropy", "softmax"),
    ("poisson", "exp"),
    ("gamma", "exp"),
    ("tweedie", "exp"),
    ("huber", "identity"),
]
recipes = st.tuples(
    st.lists(st.tuples(st.sampled_from(KINDS), st.sampled_from(SMOOTH)), min_size=1, max_size=8),
    st.lists(st.sampled_from(OUTPUTS), min_size=1, max_size=2),
    st.sampled_from([1, 2, 17, 64, 65, 150, 600]),
    st.integers(0, 2**31),
)
seeded = settings(max_examples=120, derandomize=True, deadline=None, database=None)


def random_node(graph, kind, activation, names, rng):
    source = str(rng.choice(names))
    width, sources, common = graph.widths[source], (source,), {"activation": activation}
    if kind == "dense" or width > 40:
        units = int(rng.choice([1, 3, 5, 17, 70]))
        bias = rng.normal(size=units) if rng.random() < 0.7 else None
        return nodes.Dense(sources, rng.normal(size=(width, units)) / width**0.5, bias, **common)
    if kind == "scale":
        return nodes.Scale(sources, *rng.normal(size=(2, width)), **common)
    if kind in ("sum", "product"):
        alike = rng.choice([name for name in names if graph.widths[name] == width], 3)
        if kind == "product":
            return nodes.Product((source, str(alike[0])), **common)
        return nodes.Sum(tuple(map(str, alike)), tuple(rng.normal(size=3)), **common)
    if kind == "concat":
        return nodes.Concat((source, str(rng.choice(names))), **common)
    if kind == "take":
        return nodes.Take(sources, tuple(rng.integers(width, size=4).tolist()), **common)
    if kind == "dropout":
        return nodes.Dropout(sources, 0.3, **common)
    if kind == "one_hot":
        return nodes.OneHot(("codes",), (3, 5), 1, **common)
    if kind == "lookup":
        return nodes.Lookup(("codes",), rng.normal(size=(7, 3)), (3, 4), **common)
    curves = nodes.Waves if kind == "waves" else nodes.Ramps
    arrays = rng.normal(size=(width, 3, 2)) / 3, rng.normal(size=(width, 3, 4)) / 2
    arrays[0][::2, -1, 0] = 0  # a flat ramp or wave in the last place
    return curves(sources, *arrays, **common)


def random_problem(layers, outputs, count, seed, reach=None):
    """The outputs read the last `reach` nodes, or all. A node with one reader is lowered apart."""
    rng = np.random.default_rng(seed)
    graph = Graph({"x": nodes.Input((), 5), "codes": nodes.Input((), 2)})
    names = ["x"]
    for index, (kind, activation) in enumerate(layers):
        names.append(
            graph.add(
                f"n{index}", random_node(graph, kind, activation, names[-(reach or 3) :], rng)
            )
        )
    terms, targets = [], []
    for index, (loss, activation) in enumerate(outputs):
        # A second output reads the first too, so that one gets both a loss and a gradient.
        joined = graph.add(
            f"all{index}", nodes.Concat(tuple(names[-(reach or 99) :]), activation="tanh")
        )
        weight = rng.normal(size=(graph.widths[joined], 3)) / graph.widths[joined] ** 0.5
        names.append(
            graph.add(f"out{index}", nodes.Dense((joined,), weight, activation=activation))
        )
        indexed = activation == "softmax"
        terms.append(Term(names[-1], loss, 1.3 if loss == "tweedie" else 0.8, indexed))
        targets.append(
            rng.integers(3, size=(count, 1)) if indexed else rng.uniform(0.1, 1, (count, 3))
        )
    graph.outputs = tuple(term.node for term in terms)
    rows = np.hstack([rng.normal(size=(count, 5)), rng.integers(6, size=(count, 2))])
    return graph, terms, rows, targets, rng.uniform(0, 2, count)


def total_loss(graph, terms, rows, targets, weights):
    values = oracle.forward(graph, rows)
    pairs = zip(terms, targets, strict=True)
    return sum(oracle.row_losses(term, values[term.node], y) @ weights for term, y in pairs)


def one_batch(graph, terms, rows, side, dropout=False):
    plan = make_plan(graph, terms=terms, rule=Rule.none, dropout=dropout)
    runner = Runner(plan, new_state(graph, np.float64)).bind(rows, side)
    ticks = Descent(reduction="sum").ticks(np.array([0, len(rows)]), 0, 1, 0)
    return runner.train(np.arange(len(rows)), ticks)[0][0], plan.layout.views(runner.state[1])


def assert_slopes(graph, gradients, loss_of, seed):
    rng = np.random.default_rng(seed)
    for key, array in graph.arrays().items():
        if key[1] in graph.nodes[key[0]].learned:
            direction = rng.normal(size=array.shape)
            slope = (gradients[key] * direction).sum()
            for step in (1e-7, 1e-8):  # the first may span the kink of a relu or a ramp
                up, down = (
                    loss_of(graph.with_arrays({key: array + sign * step * direction}))
                    for sign in (1, -1)
                )
                if slope == (wanted := pytest.approx((up - down) / (2 * step), rel=1e-5, abs=1e-5)):
                    break
            assert slope == wanted, key


@seeded
@given(recipes)
def test_gradients_agree_with_finite_differences(recipe):
    graph, terms, rows, targets, weights = random_problem(*recipe)
    loss, gradients = one_batch(graph, terms, rows, np.column_stack([*targets, weights]))
    assert loss == pytest.approx(total_loss(graph, terms, rows, targets, weights), rel=1e-11)
    assert_slopes(graph, gradients, lambda g: total_loss(g, terms, rows, targets, weights), 0)


@settings(seeded, max_examples=25)
@given(recipes)
def test_gradients_are_those_of_the_dropped_network(recipe):
    layers, *rest = recipe
    graph, terms, rows, targets, weights = random_problem([*layers, ("dropout", "tanh")], *rest)
    side = np.column_stack([*targets, weights])
    gradients = one_batch(graph, terms, rows, side, dropout=True)[1]
    assert_slopes(graph, gradients, lambda g: one_batch(g, terms, rows, side, dropout=True)[0], 1)


@settings(seeded, max_examples=80)
@given(recipes, st.sampled_from([1, 2]), st.booleans())
def test_chains_whose_steps_share_slots(recipe, reach, dropout):
    layers, *rest = recipe
    between = [("dropout", "identity"), ("concat", "identity"), ("dropout", "silu")]
    layers = [each for i, layer in enumerate(layers) for each in (layer, between[i % 3])]
    graph, terms, rows, targets, weights = random_problem(layers, *rest, reach)
    side = np.column_stack([*targets, weights])
    loss, gradients = one_batch(graph, terms, rows, side, dropout)
    if not dropout:
        assert loss == pytest.approx(total_loss(graph, terms, rows, targets, weights), rel=1e-11)
    assert_slopes(graph, gradients, lambda g: one_batch(g, terms, rows, side, dropout)[0], 1)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-12)])
@settings(seeded, max_examples=60)
@given(recipe=recipes)
def test_every_node_agrees_with_numpy(dtype, tolerance, recipe):
    graph, _, rows, _, _ = random_problem(*recipe)
    graph.outputs = tuple(graph.nodes)
    expected = np.hstack(list(oracle.forward(graph, rows).values()))
    np.testing.assert_allclose(Predictor(graph, dtype)(rows), expected, tolerance, tolerance)


@settings(seeded, max_examples=40)
@given(recipes)
def test_an_inputs_delta_is_the_gradient_of_the_loss(recipe):
    graph, terms, rows, targets, weights = random_problem(*recipe)
    plan = make_plan(graph, [("x", "delta"), ROW_LOSS], terms)
    runner = Runner(plan, new_state(graph, np.float64))
    deltas, losses = runner.bind(rows, np.column_stack([*targets, weights])).read(
        np.arange(len(rows))
    )
    step = np.hstack([1e-7 * np.random.default_rng(0).normal(size=deltas.shape), 0 * rows[:, 5:]])
    up, down = (total_loss(graph, terms, rows + sign * step, targets, weights) for sign in (1, -1))
    assert (deltas * step[:, :5]).sum() == pytest.approx((up - down) / 2, rel=1e-5, abs=1e-12)
    assert losses.sum() == pytest.approx((up + down) / 2, rel=1e-9)


@pytest.mark.parametrize(
    ("found", "message"),
    [
        ({"a": nodes.Sum(("b",)), "b": nodes.Sum(("a",))}, "cycle: 'a' -> 'b' -> 'a'"),
        ({"h": nodes.Dense(("x",), np.ones((3, 1)))}, r"Node 'h'.*\(3, 1\) where \(2, 1\)"),
        ({"t": nodes.Take(("x",), (2,))}, "Node 't'.*does not have"),
        ({"s": nodes.Sum(("y",))}, "Node 's'.*'y' does not exist"),
        ({"e": nodes.Lookup(("x",), np.ones((3, 2)), (2, 2))}, "Node 'e'.*table"),
    ],
)
def test_a_faulty_graph_names_its_node(found, message):
    with pytest.raises(NeurotabError, match=message):
        Graph({"x": nodes.Input((), 2)} | found)
