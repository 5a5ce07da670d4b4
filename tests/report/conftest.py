"""A table with planted effects, and models of it."""

import matplotlib
import numpy as np
import polars as pl
import pytest

from neurotab import Bagging, Net, TableClassifier, TableRegressor

matplotlib.use("Agg")

NET = Net((32, 32), waves=4, ramps=6, target_encoding=True, input_scale=True, epochs=20)


@pytest.fixture(scope="session")
def planted():
    """A table, a signal, and the part that each column plays in the signal."""
    count, random = 2000, np.random.default_rng(0)
    line, bend = random.normal(50, 10, count), random.uniform(-2, 2, count)
    shop, member = random.integers(20, size=count), random.random(count) < 0.7
    days = random.integers(700, size=count)
    frame = pl.DataFrame(
        {
            "line": line,
            "bend": bend,
            "noise": np.where(random.random(count) < 0.1, np.nan, random.normal(size=count)),
            "constant": np.ones(count),
            "shop": [f"shop {code}" for code in shop],
            "member": member,
            "day": np.datetime64("2022-01-03") + days,  # from a Monday
            "idle": random.choice(["a", "b", "c"], count),
        }
    )
    parts = {
        "line": 0.3 * (line - 50),
        "bend": 1.5 * bend**2,
        "shop": 3.0 * (shop % 2),
        "member": 2.0 * member,
        "day": 2.0 * (days % 7 >= 5),
    }
    return frame, sum(parts.values()) - 5.5 + random.normal(0, 0.1, count), parts


@pytest.fixture(scope="session")
def targets(planted):
    signal, parts = planted[1:]
    return {
        "regression": signal,
        "outputs": pl.DataFrame({"big": 1e6 * signal, "held": np.maximum(parts["line"], 0)}),
        "binary": np.where(signal > 0, "yes", "no"),
        "multiclass": np.array(["low", "middle", "top"])[np.digitize(signal, [-2, 2])],
        "multilabel": pl.DataFrame({"high": signal > 0, "bent": parts["bend"] > 2}),
    }


@pytest.fixture(scope="session")
def fitted(planted, targets):
    """Gives the model for a task, fitted once."""
    models = {}

    def model(task):
        if task not in models:
            estimator = TableRegressor if task in ("regression", "outputs") else TableClassifier
            learner = Bagging(NET, n=2)
            models[task] = estimator(learner, n_jobs=1).fit(planted[0], targets[task])
        return models[task]

    return model
