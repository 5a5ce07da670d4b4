"""The fixed splits and error measures of the accuracy comparison.

A folder holds NAME.parquet for each table, and tables.json: a list with each one's `name`,
`rows`, `target` and `task` (binary, multiclass or regression).
"""

import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from threadpoolctl import threadpool_limits

MAX_TEST_ROWS = 10_000


@dataclass(frozen=True)
class Split:
    name: str
    task: str
    x_train: pd.DataFrame
    y_train: pd.Series
    x_test: pd.DataFrame
    y_test: pd.Series

    def error(self, model: Any) -> float:
        """1 - AUC (binary), log loss (multiclass) or RMSE (regression) on the test rows."""
        if self.task == "regression":
            return float(root_mean_squared_error(self.y_test, model.predict(self.x_test)))
        proba = np.asarray(model.predict_proba(self.x_test), dtype=float)
        if self.task == "binary":
            return 1 - float(roc_auc_score(self.y_test == model.classes_[1], proba[:, 1]))
        return self.log_loss(proba, model.classes_)

    def log_loss(self, proba: np.ndarray, classes: np.ndarray) -> float:
        proba = np.clip(proba / proba.sum(axis=1, keepdims=True), 1e-7, 1)
        proba /= proba.sum(axis=1, keepdims=True)
        return float(log_loss(self.y_test, proba, labels=classes))


def tables(folder: Path) -> list[dict[str, Any]]:
    return sorted(json.loads((folder / "tables.json").read_text()), key=lambda t: t["rows"])


def load_split(folder: Path, table: dict[str, Any], most_rows: int) -> Split:
    """30% test and the rest train, both capped."""
    frame = pd.read_parquet(folder / f"{table['name']}.parquet")
    order = np.random.default_rng(0).permutation(len(frame))
    cut = min(int(0.3 * len(frame)), MAX_TEST_ROWS)
    test, train = frame.iloc[order[:cut]], frame.iloc[order[cut : cut + most_rows]]
    target = table["target"]
    if table["task"] != "regression":
        test = test[test[target].isin(train[target])]
    train, test = train.reset_index(drop=True), test.reset_index(drop=True)
    parts = train.drop(columns=target), train[target], test.drop(columns=target), test[target]
    return Split(table["name"], table["task"], *parts)


def timed_fit(model: Any, split: Split, shuffle_seed: int | None) -> float:
    """Processor seconds on one thread. With a seed, the labels are shuffled first."""
    y = split.y_train
    if shuffle_seed is not None:
        y = y.sample(frac=1, random_state=shuffle_seed).reset_index(drop=True)
    with threadpool_limits(1):
        began = time.process_time()
        model.fit(split.x_train, y)
        return time.process_time() - began
