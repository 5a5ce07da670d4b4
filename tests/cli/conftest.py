import numpy as np
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def customers(tmp_path, monkeypatch):
    """Also written to train.csv in a new working folder."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": [f"{number:05}" for number in range(300)],
            "day": (np.datetime64("2024-01-01") + np.arange(300) // 2).astype(str),
            "city": random.choice(["Zürich", "Oslo", "Lima"], 300),
            "age": random.uniform(20, 70, 300).round(1),
            "shop": random.integers(1, 25, 300),
        }
    )
    frame["spend"] = (3 * frame.age + 40 * (frame.city == "Oslo") + random.normal(0, 5, 300)).round(
        2
    )
    frame["churn"] = np.where(frame.age + random.logistic(0, 4, 300) > 50, "yes", "no")
    frame.to_csv("train.csv", index=False)
    return frame


@pytest.fixture
def fit(neurotab):
    """Fits a small network, unless the options name another model, and saves it as m.ntab."""

    def call(options, table="train.csv", status=0):
        small = "" if "--model" in options else "--model net --set hidden=16 --set epochs=60"
        return neurotab(f"fit {table} -o m.ntab --threads 1 {small} {options}", status)

    return call
