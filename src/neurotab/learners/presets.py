"""The presets: portfolios of unlike learners, each bagged over folds, then stacked.

The recipes are written for a table of up to 8,000 rows and 100 numbers, and `_resized` grows them.
"""

from typing import Any, NamedTuple

import numpy as np

from neurotab.checks import require_choice
from neurotab.data.problem import Problem
from neurotab.engine.matrices import is_sparse
from neurotab.learners.bagging import Bagging
from neurotab.learners.features.screening import WIDE
from neurotab.learners.linear import Ridge
from neurotab.learners.net.net import Net
from neurotab.learners.stacking import Stacking
from neurotab.learners.trees.trees import MOST_OUTPUTS, Trees
from neurotab.model.objective import Poisson, Squared
from neurotab.network.nodes import Array

Recipe = dict[str, Any]  # a "learner" and its arguments

NET: Recipe = {
    "learner": Net,
    "optimizer": "muon",
    "learning_rate": 0.02,
    "muon_ratio": 2.0,
    "weight_decay": 0.05,
    "batch_size": 256,
    "epochs": 30,
    "min_steps": 360,
    "stop_on": "calibrated_loss",
    "cool_after": 3,
    "input_scale": True,
    "target_encoding": True,
    "embedding": 4,
    "unknown_rate": 0.15,
    "screen": True,
    "mixed_precision": True,
}
TREES: Recipe = {"learner": Trees, "crosses": True}
# Only for a wide table. Trees that choose among all its columns also fit the useless ones' noise.
SCREENED: dict[str, Recipe] = {"screened trees": {"learner": Trees, "depth": 4, "screen": True}}
RIDGES: dict[str, Recipe] = {
    "ridge": {"learner": Ridge},
    "log ridge": {"learner": Ridge, "log": True},
}

# Of a time limit, each recipe may use what those before it have left. Some go without crosses, so
# that a bad cross costs nothing.
DEFAULT: dict[str, Recipe] = {
    "trees": TREES,
    **SCREENED,
    "ramps": NET | {"hidden": (32, 32, 32), "ramps": 32, "dropout": 0.03},
    **RIDGES,
    "waves": NET | {"hidden": (48, 48, 48), "waves": 12, "dropout": 0.1, "crosses": True},
    # Smooth functions of many columns, and few or noisy rows.
    "plain": NET
    | {"hidden": (64, 64), "dropout": 0.15, "embedding": 0, "weight_decay": 0.2, "screen": False}
    | {"muon_ratio": 1.5, "epochs": 18, "min_steps": 180},
}
LONG: Recipe = NET | {"hidden": (64, 64, 64), "epochs": 64, "min_steps": 900, "cool_after": 6}
FAST: dict[str, Recipe] = {
    "trees": TREES | {"learning_rate": 0.2, "patience": 12, "rounds": 300, "subsample": 0.5},
    "ramps": DEFAULT["ramps"] | {"ramps": 16, "epochs": 16, "min_steps": 150, "cool_after": 2},
    **RIDGES,
}
BEST: dict[str, Recipe] = DEFAULT | {
    "slow trees": TREES
    | {"depth": 7, "learning_rate": 0.04, "rounds": 2500, "patience": 80, "bins": 128}
    | {"columns": 3.0, "crosses": False},
    "shallow trees": TREES | {"depth": 4, "learning_rate": 0.06, "rounds": 2000, "patience": 80},
    "long ramps": LONG | {"ramps": 48, "dropout": 0.12, "crosses": True},
    "long waves": LONG | {"waves": 16, "dropout": 0.05},
    "wide plain": NET
    | {
        "hidden": (128, 128),
        "dropout": 0.2,
        "weight_decay": 0.2,
        "epochs": 40,
        "screen": False,
    },
    "sharp waves": NET | {"hidden": (48, 48), "waves": 24, "wave_scale": 3.0, "dropout": 0.1},
}


class Preset(NamedTuple):
    recipes: dict[str, Recipe]
    # The number of folds, and of members that are then trained again on all the rows.
    small: tuple[int, int]
    large: tuple[int, int]


PRESETS = {
    "fast": Preset(FAST, (3, 0), (3, 0)),
    "default": Preset(DEFAULT, (5, 0), (3, 1)),
    "best": Preset(BEST, (5, 0), (5, 3)),
}
MEMBERS = 5  # whatever the preset, in a backtest or beside a validation table
LARGE_ROWS = 2_000
BASE_ROWS = 8_000
BASE_NUMBERS = 100
SKEWED = 2.0  # the skewness from which a target that is never negative gets a log link
SAMPLE_ROWS = 100_000


def preset(name: str) -> Stacking:
    """A preset as a learner whose parameters can be set, with the sizes that suit a small table."""
    require_choice("preset", name, PRESETS)
    recipes = {
        key: own
        for key, own in PRESETS[name].recipes.items()
        if key not in (*SCREENED, "log ridge")
    }
    return _stack(recipes, *PRESETS[name].small)


def _stack(recipes: dict[str, Recipe], folds: int, refit: int) -> Stacking:
    bags = {}
    for name, recipe in recipes.items():
        arguments = {key: value for key, value in recipe.items() if key != "learner"}
        bags[name] = Bagging(recipe["learner"](**arguments), folds, folds=folds, combine="logits")
    return Stacking(bags, race=True, refit=refit)


def portfolio(plan: Preset, problem: Problem, rows: Array) -> Stacking:
    """The recipes that suit the problem."""
    objective, chosen = problem.objective, {}
    only_nets = is_sparse(problem.store.matrix) or objective.width > MOST_OUTPUTS
    narrow = problem.layout.numbers + problem.layout.flags <= WIDE
    positive = skewed = False
    if objective.kind == "regression":
        lowest = problem.centre + problem.spread * problem.targets.min(axis=0)
        sample = problem.targets[problem.store.sample(rows, SAMPLE_ROWS)]
        positive = bool((lowest > 1e-12 * problem.spread).all())
        skewed = isinstance(objective, Squared) and (lowest > -1e-9 * problem.spread).all()
        skewed = bool(skewed and ((sample**3).mean(axis=0) > SKEWED).all())
    for name, recipe in plan.recipes.items():
        if recipe["learner"] is Net:
            recipe = _resized(recipe, problem, len(rows))
        elif (
            only_nets
            or (recipe.get("log") and not positive)
            or (name in SCREENED and narrow)
            or (name == "ridge" and objective.link == "log")
        ):
            continue
        logged = skewed and recipe["learner"] is not Ridge
        chosen[name] = recipe | {"loss": Poisson.name} if logged else recipe
    folds, refit = plan.large if len(rows) >= LARGE_ROWS else plan.small
    shuffled = problem.policy.times is None and problem.policy.validation is None
    return _stack(chosen, folds if shuffled else MEMBERS, refit)


def _resized(recipe: Recipe, problem: Problem, rows: int) -> Recipe:
    """More rows buy width and larger batches at the price of epochs, so time stays linear."""
    numbers, sparse = problem.layout.numbers, is_sparse(problem.store.matrix)
    for_rows = float(np.clip((rows / BASE_ROWS) ** 0.25, 1, 3))
    for_columns = 1 if sparse else np.clip((numbers / BASE_NUMBERS) ** 0.35, 1, 2)
    for_outputs = np.clip((problem.objective.width / 12) ** 0.5, 1, 4)
    growth = for_rows * max(for_columns, for_outputs)
    return recipe | {
        "hidden": tuple(16 * round(width * growth / 16) for width in recipe["hidden"]),
        "batch_size": 64 * round(recipe["batch_size"] * min(for_rows**2, 4) / 64),
        "epochs": recipe["epochs"] / for_rows**1.5,
    }
