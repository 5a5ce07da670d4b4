"""Generated tables for timing the table estimators."""

import numpy as np
import pandas as pd


def mixed_table(
    rows: int = 8_000, numbers: int = 12, levels: int = 20, classes: int = 2
) -> tuple[pd.DataFrame, np.ndarray]:
    """Numbers, one with gaps, and three text columns."""
    rng = np.random.default_rng(0)
    x, codes = rng.normal(size=(rows, numbers)), rng.integers(levels, size=(rows, 3))
    signal = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + codes[:, 0] % 3 + rng.normal(0, 0.3, rows)
    x[rng.random(rows) < 0.05, 3] = np.nan
    names = np.array([f"level {level}" for level in range(levels)])
    frame = (
        pd.DataFrame(x).add_prefix("x").assign(**{f"c{j}": names[codes[:, j]] for j in range(3)})
    )
    return frame, signal.argsort().argsort() * classes // rows


def table_of_numbers(rows: int, columns: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """A target with smooth parts and with steps, so that both networks and trees are of use."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns))
    signal = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + (x[:, 3] > 0.3) * np.floor(x[:, 4])
    return pd.DataFrame(x).add_prefix("x"), signal + rng.normal(0, 0.3, rows)
