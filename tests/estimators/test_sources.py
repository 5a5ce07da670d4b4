"""Python does with a file what the command line does, and a model keeps its settings."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold

from neurotab import (
    Bagging,
    Boosting,
    Net,
    NeurotabError,
    NeurotabWarning,
    Stacking,
    TableClassifier,
    TableFile,
    TableRegressor,
    load,
)
from neurotab.formats.model_file import unpack

pytestmark = pytest.mark.filterwarnings("ignore::neurotab.NeurotabWarning")
SMALL = {"hidden": (4,), "epochs": 2}


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Also saved as t.csv, with decimal commas and -200 for some gaps."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(1500, 2)).round(3), columns=["a", "secret"])
    frame = frame.assign(shop=random.integers(30, size=1500), w=random.integers(1, 4, 1500))
    frame["y"] = (frame.a + frame.secret + random.normal(size=1500)).round(3)
    frame["label"] = np.where(frame.y > 0, "yes", "no")
    written = frame.assign(a=frame.a.where(frame.index % 9 > 0, -200))
    written.to_csv("t.csv", sep=";", decimal=",", index=False)
    return frame


def content(path):
    """All that a model's file holds, but for how long training took."""
    description, arrays = unpack(Path(path).read_bytes())
    for entry in (description["summary"], *description["summary"]["leaderboard"]):
        del entry["seconds"]
    return description, {name: array.tolist() for name, array in arrays.items()}


@pytest.mark.parametrize("memory", [None, "50kB"])
def test_a_path_gives_the_model_that_the_command_writes(table, neurotab, memory):
    options = "--missing -200 --ignore label --weight w --group shop --loss quantile:0.8"
    options += f" --memory {memory}" * bool(memory)
    neurotab(f"fit t.csv -t y --model fast {options} -o command.ntab")
    model = TableRegressor("fast", loss="quantile:0.8", ignore="label", memory=memory)
    model.fit(TableFile("t.csv", missing=-200), "y", "w", groups="shop").save("python.ntab")
    assert content("python.ntab") == content("command.ntab")


@pytest.mark.parametrize("memory", [None, "50kB"])
def test_a_file_is_predicted_and_scored_as_the_commands_do(table, neurotab, memory):
    model = TableClassifier(Net(**SMALL), ignore="y", memory=memory)
    model.fit(TableFile("t.csv", missing=-200), "label").save("m.ntab")
    gaps = table.assign(a=table.a.where(table.index % 9 > 0))
    assert_array_equal(model.predict_proba(Path("t.csv")), model.predict_proba(gaps))
    assert model.score("t.csv", "label") == model.score(gaps, table.label)
    printed = json.loads(neurotab("evaluate m.ntab t.csv --json --weight w").out)
    for found in (model.evaluate("t.csv", sample_weight="w"), model.evaluate(gaps, None, table.w)):
        assert found.pop("baseline") == pytest.approx(printed["baseline"])
        assert found == pytest.approx({name: printed[name] for name in found}, abs=1e-3)
    model.write_predictions("t.csv", "out.csv", keep="shop")
    assert Path("out.csv").read_text() == neurotab("predict m.ntab t.csv --keep shop").out
    assert model.importance("t.csv").columns == model.explain("t.csv").columns


def test_a_frame_may_name_its_own_columns(table):
    model = TableRegressor(Net(**SMALL), ignore="label")
    named = model.fit(table[100:], "y", "w", groups="shop", X_val=table[:100]).predict(table)
    X, rest = table.drop(columns=["y", "w", "shop"]), table[100:]
    model.fit(X[100:], rest.y, rest.w, groups=rest.shop, X_val=X[:100], y_val=table.y[:100])
    assert_array_equal(model.predict(X), named)


def test_the_notes_on_a_file_are_warnings(table):
    table.assign(y=table.y.where(table.index > 6)).to_csv("gaps.csv", index=False)
    with pytest.warns(NeurotabWarning, match="Skipped 7 rows with a gap"):
        TableRegressor(Net(**SMALL)).fit("gaps.csv", "y")


def test_values_beside_a_file_are_refused(table):
    with pytest.raises(NeurotabError, match="y must be the name"):
        TableRegressor().fit("t.csv", table.y)
    with pytest.raises(NeurotabError, match="sample_weight must be the name"):
        TableRegressor().fit("t.csv", "y", table.w)


def test_a_checkpoint_is_kept_and_used(table):
    model = TableClassifier(Bagging(Net(**SMALL), 2), checkpoint="parts", ignore="y")
    seconds = [member.seconds for member in model.fit("t.csv", "label").members_]
    assert [member.seconds for member in model.fit("t.csv", "label").members_] == seconds


def test_predicting_a_file_needs_no_scikit_learn(table):
    TableRegressor(Net(**SMALL)).fit("t.csv", "y").save("m.ntab")
    code = "import sys; from neurotab.cli.app import run; "
    code += "sys.exit(run(['predict', 'm.ntab', 't.csv']) or 'sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_a_loaded_model_refits_with_its_own_settings(table):
    stack = Stacking({"a": Net(**SMALL), "b": Boosting(Net(**SMALL), 2)}, rounds=3)
    model = TableClassifier(
        stack,
        ignore=["secret"],
        categorical=table.columns[2:3],
        class_weight={0: 3},
        threshold=0.4,
        cv=np.int64(3),
        random_state=np.random.RandomState(1),
    )
    X, y = table.drop(columns=["y", "label"]), (table.y > 0).astype(int)
    model.fit(X, y).save("m.ntab")
    again = load("m.ntab")
    assert repr(again.model) == repr(stack)
    assert_array_equal(again.fit(X, y).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": Net(**SMALL), "cv": KFold(2)}, "splitter as cv"),
        ({"model": Net(**SMALL, learning_rate=lambda step: 0.01)}, "function as learning_rate"),
    ],
)
def test_a_refit_names_what_the_file_could_not_keep(table, settings, message):
    TableRegressor(**settings).fit(table, "y").save("m.ntab")
    again = load("m.ntab")
    with pytest.raises(NeurotabError, match=message):
        again.fit(table, "y")
    assert again.set_params(**settings).fit(table, "y").cv_score_
