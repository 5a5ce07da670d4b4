"""The fixed splits of the field suite: larger, dirtier and time-ordered tables.

The folder is as `benchmarks/accuracy/suite.py` describes. Each table also has a `group`, and may
have `text` (its columns of free text) or `time` and `test_from` (a column, and a date in it).
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.accuracy.suite import Split

MAX_TRAIN_ROWS = 100_000
MAX_TEST_ROWS = 50_000


@dataclass(frozen=True)
class FieldSplit(Split):
    text: list[str]  # the peers are told, and neurotab must see it for itself
    time: str | None  # neurotab is told, as `time=`


def load_split(folder: Path, table: dict[str, Any], seed: int = 0) -> FieldSplit:
    """A third at random for testing or, of a time table, the latest rows."""
    frame, target = pd.read_parquet(folder / f"{table['name']}.parquet"), table["target"]
    frame = frame.iloc[np.random.default_rng(seed).permutation(len(frame))]
    if column := table.get("time"):
        tested = (frame[column] >= pd.Timestamp(table["test_from"])).to_numpy()
    else:
        tested = np.arange(len(frame)) < len(frame) // 3
    train, test = frame[~tested][:MAX_TRAIN_ROWS], frame[tested][:MAX_TEST_ROWS]
    if table["task"] != "regression":
        test = test[test[target].isin(train[target])]
    train, test = train.reset_index(drop=True), test.reset_index(drop=True)
    parts = train.drop(columns=target), train[target], test.drop(columns=target), test[target]
    return FieldSplit(table["name"], table["task"], *parts, table.get("text", []), column)
