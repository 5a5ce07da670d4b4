"""Codes from thresholds and keys, pooled tables, and updates of only the rows that were read."""

import numpy as np
import onnxruntime
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from neurotab import NeurotabError
from neurotab.engine.lowering.plan import make_plan
from neurotab.engine.predictor import Predictor
from neurotab.engine.runner import Runner, new_state
from neurotab.engine.steps import Op
from neurotab.formats.onnx import export_network
from neurotab.network import nodes
from neurotab.network.graph import Graph
from neurotab.network.losses import Term
from neurotab.network.updates import Rule
from neurotab.training.descent import Descent


def random_graph(random, outputs, dtype):
    counts = random.integers(1, 5, 6)
    size = counts.sum()
    units = np.c_[
        random.integers(4, size=size), random.integers(-3, 4, size), random.integers(4, size=size)
    ]
    graph = Graph(
        {
            "x": nodes.Input((), 4),
            "cuts": nodes.Cuts(("x",), units, counts),
            "levels": nodes.Levels(("x",), np.unique(random.integers(-5, 6, 6))),
            "trees": nodes.Pooled(("cuts",), random.normal(size=(6 * 8, outputs)), 8),
            "words": nodes.Pooled(("levels",), random.normal(size=(5, outputs))),
            "all": nodes.Concat(("cuts", "levels", "trees", "words")),
        },
        ["all"],
    )
    return graph.with_arrays({key: array.astype(dtype) for key, array in graph.arrays().items()})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("rows", "outputs"), [(1, 1), (70, 1), (17, 3), (200, 19)])
def test_the_engine_and_onnx_agree_with_numpy(rows, outputs, dtype, tmp_path):
    random = np.random.default_rng(rows)
    graph, x = random_graph(random, outputs, dtype), random.integers(-6, 7, (rows, 4)).astype(dtype)
    expected = oracle.forward(graph, x)["all"]
    assert_allclose(Predictor(graph, dtype)(x), expected, atol=1e-5)
    export_network(graph, tmp_path / "g.onnx")
    (found,) = onnxruntime.InferenceSession(tmp_path / "g.onnx").run(None, {"X": x})
    assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rows", [1, 70, 200])
def test_trees_whose_codes_nothing_else_reads(rows, dtype):
    random = np.random.default_rng(rows)
    graph, x = random_graph(random, 1, dtype).upto(["trees"]), random.integers(-6, 7, (rows, 4))
    assert Op.TREES in make_plan(graph, [("trees", "output")]).steps["op"]
    assert_allclose(Predictor(graph, dtype)(x), oracle.forward(graph, x)["trees"], atol=1e-5)


@pytest.mark.parametrize("leaves", [1, 32, 33, 64, 128, 256])
@pytest.mark.parametrize("outputs", [1, 2])
def test_each_leaf_is_read_and_any_other_code_reads_the_first(leaves, outputs):
    table = np.random.default_rng(0).normal(size=(2, leaves, outputs))
    pooled = nodes.Pooled(("x",), table.reshape(-1, outputs), leaves)
    inside, outside = np.arange(leaves), np.array([-1, leaves, leaves + 32, 3e9, -3e9])
    codes, read = np.r_[inside + 0.5, outside], np.r_[inside, [0] * len(outside)]
    predict = Predictor(Graph({"x": nodes.Input((), 2), "y": pooled}, ["y"]))
    expected = table[0, read] + table[1, read[::-1]]
    assert_allclose(predict(np.c_[codes, codes[::-1]]), expected, atol=1e-6)


@pytest.mark.parametrize(
    "node",
    [
        nodes.Cuts(("x",), np.array([[2.0, 0, 1]]), np.ones(1)),
        nodes.Cuts(("x",), np.array([[0.5, 0, 1]]), np.ones(1)),
        nodes.Cuts(("x",), np.zeros((1, 3)), np.array([2.0, -1])),
        nodes.Cuts(("x",), np.zeros((1, 3)), np.array([2.0])),
        nodes.Levels(("x",), np.array([2.0, 1])),
        nodes.Levels(("x",), np.zeros(0)),
        nodes.Pooled(("x",), np.zeros((7, 1)), 4),
        nodes.Pooled(("x",), np.zeros((0, 1))),
    ],
)
def test_what_would_read_out_of_bounds_is_refused(node):
    with pytest.raises(NeurotabError):
        Graph({"x": nodes.Input((), 2), "odd": node})


@pytest.mark.parametrize("batch", [50, 700])
def test_a_large_table_moves_only_where_it_was_read(batch):
    random, sizes = np.random.default_rng(0), (3000, 2000)
    table = random.normal(size=(5000, 3))
    graph = Graph({"x": nodes.Input((), 2), "out": nodes.Lookup(("x",), table, sizes)}, ["out"])
    codes, y = random.integers(1500, size=(3 * batch, 2)), random.normal(size=(3 * batch, 6))
    plan = make_plan(graph, terms=[Term("out")], rule=Rule.sgd)
    runner = Runner(plan, new_state(graph, np.float64))
    descent = Descent(optimizer="sgd", learning_rate=0.1, momentum=0.5, reduction="sum")
    runner.bind(codes, np.c_[y, np.ones(len(y))])
    runner.train(np.arange(len(y)), descent.ticks(batch * np.arange(4), 0, 1, 0))

    expected, velocity = table.copy(), np.zeros_like(table)
    for read, wanted in zip(np.split(np.add(codes, [0, 3000]), 3), np.split(y, 3), strict=True):
        gradient, rows = np.zeros_like(table), np.unique(read)
        np.add.at(gradient, read, expected[read] - wanted.reshape(-1, 2, 3))
        velocity[rows] = 0.5 * velocity[rows] - 0.1 * gradient[rows]
        expected[rows] += velocity[rows]
    found = plan.layout.views(runner.state[0])["out", "table"]
    assert_allclose(found, expected, atol=1e-12)
    assert_array_equal(found[1500:3000], table[1500:3000])
