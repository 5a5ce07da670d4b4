"""Simulated policies: a Poisson number of claims over each one's exposure, of gamma sizes."""

import argparse

import numpy as np
import pandas as pd
from sklearn.metrics import mean_tweedie_deviance

from benchmarks.field.peers import LightBag
from benchmarks.markdown import print_table
from neurotab import TableRegressor

POWER, TEST_ROWS = 1.5, 100_000


def policies(count: int, seed: int, bent: bool) -> tuple[pd.DataFrame, pd.Series, np.ndarray]:
    """The table, the claims and their true means. Unless `bent`, the log of a mean is linear."""
    random, levels = np.random.default_rng(seed), np.random.default_rng(0).normal(0, 0.25, 30)
    x = pd.DataFrame(random.normal(size=(count, 8))).add_prefix("x")
    age, region = random.uniform(18, 85, count), random.integers(30, size=count)
    x = x.assign(age=age, region=[f"R{r}" for r in region], years=random.uniform(0.05, 1, count))
    risk = 0.4 * x.x0 - 0.25 * x.x1 + levels[region] - 0.01 * (age - 50)
    if bent:
        risk += 0.8 * (age < 25) + 0.25 * x.x2 * x.x3.clip(-2, 2) + 0.4 * np.abs(x.x4) - 0.4
    rate, size = 0.2 * np.exp(risk) * x.years, 1000 * np.exp(0.2 * x.x5)
    claims = random.gamma(1.5 * random.poisson(rate), size / 1.5)
    return x, pd.Series(claims), np.asarray(rate * size)


def run(options: argparse.Namespace) -> None:
    rows = []
    for count, bent in ((5_000, False), (5_000, True), (50_000, False), (50_000, True)):
        (test, later, truth), figures = policies(TEST_ROWS, 1000, bent), []
        for seed in range(options.seeds):
            x, y, _ = policies(count, seed, bent)
            ours = TableRegressor(options.model, loss=f"tweedie:{POWER}", exposure="years").fit(
                x, y
            )
            peer = LightBag(True, {"objective": "tweedie", "tweedie_variance_power": POWER})
            peer.fit(x.drop(columns="years"), y / x.years, x.years.to_numpy())

            def theirs(table: pd.DataFrame, peer: LightBag = peer) -> np.ndarray:
                return peer.predict(table.drop(columns="years")) * table.years

            guesses = truth, theirs(test), ours.predict(test)
            deviances = [mean_tweedie_deviance(later, guess, power=POWER) for guess in guesses]
            figures.append([*deviances, theirs(x).sum() / y.sum(), ours.predict(x).sum() / y.sum()])
        rows.append([f"{count:,}", "bent" if bent else "linear", *np.mean(figures, axis=0)])
    head = ["Policies", "Effects", "The truth's deviance", "LightGBM's", "neurotab's"]
    print_table([*head, "LightGBM's training total", "neurotab's"], rows)
