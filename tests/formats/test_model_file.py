"""Saving, loading and refusing model files."""

import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from neurotab.errors import NeurotabError
from neurotab.formats import model_file
from neurotab.formats.model_file import load_model, pack, save_model, unpack
from neurotab.network.graph import Graph
from neurotab.network.nodes import NODE_TYPES, Concat
from neurotab.tables import read_table

FIXTURE = Path(__file__).with_name("format1") / "every_node.ntab"
CONTENT = pack(*model_file.describe(load_model(FIXTURE)))  # in the present format
TABLE = {"city": ["Oslo", "?"], "size": [45.5, None], "day": ["2024-02-01"] * 2, "pet": [True] * 2}
seeded = settings(max_examples=400, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.ntab"

    def load_content(content):
        path.write_bytes(content)
        return load_model(path)

    return load_content


def test_format_1_still_loads_and_predicts(tmp_path):
    model = load_model(FIXTURE)
    assert {type(node) for node in model.graph.nodes.values()} == set(NODE_TYPES[:11])
    text = "city;size;day;pet\nZürich;45,500;01/02/2024;yes\n"
    text += "Oslo;-9;05/11/2024;no\nRome;80;12/12/2030;"
    (tmp_path / "new.csv").write_bytes(text.encode())
    table = read_table(tmp_path / "new.csv", like=model)
    assert_allclose(model.predict(table), [397.606, 459.324, 504.25], atol=0.01)
    bounds = [[278.015, 517.196], [329.644, 589.003], [373.742, 634.758]]
    assert_allclose(model.predict_interval(table), bounds, atol=0.01)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_saving_keeps_everything(tmp_path, dtype):
    model = replace(load_model(FIXTURE), dtype=dtype)
    model.summary.members[0].training_loss[0] = np.inf
    save_model(model, tmp_path / "model.ntab")
    again = load_model(tmp_path / "model.ntab")
    assert_array_equal(again.predict_interval(TABLE), model.predict_interval(TABLE))
    model.summary.members[0].training_loss[0] = None
    assert (again.encoding, again.summary, again.dtype) == (model.encoding, model.summary, dtype)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty or cut short"),
        (CONTENT[:100], "cut short"),
        (CONTENT[:-1], "cut short"),
        (b"a,b\n1,2\n" * 20, "not a neurotab model"),
        (safetensors.numpy.save({"weight": np.zeros(9)}), "not a neurotab model"),
        (CONTENT.replace(b'"neurotab":"2"', b'"neurotab":"3"'), "format 3.*upgrade"),
        (CONTENT.replace(b"Oslo", b"Olso"), "checksum"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_gets_a_clear_error(load, content, message):
    with pytest.raises(NeurotabError, match=f"Cannot load .*model.ntab: .*{message}"):
        load(content)


def node(description, name):
    return next(entry for entry in description["nodes"] if entry["name"] == name)["fields"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d, a: node(d, "numbers").update(columns=[0, 99]), "takes a unit"),
        (lambda d, a: node(d, "numbers").update(sources=["waves"]), "cycle"),
        (lambda d, a: node(d, "lookup").update(sizes=[400]), "shape"),
        (lambda d, a: node(d, "marks").update(first=2**70), "out of range"),
        (lambda d, a: node(d, "score").update(weight=None), "not valid"),
        (lambda d, a: a[node(d, "score")["weight"]].fill(np.nan), "not finite"),
        (lambda d, a: a.update(spare=np.zeros(1)), "no node"),
        (lambda d, a: d.update(graph_outputs=["hidden", "noise"]), "outputs that its target"),
        (lambda d, a: d["encoding"]["columns"].pop(), "columns that its encoding"),
        (lambda d, a: d["outputs"].update(kind="binary"), "does not suit"),
        (lambda d, a: d["summary"].update(cv_score={"rmse": "low"}), "summary"),
        (lambda d, a: d["nodes"][3].update(type="Pickle"), "no known type"),
    ],
)
def test_a_right_checksum_does_not_excuse_a_wrong_model(load, change, message):
    description, arrays = unpack(CONTENT)
    change(description, arrays)
    with pytest.raises(NeurotabError, match=f"damaged.*{message}"):
        load(pack(description, arrays))


def test_limits_hold_for_saving_and_for_loading(tmp_path, load, monkeypatch):
    model = load_model(FIXTURE)
    graph, last = Graph(model.graph.nodes, model.graph.outputs), "hidden"
    for doubling in range(40):
        last = graph.add(f"wider{doubling}", Concat((last, last)))
    huge = replace(model, graph=graph)
    with pytest.raises(NeurotabError, match=r"cannot be saved.*limit"):
        save_model(huge, tmp_path / "model.ntab")
    with pytest.raises(NeurotabError, match="limit"):
        load(pack(*model_file.describe(huge)))
    monkeypatch.setattr(model_file, "MAX_FILE_BYTES", 1000)
    with pytest.raises(NeurotabError, match="limit is 1,000"):
        load(CONTENT)


@seeded
@given(position=st.integers(0, len(CONTENT) - 1), flip=st.integers(1, 255))
def test_a_changed_byte_never_changes_a_prediction(load, position, flip):
    content = bytearray(CONTENT)
    content[position] ^= flip
    try:
        model = load(content)
    except NeurotabError:
        return
    assert_array_equal(model.predict(TABLE), load(CONTENT).predict(TABLE))


def places(value):
    """Every (container, key) inside JSON data."""
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    return [place for key in keys for place in [(value, key), *places(value[key])]]


ODD_VALUES = [None, True, -1, 0, 1, 3, 2**40, 10**400, 0.5, -1e308, 1e38, 1e-320, "", [], [0], {}]
ODD_VALUES += ["rows", "score", "exp", "softmax", "date", "trend", "category", "Dense", "0.weight"]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_any_description_ends_in_a_finite_prediction_or_a_clear_error(load):
    random, predicted = np.random.default_rng(0), 0
    for _ in range(1000):
        description, arrays = unpack(CONTENT)
        everywhere = places(description)
        container, key = everywhere[random.integers(len(everywhere))]
        choice = random.integers(len(ODD_VALUES) + 6) - 6
        name = sorted(arrays)[random.integers(len(arrays))]
        if choice >= 0:
            container[key] = ODD_VALUES[choice]
        elif choice >= -2:
            del container[key]
        else:
            array = arrays[name]
            arrays[name] = [array * 1e30, array[1:], array.T, array.astype(np.int8)][choice + 6]
        try:
            model = load(pack(description, arrays))
            assert np.isfinite(model.predict(TABLE)).all()
            assert np.isfinite(model.predict_interval(TABLE)).all()
            predicted += 1
        except NeurotabError:
            pass
    assert 50 < predicted < 500


KILLED_WHILE_SAVING = """
import os, pathlib, signal, sys
from neurotab.formats.model_file import load_model, save_model

def write_half(path, content):
    with path.open("wb", buffering=0) as file:
        file.write(content[: len(content) // 2])
        os.kill(os.getpid(), signal.SIGKILL)

model = load_model(sys.argv[1])
assert "sklearn" not in sys.modules
pathlib.Path.write_bytes = write_half
save_model(model, sys.argv[1])
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_process_killed_while_saving_leaves_the_old_file(tmp_path):
    path = tmp_path / "model.ntab"
    path.write_bytes(CONTENT)
    ended = subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, path], check=False)
    assert ended.returncode == -signal.SIGKILL
    assert path.read_bytes() == CONTENT
