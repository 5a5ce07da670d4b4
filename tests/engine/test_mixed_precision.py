"""bfloat16 products against NumPy on rounded numbers, and the cases that stay exact."""

from itertools import pairwise

import numpy as np
import pytest

from neurotab import MLPClassifier, MLPRegressor, Net, TableRegressor
from neurotab.engine.cpu.tiles import bfloat16
from neurotab.engine.lowering.plan import make_plan
from neurotab.engine.runner import Runner, new_state
from neurotab.errors import NeurotabError
from neurotab.network import nodes
from neurotab.network.graph import Graph
from neurotab.network.losses import Term
from neurotab.network.updates import Rule
from neurotab.training.descent import Descent

quick = pytest.mark.skipif(not bfloat16.QUICK, reason="this processor has no quick bfloat16")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def rounded(x):
    """To the nearest number with 8 significant bits."""
    fraction, exponent = np.frexp(np.float32(x).astype(float))
    return np.ldexp(np.rint(256 * fraction) / 256, exponent)


def problem(sizes, count):
    rng, found = np.random.default_rng(count), {"0": nodes.Input((), sizes[0])}
    for index, (inputs, units) in enumerate(pairwise(sizes), 1):
        arrays = rng.normal(size=(inputs, units)) / inputs**0.5, rng.normal(size=units)
        activation = "relu" if index < len(sizes) - 1 else "identity"
        found[str(index)] = nodes.Dense((str(index - 1),), *arrays, activation=activation)
    side = np.column_stack([rng.normal(size=(count, sizes[-1])), np.ones(count)])
    return Graph(found, [str(len(sizes) - 1)]), rng.normal(size=(count, sizes[0])), side


def runner_for(graph, rows, side, rule, mixed=True, threads=1):
    plan = make_plan(graph, terms=[Term(graph.outputs[0])], rule=rule, mixed=mixed)
    return Runner(plan, new_state(graph, np.float32), threads).bind(rows, side)


def distance(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@quick
@pytest.mark.parametrize("count", [1, 16, 33, 47, 64, 151, 600])
@pytest.mark.parametrize("sizes", [(8, 16, 16), (37, 21, 33), (259, 70, 17), (64, 301, 48)])
def test_gradients_are_those_of_rounded_factors(sizes, count):
    graph, rows, side = problem(sizes, count)
    first, second = graph.nodes["1"], graph.nodes["2"]
    hidden = np.maximum(rounded(rows) @ rounded(first.weight) + first.bias, 0)
    outer = rounded(rounded(hidden) @ rounded(second.weight) + second.bias - side[:, :-1])
    inner = rounded(outer @ rounded(second.weight).T * (hidden > 0))
    expected = {
        ("1", "weight"): rounded(rows).T @ inner,
        ("1", "bias"): inner.sum(axis=0),
        ("2", "weight"): rounded(hidden).T @ outer,
        ("2", "bias"): outer.sum(axis=0),
    }
    runner = runner_for(graph, rows, side, Rule.none)
    runner.train(np.arange(count), Descent(reduction="sum").ticks(np.array([0, count]), 0, 1, 0))
    for key, found in runner.plan.layout.views(runner.state[1]).items():
        assert distance(found, expected[key]) < 3e-4, key  # unrounded ones are ten times as far


@quick
@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_neither_threads_nor_calls_change_one_bit(optimizer):
    """Each call rounds the weights afresh, so one long call shows whether the tasks keep up."""
    graph, rows, side = problem((151, 201, 40, 2), 2800)
    ticks = Descent().ticks(np.array([0, 700, 1000, 1333, 2800]), 0, 1, 0)
    results = []
    for threads, calls in ((1, 4), (1, 1), (2, 1), (7, 1)):
        runner = runner_for(graph, rows, side, Rule[optimizer], threads=threads)
        for part in np.split(ticks, calls):
            runner.train(np.arange(2800), part)
        results.append(runner.state[0])
    for result in results[1:]:
        np.testing.assert_array_equal(result, results[0])


@quick
@pytest.mark.parametrize("sizes", [(9, 16, 2), (37, 21, 2), (21, 70, 2), (131, 49, 2), (99, 99, 2)])
def test_a_muon_step_stays_near_the_exact_one(sizes):
    graph, rows, side = problem(sizes, 256)
    graph = Graph(graph.nodes | {"1": nodes.Dense(("0",), graph.nodes["1"].weight)}, ["2"])
    side[:, :2] *= 30
    steps = []
    for mixed in (False, True):
        runner = runner_for(graph, rows, side, Rule.muon, mixed)
        runner.train(np.arange(256), Descent().ticks(np.array([0, 256]), 0, 1, 0))
        weight = runner.plan.layout.views(runner.state[0])["1", "weight"]
        steps.append(weight - graph.nodes["1"].weight)
    assert 0 < distance(steps[1], steps[0]) < 0.15


def table(dtype=np.float32):
    x = np.random.default_rng(0).normal(size=(1000, 12)).astype(dtype)
    return x, np.sin(x[:, 0]) + x[:, 1] * x[:, 2]


def both(kind, x, y, **settings):
    settings = {"hidden_layer_sizes": (40, 24), "max_iter": 20, "random_state": 0} | settings
    return [kind(mixed_precision=mixed, **settings).fit(x, y) for mixed in (False, True)]


@quick
def test_estimators_reach_the_same_loss_by_another_way():
    x, y = table()
    for exact, mixed in (both(MLPRegressor, x, y), both(MLPClassifier, x, y > 0)):
        assert mixed.coefs_[0].dtype == np.float32
        assert 0 < abs(mixed.loss_ / exact.loss_ - 1) < 0.01
    nets = [TableRegressor(Net(mixed_precision=mixed), random_state=0) for mixed in (False, True)]
    exact, mixed = (net.fit(x, y).score(x, y) for net in nets)
    assert 0 < abs(mixed - exact) < 0.01


@pytest.mark.parametrize(
    ("dtype", "settings", "available"),
    [
        (np.float64, {}, True),
        (np.float32, {"hidden_layer_sizes": (15,)}, True),
        (np.float32, {"batch_size": 31}, True),
        (np.float32, {"solver": "lbfgs"}, True),
        (np.float32, {}, False),
    ],
)
def test_elsewhere_it_changes_nothing(dtype, settings, available, monkeypatch):
    x, y = table(dtype)
    MLPRegressor(max_iter=1).fit(x, y)  # compiles for the real processor
    monkeypatch.setattr(bfloat16, "QUICK", available and bfloat16.QUICK)
    exact, mixed = both(MLPRegressor, x, y, **settings)
    np.testing.assert_array_equal(mixed.coefs_[0], exact.coefs_[0])


def test_a_mixed_plan_is_refused_where_it_cannot_run():
    graph = problem((8, 16, 1), 1)[0]
    plan = make_plan(graph, terms=[Term("2")], rule=Rule.sgd, mixed=True)
    with pytest.raises(NeurotabError, match="no bfloat16"):
        Runner(plan, new_state(graph, np.float64))
