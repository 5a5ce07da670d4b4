"""ONNX Runtime gives the answers that the engine does."""

import datetime as dt
import json
import sys

import numpy as np
import onnx
import polars as pl
import pytest
from scipy import sparse

import neurotab
from neurotab import Bagging, Boosting, Net, NeurotabError, Ridge, Stacking, Trees
from neurotab.engine.predictor import Predictor
from neurotab.formats.onnx import export_network
from neurotab.formats.onnx.columns import trace_encoding
from neurotab.formats.onnx.network import NET_INPUTS
from neurotab.formats.onnx.writing import Result, write
from neurotab.network import nodes
from neurotab.network.activations import Activation
from neurotab.network.graph import Graph
from neurotab.tables import Encoding

BRIEF = {"epochs": 4, "min_steps": 0}
SMALL = Net((8,), **BRIEF)
RICH = Net((8,), waves=3, ramps=4, target_encoding=True, input_scale=True, dropout=0.1, **BRIEF)
LEARNERS = {
    "linear": Net(hidden=()),
    "rich": RICH,
    "tanh": Net((4,), activation="tanh", output_activation="tanh", skip=True, **BRIEF),
    "bag": Bagging(SMALL, n=2),
    "vote": Bagging(SMALL, n=3, combine="vote"),
    "gradient": Boosting(SMALL, rounds=3),
    "adaboost": Boosting(SMALL, rounds=3, method="adaboost"),
    "stack": Stacking([Bagging(RICH, n=2), Bagging(SMALL, n=2)]),
    "combiner": Stacking([Bagging(SMALL, n=2)], combiner=Bagging(SMALL, n=2)),
    "trees": Trees(rounds=20),
    "ridge": Ridge(),
    "preset": "fast",
}
TASKS = ("binary", "multiclass", "multilabel", "regression", "outputs")
UNFIT = {"vote": TASKS[3:], "adaboost": TASKS[2:]}


def messy(count, seed, cities=20):
    random = np.random.default_rng(seed)
    seconds = random.integers(1.6e9, 1.7e9, count)
    frame = pl.DataFrame(
        {
            "size": random.normal(size=count),
            "far out": 1e9 + random.normal(size=count),
            "constant": np.ones(count),
            "colour": random.choice(["red", "grün", "blue"], count),
            "city": [f"city {code}" for code in random.integers(cities, size=count)],
            "member": random.random(count) < 0.7,
            "when": (seconds * 1000).astype("M8[ms]"),
            "clock": [dt.time(hour, 30) for hour in random.integers(24, size=count)],
        }
    )
    gaps = {name: random.random(count) < 0.1 for name in ("size", "colour", "member", "when")}
    return frame.with_columns(pl.when(pl.Series(~gap)).then(name) for name, gap in gaps.items())


def target(frame, task):
    signal = (frame["size"].fill_null(0) + (frame["colour"] == "red").fill_null(False)).to_numpy()
    return {
        "binary": np.where(signal > 0, "yes", "no"),
        "multiclass": np.digitize(signal, [0, 1]) * 10,
        "multilabel": np.column_stack([signal > 0, signal > 1]).astype(int),
        "regression": np.maximum(signal, 0),
        "outputs": np.column_stack([signal, -2 * signal]),
    }[task]


def feed(series):
    """A column as docs/onnx.md says that it goes in."""
    if series.dtype == pl.String:
        return series.fill_null("").to_numpy()
    if series.dtype == pl.Time:
        return series.to_physical().to_numpy() / 1e9
    if series.dtype == pl.Datetime:
        return series.dt.epoch("ms").cast(pl.Float64).to_numpy() / 1000
    return series.cast(pl.Float64).to_numpy()


def run(path, data):
    """The outputs by name, for a frame or for the one matrix."""
    onnx.checker.check_model(path, full_check=True)
    assert {node.domain for node in onnx.load(path).graph.node} <= {"", "ai.onnx.ml"}
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [entry.name for entry in session.get_inputs()]
    is_frame = isinstance(data, pl.DataFrame)
    feeds = {name: feed(data[name]) for name in names} if is_frame else {"X": data}
    outputs = [entry.name for entry in session.get_outputs()]
    return dict(zip(outputs, session.run(None, feeds), strict=True))


def assert_agrees(model, rows, path, fed=None):
    model.to_onnx(path)
    found = run(path, rows if fed is None else fed)
    if hasattr(model, "predict_proba"):
        assert list(found) == ["label", "probabilities"]
        np.testing.assert_allclose(found["probabilities"], model.predict_proba(rows), atol=1e-4)
        assert found["label"].tolist() == model.predict(rows).tolist()
    else:
        expected = model.predict(rows)
        assert list(found) == ["prediction"] and found["prediction"].shape == expected.shape
        np.testing.assert_allclose(found["prediction"], expected, atol=1e-4, rtol=1e-6)


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("learner", "task"),
    [(name, task) for name in LEARNERS for task in TASKS if task not in UNFIT.get(name, ())],
)
def test_every_learner_and_task_agrees_on_gaps_and_unseen_categories(learner, task, path):
    frame, new = messy(150, 0), messy(100, 1, cities=30)
    new = new.with_columns(
        pl.col("colour").replace({"blue": "mauve"}),
        pl.when(pl.col("member")).then("far out"),  # gaps where training had none
        pl.when(pl.col("size") < 1).then("city"),
    )
    estimator = neurotab.TableRegressor if task in TASKS[3:] else neurotab.TableClassifier
    assert_agrees(estimator(LEARNERS[learner], n_jobs=1).fit(frame, target(frame, task)), new, path)


def every_node(activation, dtype):
    random = np.random.default_rng(0)

    def weights(*shape):
        return random.normal(size=shape).astype(dtype)

    found = {
        "x": nodes.Input((), 3),
        "codes": nodes.Input((), 2),
        "taken": nodes.Take(("x",), (2, 0)),
        "scaled": nodes.Scale(("taken",), weights(2), weights(2)),
        "waves": nodes.Waves(("scaled",), weights(2, 3, 2), weights(2, 3, 4)),
        "ramps": nodes.Ramps(("taken",), weights(2, 3, 2), weights(2, 3, 4)),
        "sum": nodes.Sum(("waves", "ramps"), (0.5, -2)),
        "product": nodes.Product(("sum", "waves")),
        "marks": nodes.OneHot(("codes",), (2, 3), 1),
        "rows": nodes.Lookup(("codes",), weights(7, 2), (3, 4)),
        "dropped": nodes.Dropout(("rows",), 0.5),
        "leaf": nodes.Cuts(
            ("x",), np.array([[0, 0.25, 1], [2, -0.5, 2]], dtype), np.full(1, 2, dtype)
        ),
        "tree": nodes.Pooled(("leaf",), weights(4, 1), 4),
        "levels": nodes.Levels(("codes",), np.array([1, 4], dtype)),
        "words": nodes.Pooled(("levels",), weights(3, 2)),
        "all": nodes.Concat(("product", "marks", "dropped", "tree", "words")),
        "out": nodes.Dense(("all",), weights(20, 3) / 8, weights(3), activation=activation),
    }
    return Graph(found, ["out"])


def test_every_node_type_has_an_export_that_is_tested():
    def kinds(parent):
        own = [kind for kind in parent.__subclasses__() if kind.__module__.startswith("neurotab")]
        return {leaf for kind in own for leaf in kinds(kind)} or {parent}

    tested = {type(node) for node in every_node("identity", float).nodes.values()}
    assert set(NET_INPUTS) == set(nodes.NODE_TYPES) == kinds(nodes.Node) == tested


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("activation", Activation.__members__)
def test_every_node_type_and_activation_agrees(activation, dtype, path):
    graph, random = every_node(activation, dtype), np.random.default_rng(1)
    rows = np.hstack([random.normal(size=(40, 3)), random.integers(-1, 6, (40, 2))]).astype(dtype)
    export_network(graph, path)
    tolerance = 1e-4 if dtype == np.float32 else 1e-9
    expected = Predictor(graph, dtype)(rows)
    np.testing.assert_allclose(run(path, rows)["prediction"], expected, tolerance, tolerance)


def test_dates_across_centuries_and_odd_values_are_encoded_alike(path):
    days = np.arange("1895-01-01", "2105-01-01", 5, dtype="M8[D]").astype("M8[ms]")
    moments = days + np.random.default_rng(0).integers(86_400_000, size=len(days))
    frame = pl.DataFrame(
        {
            "when": moments,
            "x": np.resize([1.5, 2, 7, np.inf, -1e300, np.nan], len(days)),
            "town": np.resize(["Oslo"] * 9 + ["OSLO", "Bergen", "N/A", ""], len(days)),
        }
    )
    encoding = Encoding.fit(frame[::2])
    frame = frame.with_columns(pl.col("town").replace({"Bergen": "bergen"}))
    inputs, rows = trace_encoding(encoding, ())
    write(path, inputs, {"rows": Result(rows, (encoding.layout.width,))}, {})
    assert "day_of_month" in encoding.layout.parts
    np.testing.assert_allclose(run(path, frame)["rows"], encoding.encode(frame, float), atol=1e-8)


def test_inputs_are_the_used_columns_and_the_classes_are_listed(path):
    frame = messy(80, 0).rename({"size": "label"})
    model = neurotab.TableClassifier(SMALL).fit(frame, np.resize(["b", "a"], 80))
    model.to_onnx(path)
    saved = onnx.load(path)
    names = ["label_input", "far out", "colour", "city", "member", "when", "clock"]
    assert [entry.name for entry in saved.graph.input] == names
    assert json.loads({p.key: p.value for p in saved.metadata_props}["classes"]) == ["a", "b"]
    for rows in (frame[:1], frame):
        assert_agrees(model, rows, path, rows.rename({"label": "label_input"}))


@pytest.mark.parametrize("positive", [False, True])
def test_the_threshold_decides_the_label(positive, path):
    frame = messy(100, 0)
    model = neurotab.TableClassifier(Net(hidden=()), threshold=0.8, positive=positive)
    assert_agrees(model.fit(frame, target(frame, "binary") == "yes"), frame, path)


def test_a_poisson_model_agrees(path):
    frame = messy(100, 0)
    model = neurotab.TableRegressor(SMALL, loss="poisson").fit(frame, target(frame, "regression"))
    assert_agrees(model, frame, path)


def test_a_sparse_model_reads_one_matrix(path):
    matrix = sparse.random(80, 30, density=0.2, random_state=0).toarray()
    matrix[:, 3] = 0
    model = neurotab.TableRegressor(SMALL).fit(sparse.csr_matrix(matrix), matrix[:, 0])
    assert_agrees(model, matrix, path)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("task", TASKS)
def test_the_mlp_classes_agree(task, dtype, path):
    frame = messy(80, 0)
    rows = np.random.default_rng(0).normal(size=(80, 3)).astype(dtype)
    estimator = neurotab.MLPRegressor if task in TASKS[3:] else neurotab.MLPClassifier
    model = estimator(hidden_layer_sizes=(6,), max_iter=5, random_state=0).fit(
        rows, target(frame, task)
    )
    assert_agrees(model, rows, path)


def test_what_cannot_be_exported_is_refused(path, monkeypatch):
    graph = every_node("softmax", np.float32)
    with pytest.raises(NeurotabError, match="3 outputs, but there are 4 classes"):
        export_network(graph, path, classes=list("abcd"))
    with pytest.raises(NeurotabError, match="no folder"):
        export_network(graph, f"{path}/missing/model.onnx")
    with pytest.raises(NeurotabError, match="uses no column"):
        neurotab.TableRegressor(SMALL).fit(np.ones((30, 2)), np.arange(30.0)).to_onnx(path)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(NeurotabError, match=r"neurotab\[onnx\]"):
        export_network(graph, path)
