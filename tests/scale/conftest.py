import numpy as np
import polars as pl
import pytest

from neurotab.formats.model_file import load_model


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Also written to train.csv in a new working folder."""
    monkeypatch.chdir(tmp_path)
    random, rows = np.random.default_rng(0), 4000
    age, shop = random.uniform(20, 70, rows).round(1), random.integers(0, 30, rows)
    frame = pl.DataFrame(
        {
            "day": np.datetime64("2024-01-01") + np.arange(rows) // 20,
            "city": random.choice(["Zürich", "Oslo", "Lima"], rows),
            "shop": [f"shop {number}" for number in shop],
            "age": age,
            "spend": (3 * age + 40 * (shop % 2) + random.normal(0, 5, rows)).round(2),
            "churn": np.where(age + random.logistic(0, 4, rows) > 45, "yes", "no"),
        }
    )
    frame.write_csv("train.csv")
    return frame


@pytest.fixture
def contents():
    """All of a model, or of its file, but the seconds that it took."""

    def of(model):
        model = load_model(model) if isinstance(model, str) else model
        arrays = {key: array.tobytes() for key, array in model.graph.arrays().items()}
        outputs = {name: np.asarray(value).tolist() for name, value in vars(model.outputs).items()}
        return arrays, outputs, model.summary.cv_score, model.summary.members

    return of
