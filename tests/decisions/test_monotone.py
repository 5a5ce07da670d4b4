"""No model takes a step against a constraint, whatever the row."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import lsq_linear

from neurotab import (
    Bagging,
    Boosting,
    Net,
    NeurotabError,
    Ridge,
    Stacking,
    TableClassifier,
    TableRegressor,
    Trees,
    load,
)
from neurotab.learners.least_squares import PENALTIES, least_squares

pytestmark = pytest.mark.filterwarnings("ignore::neurotab.NeurotabWarning")

MONOTONE = {"late": 1, "income": -1, "owner": -1, "day": 1}
SMALL = {"epochs": 8, "min_steps": 0, "learning_rate": 0.05}
LEARNERS = {
    "fast": "fast",
    "default": "default",
    "net": Net((8, 8), skip=True, dropout=0.1, waves=3, **SMALL),
    "standard": Net(8, scaling="standard", optimizer="sgd", **SMALL),
    "lbfgs": Net(4, optimizer="lbfgs", epochs=15, dtype="float32"),
    "linear": Net(hidden=(), dtype="float32"),
    "trees": Trees(5, 60, learning_rate=0.5, early_stopping=False, crosses=True),
    "ridge": Ridge(),
    "bagging": Bagging(Net(4, **SMALL), 3, resample="bootstrap"),
    "boosting": Boosting(Net(4, **SMALL), 3),
    "combiner": Stacking([Trees(3, 20), Ridge()], combiner=Net(4, **SMALL)),
}


def table(random, count):
    """The signal goes up and down in every constrained column, and with the others."""
    frame = pd.DataFrame(
        {
            "late": random.integers(9, size=count).astype(float),
            "income": np.where(random.random(count) < 0.1, np.nan, random.lognormal(size=count)),
            "owner": random.random(count) < 0.4,
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(900, size=count), "D"),
            "age": random.normal(size=count),
            "shop": [f"s{shop}" for shop in random.integers(20, size=count)],
        }
    )
    shop = frame.shop.str[1:].astype(int)
    signal = np.sin(frame.late) + 0.2 * frame.late + np.cos(frame.late * shop)
    signal += (
        np.cos(3 * frame.income.fillna(0)) + frame.owner * frame.age + (frame.day.dt.weekday > 4)
    )
    return frame, signal + random.normal(0, 0.3, count)


def assert_monotone(answer, random, directions=MONOTONE):
    rows = table(random, 40)[0]
    rows.loc[:9, "age"] *= 1e3
    rows.loc[5:14, "shop"] = "new"
    numbers = np.r_[
        -np.inf, -1e9, -50, np.sort(random.uniform(-1, 10, 30)), 8, 50, 1e4, 1e9, np.inf
    ]
    grids = {
        "late": np.unique(np.r_[numbers, 0:9]),
        "income": np.sort(numbers),
        "owner": np.array([False, True]),
        "day": pd.Timestamp("2019-12-01") + pd.to_timedelta(np.r_[-9000, 0:1000:23, 9000], "D"),
    }
    for name, direction in directions.items():
        grid = grids[name]
        varied = rows.loc[rows.index.repeat(len(grid))].assign(**{name: np.tile(grid, len(rows))})
        answers = answer(varied).reshape(len(rows), -1)
        rounding = 3e-7 * np.abs(answers[:, 1:])  # of an exponential or a sigmoid
        assert (direction * np.diff(answers) >= -rounding).all(), name


@pytest.mark.parametrize("task", ["squared", "poisson", "classes"])
@pytest.mark.parametrize("name", LEARNERS)
def test_no_step_goes_against_a_constraint(name, task):
    random = np.random.default_rng([list(LEARNERS).index(name), len(task)])
    frame, signal = table(random, 1200)
    directions = {column: int(random.choice([-1, 1])) for column in MONOTONE}
    if task == "classes":
        model = TableClassifier(LEARNERS[name], monotone=directions).fit(frame, signal > 1)
        assert_monotone(lambda rows: model.predict_proba(rows)[:, 1], random, directions)
    else:
        y = random.poisson(np.exp(signal / 2)) if task == "poisson" else signal
        model = TableRegressor(LEARNERS[name], loss=task, monotone=directions).fit(frame, y)
        assert_monotone(model.predict, random, directions)


def test_the_constraint_is_of_the_positive_class_and_survives_the_file_onnx_and_compact(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    random = np.random.default_rng(0)
    frame, signal = table(random, 1200)
    model = TableClassifier("fast", monotone=MONOTONE, positive="bad")
    model.fit(frame, np.where(signal > 1, "bad", "good")).save(tmp_path / "m.ntab")
    model = load(tmp_path / "m.ntab")
    assert model.monotone == MONOTONE
    assert (
        "The probability of 'bad' never falls with a rise in 'late', 'day'."
        in model.model_.overview()
    )
    model.to_onnx(tmp_path / "m.onnx")
    session = runtime.InferenceSession(tmp_path / "m.onnx")

    def exported(rows):
        seconds = (rows.day - pd.Timestamp(0)).dt.total_seconds()
        feed = {
            k: v.to_numpy(object if k == "shop" else float)
            for k, v in rows.assign(day=seconds).items()
        }
        return session.run(["probabilities"], feed)[0][:, 0]

    def chance(model):
        return lambda rows: model.predict_proba(rows)[:, 0]

    for answer in (exported, chance(model), chance(model.compact(frame, 16))):
        assert_monotone(answer, random)
        assert answer(frame.assign(late=8.0)).mean() > answer(frame.assign(late=0.0)).mean() + 0.1


@pytest.mark.parametrize("learner", [Net(), Trees()], ids=str)
@pytest.mark.parametrize("free", [True, False])
def test_a_monotone_effect_may_bend_both_ways_and_depend_on_other_columns(learner, free):
    random = np.random.default_rng(0)
    x, new = random.uniform(-2, 2, (2, 3000, 2))

    def truth(x):
        return (x[:, 0] + np.sin(3 * x[:, 0]) / 3) * x[:, 1] ** 2 if free else np.tanh(2 * x.min(1))

    model = TableRegressor(learner, monotone={0: 1} if free else {0: 1, 1: 1})
    assert model.fit(x, truth(x) + random.normal(0, 0.1, 3000)).score(new, truth(new)) > 0.97


def test_least_squares_with_signs_is_the_bounded_optimum():
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 6)) @ random.normal(size=(6, 6))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    y = x @ [1, -1, 2, -2, 1, -1] + random.normal(size=200)
    signs = np.array([-1, 1, 1, -1, 0, 0])
    slopes = least_squares(x, y[:, None], np.ones(200), signs)[0][:, 0]
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    optima = [
        lsq_linear(np.r_[x, (200 * p) ** 0.5 * np.eye(6)], np.r_[y, [0] * 6], bounds, "bvls").x
        for p in PENALTIES
    ]
    assert np.abs(optima - slopes).max(axis=1).min() < 1e-8 and not slopes[:2].all()


@pytest.mark.parametrize(
    ("monotone", "message"),
    [
        ({"shop": 1}, "'shop' holds categories"),
        ({"lat": 1}, "no column 'lat'"),
        ({"late": 2}, "as 1, -1 or 0"),
        ({"late": 1, 0: -1}, "twice"),
        ({"age": 1}, "not an input"),
        ([1, 0, 0], "must be a dict"),
    ],
)
def test_a_constraint_that_cannot_hold_is_refused(monotone, message):
    frame, signal = table(np.random.default_rng(0), 100)
    with pytest.raises(NeurotabError, match=message):
        TableRegressor(monotone=monotone, ignore="age").fit(frame, signal)


def test_more_classes_sparse_rows_and_units_that_fall_are_refused():
    x = np.random.default_rng(0).normal(size=(90, 2))
    with pytest.raises(NeurotabError, match="regression or two classes"):
        TableClassifier(monotone={0: 1}).fit(x, np.arange(90) % 3)
    with pytest.raises(NeurotabError, match="sparse"):
        TableRegressor(monotone={0: 1}).fit(sparse.csr_matrix(x), x[:, 0])
    with pytest.raises(NeurotabError, match="cannot end in silu"):
        TableRegressor(Net(output_activation="silu"), monotone={0: 1}).fit(x, x[:, 0])
