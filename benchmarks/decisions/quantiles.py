"""One fit's 10th, 50th and 90th percentiles, against a LightGBM model for each."""

import argparse
from collections.abc import Iterator

import numpy as np
from scipy.stats import gmean
from sklearn.metrics import mean_pinball_loss

from benchmarks.accuracy import suite as clean
from benchmarks.field import suite as field
from benchmarks.field.peers import build_peer
from benchmarks.markdown import print_table
from neurotab import TableRegressor

SHARES = (0.1, 0.5, 0.9)
CLEAN_ROWS = 8_000


def splits(options: argparse.Namespace, task: str) -> Iterator[field.FieldSplit]:
    for table in clean.tables(options.clean):
        if table["task"] == task:
            split = clean.load_split(options.clean, table, CLEAN_ROWS)
            yield field.FieldSplit(**vars(split), text=[], time=None)
    for table in clean.tables(options.field):
        if table["task"] == task:
            yield field.load_split(options.field, table)


def pinball(y: np.ndarray, guesses: np.ndarray) -> float:
    return np.mean([mean_pinball_loss(y, q, alpha=a) for a, q in zip(SHARES, guesses, strict=True)])


def peer_loss(split: field.FieldSplit) -> float:
    peers = [build_peer("lightgbm_bagged", split, objective="quantile", alpha=a) for a in SHARES]
    guesses = [peer.fit(split.x_train, split.y_train).predict(split.x_test) for peer in peers]
    return pinball(split.y_test, guesses)


def measured(model: TableRegressor, split: field.FieldSplit) -> tuple[float, float, float]:
    """The pinball loss, and the 90% intervals' coverage overall and in their worst fifth."""
    x, y = split.x_test, split.y_test.to_numpy(float)
    low, high = model.predict_interval(x).T
    covered = ((low <= y) & (y <= high))[np.argsort(model.predict(x))]
    fifths = [part.mean() for part in np.array_split(covered, 5)]
    return pinball(y, model.predict_quantiles(x, SHARES).T), covered.mean(), min(fifths)


def run(options: argparse.Namespace) -> None:
    rows = []
    for split in splits(options, "regression"):
        models = [
            TableRegressor(options.model, time=split.time, random_state=seed)
            for seed in range(options.seeds)
        ]
        runs = [measured(model.fit(split.x_train, split.y_train), split) for model in models]
        loss, *coverages = np.mean(runs, axis=0)
        name = split.name + " (time)" * bool(split.time)
        rows.append([name, f"{len(split.y_test):,}", loss / peer_loss(split), *coverages])
    rows.append(["geometric mean", "", gmean([row[2] for row in rows]), "", ""])
    print_table(
        ["Table", "Test rows", "Pinball loss over LightGBM's", "Covered", "Worst fifth"], rows
    )
