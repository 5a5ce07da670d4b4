import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from neurotab.errors import NeurotabError
from neurotab.tables import (
    Encoding,
    Target,
    infer_task,
    leak_warnings,
    shuffled_dates_note,
    target_gaps,
    target_marker_problems,
)
from neurotab.tables.target.target import StoredTarget


def reloaded(target):
    return msgspec.json.decode(msgspec.json.encode(target.stored()), type=StoredTarget).target()


@pytest.mark.parametrize(
    "labels", [["b", "NA", "b"], [True, False, True], [9, -1, 9], [2.5, 1.0, 2.5]]
)
@pytest.mark.parametrize(
    "container",
    [list, np.array, pd.Series, pl.Series, pa.array, lambda y: pd.Series(y, dtype="category")],
)
def test_the_same_labels_come_back(labels, container):
    target = reloaded(Target.fit(container(labels), "classification"))
    indices = target.encode(container(labels))
    assert (target.kind, target.flat, indices.tolist()) == ("binary", True, [[1], [0], [1]])
    assert repr(target.decode(indices).tolist()) == repr(labels)


def test_multilabel_and_several_outputs_match_by_name():
    y = pd.DataFrame({"a": ["yes", "no"], "b": [0, 0]})
    target = reloaded(Target.fit(y, "classification"))
    assert target.kind == "multilabel"
    assert target.encode(y[["b", "a"]]).tolist() == [[1, 0], [0, 0]]
    assert target.decode([[1, 1]]).tolist() == [["yes", 1]]
    outputs = reloaded(Target.fit(pa.table({"u": [1, 2], "v": ["3.5", "4"]}), "regression"))
    assert outputs.names == ("u", "v") and outputs.encode([[1, 2]]).tolist() == [[1, 2]]


def test_labels_are_found_in_another_spelling():
    assert Target.fit([1, 5, 9], "classification").encode(["5", "9.0"]).tolist() == [[1], [2]]
    assert Target.fit(["No", "Yes"], "classification").encode([True]).tolist() == [[1]]
    with pytest.raises(NeurotabError, match=r"not seen in training \('E'\)"):
        Target.fit(["a", "A", "e"], "classification").encode(["E"])


@pytest.mark.parametrize(
    ("y", "task", "message"),
    [
        ([1, None, 2, np.inf], "regression", r"2 rows \(1, 3,"),
        (["a", None, "b"], "classification", r"1 row \(1,"),
        (["a", "a"], "classification", "one class"),
        ([0.1, 0.2, 0.3], "classification", "continuous"),
        (np.arange(10_001), "classification", "limit is 10,000"),
        ([[0, 1], [1, 2], [0, 3]], "classification", "'y1' has 3 classes"),
        (["a", "b"], "regression", "--task classification"),
        (None, "regression", "requires y to be passed"),
    ],
)
def test_a_bad_target_is_refused(y, task, message):
    with pytest.raises(NeurotabError, match=message):
        Target.fit(y, task)


@pytest.mark.parametrize("key", ["kind", "names", "classes", "dtype", "flat"])
@pytest.mark.parametrize("bad", [None, "multilabel", [], [1, 1], [[1], 2], {}])
def test_damaged_json_is_refused(key, bad):
    stored = msgspec.to_builtins(Target.fit([1, 2], "classification").stored())
    with pytest.raises((msgspec.ValidationError, NeurotabError)):
        msgspec.convert(stored | {key: bad}, StoredTarget).target()


def test_task_and_gaps():
    assert infer_task(["a", "b", "c"]) == infer_task([0.5, None, 2]) == ("classification", False)
    assert infer_task([3, 4, 5]) == ("regression", True)
    assert infer_task([3, 4, 5.5]) == ("regression", False)
    assert target_gaps(["a", None, " ", "NA"]).tolist() == [False, True, True, False]


def test_a_repeated_far_value_is_reported_but_zeros_and_tails_are_not():
    random = np.random.default_rng(0)
    y = random.uniform(50, 60, 300)
    for marker in (-200, 99, 999, 5000):
        (message,) = target_marker_problems(np.append(y, [marker] * 9))
        assert f"--missing={marker}" in message and "9 rows" in message
    for fine in (
        np.append(y, [0] * 99),
        np.append(y, [100] * 50),
        np.append(y, 999),
        random.lognormal(0, 2, 300).round(),
    ):
        assert target_marker_problems(fine) == []


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_only_the_column_that_gives_the_target_away_is_named(task):
    random = np.random.default_rng(0)
    signal = np.sort(random.normal(size=500))
    y = signal if task == "regression" else signal > 1
    X = {"strong": signal + random.normal(0, 0.3, 500), "coin": random.integers(2, size=500)}
    X["leak"] = np.exp(signal) if task == "regression" else np.where(y, "left", "stayed")
    encoding, target = Encoding.fit(X), Target.fit(y, task)
    (message,) = leak_warnings(encoding, encoding.encode(X), target, target.encode(y))
    assert message.startswith("Column 'leak' alone")


def test_dates_bring_a_note_about_shuffling(customers):
    assert "--time 'joined'" in shuffled_dates_note(Encoding.fit(customers))
    assert shuffled_dates_note(Encoding.fit(customers, ignore="joined")) is None
