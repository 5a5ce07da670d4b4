"""The presets: portfolios of unlike networks, each bagged over five folds, then stacked.

The recipes are written for a table of up to 8,000 rows and 100 numbers, and `_resized` grows them.
"""

from typing import Any

import numpy as np

from neurotab.data.problem import Problem
from neurotab.engine.matrices import is_sparse
from neurotab.learners.bagging import Bagging
from neurotab.learners.net.net import Net
from neurotab.learners.stacking import Stacking

Recipe = dict[str, Any]  # arguments of Net

COMMON: Recipe = {
    "optimizer": "muon",
    "learning_rate": 0.02,
    "muon_ratio": 2.0,
    "weight_decay": 0.05,
    "batch_size": 256,
    "epochs": 30,
    "min_steps": 360,
    "stop_on": "calibrated_loss",
    "input_scale": True,
    "target_encoding": True,
    "embedding": 4,
    "unknown_rate": 0.15,
}

# Of a time limit, each recipe may use what those before it have left.
DEFAULT: dict[str, Recipe] = {
    "ramps": {"hidden": (32, 32, 32), "ramps": 32, "skip": True, "dropout": 0.03},
    # Fine steps in single columns, such as special values.
    "steps": {"hidden": (32,), "ramps": 128, "skip": True, "dropout": 0.2, "optimizer": "adam"}
    | {"learning_rate": 0.01, "weight_decay": 0.1, "epochs": 10, "min_steps": 120},
    # Smooth functions of many columns, and few or noisy rows.
    "plain": {"hidden": (64, 64), "dropout": 0.15, "embedding": 0, "weight_decay": 0.2}
    | {"muon_ratio": 1.5, "epochs": 18, "min_steps": 180},
    "waves": {"hidden": (48, 48, 48), "waves": 12, "dropout": 0.1},
}

LONG: Recipe = {"epochs": 64, "min_steps": 900}

PRESETS: dict[str, dict[str, Recipe]] = {
    "fast": {"ramps": DEFAULT["ramps"] | {"ramps": 20, "epochs": 24, "min_steps": 280}},
    "default": DEFAULT,
    "best": DEFAULT
    | {
        "long ramps": LONG | {"hidden": (64, 64, 64), "ramps": 48, "skip": True, "dropout": 0.12},
        "long waves": LONG | {"hidden": (64, 64, 64), "waves": 16, "dropout": 0.05},
        "wide plain": {"hidden": (128, 128), "dropout": 0.2, "weight_decay": 0.2, "epochs": 40},
        "sharp waves": {"hidden": (48, 48), "waves": 24, "wave_scale": 3.0, "dropout": 0.1},
    },
}

BASE_ROWS = 8_000
BASE_NUMBERS = 100


def preset(name: str, problem: Problem, rows: int) -> Stacking:
    return portfolio({key: COMMON | recipe for key, recipe in PRESETS[name].items()}, problem, rows)


def portfolio(recipes: dict[str, Recipe], problem: Problem, rows: int) -> Stacking:
    nets = {name: Net(**_resized(recipe, problem, rows)) for name, recipe in recipes.items()}
    return Stacking({name: Bagging(net, combine="logits") for name, net in nets.items()})


def _resized(recipe: Recipe, problem: Problem, rows: int) -> Recipe:
    """More rows buy width and larger batches at the price of epochs, so time stays linear."""
    numbers, sparse = problem.layout.numbers, is_sparse(problem.store.matrix)
    for_rows = float(np.clip((rows / BASE_ROWS) ** 0.25, 1, 3))
    for_columns = 1 if sparse else np.clip((numbers / BASE_NUMBERS) ** 0.35, 1, 2)
    for_outputs = np.clip((problem.objective.width / 12) ** 0.5, 1, 4)
    growth = for_rows * max(for_columns, for_outputs)
    resized = recipe | {
        "hidden": tuple(16 * round(width * growth / 16) for width in recipe["hidden"]),
        "batch_size": 64 * round(recipe["batch_size"] * min(for_rows**2, 4) / 64),
        "epochs": recipe["epochs"] / for_rows**1.5,
    }
    return resized | {"skip": False} if sparse else resized
