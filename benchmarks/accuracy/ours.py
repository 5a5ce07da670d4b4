"""neurotab's entries by name, and the checks on what a fitted model says of itself."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.accuracy.suite import Split
from neurotab import Bagging, Boosting, Net, Stacking, TableClassifier, TableRegressor
from neurotab.learners import presets
from neurotab.learners.base import Learner

FACTORS = (0.7, 0.8, 0.9, 1.0, 1.1, 1.25, 1.4)  # on the predicted logits

LEARNERS = {
    "net": Net(),
    "bagging": Bagging(Net()),
    "bootstrap": Bagging(Net(), resample="bootstrap"),
    "boosting": Boosting(Net()),
    "stacking": Stacking([Net(), Net(hidden=(128,))]),
}

# The default preset with one mechanism taken out of every recipe.
ABLATIONS = {
    "no_muon": {"optimizer": "adam", "learning_rate": 0.01, "weight_decay": 0.1},
    "no_ramps": {"ramps": 0},
    "no_waves": {"waves": 0},
    "no_target_encoding": {"target_encoding": False, "embedding": 4},
    "no_embedding": {"embedding": 0},
    "no_unknown_rate": {"unknown_rate": 0},
    "no_calibrated_stop": {"stop_on": "loss"},
    "no_input_scale": {"input_scale": False},
    "no_skip": {"skip": False},
    "no_dropout": {"dropout": 0},
}


@dataclass(repr=False, eq=False)
class Ablated(Learner):
    """`name` is one of ABLATIONS, or "without_" and the name of a recipe."""

    name: str

    def recipes(self) -> dict[str, dict]:
        return {
            key: presets.COMMON | recipe | ABLATIONS.get(self.name, {})
            for key, recipe in presets.DEFAULT.items()
            if self.name != f"without_{key}"
        }

    def networks(self) -> list[Net]:
        return [Net(**recipe).settled() for recipe in self.recipes().values()]

    def fitting(self, problem, rows, held, scope):
        stack = presets.portfolio(self.recipes(), problem, len(rows))
        return stack.fitting(problem, rows, held, scope)


def build_ours(name: str, split: Split, seed: int) -> Any:
    ablated = name in ABLATIONS or name.removeprefix("without_") in presets.DEFAULT
    kind = TableRegressor if split.task == "regression" else TableClassifier
    model = Ablated(name) if ablated else LEARNERS.get(name, name)
    return kind(model, n_jobs=1, random_state=seed, verbose=False)


def honesty(model: Any, split: Split) -> dict[str, float]:
    """`cv_score_` beside the test rows and a constant guess, coverage, and calibration."""
    scores = model.cv_score_, model.model_.summary.baseline_score
    key = {"regression": "rmse", "binary": "auc", "multiclass": "log_loss"}[split.task]
    own, baseline = (1 - score[key] if key == "auc" else score[key] for score in scores)
    found = {"cv_over_test": own / split.error(model), "cv_over_baseline": own / baseline}
    if split.task == "regression":
        low, high = model.predict_interval(split.x_test, 0.9).T
        return found | {"coverage": np.mean((low <= split.y_test) & (split.y_test <= high))}
    proba = model.predict_proba(split.x_test)
    return found | {str(f): split.log_loss(proba**f, model.classes_) for f in FACTORS}
