"""neurotab's entries by name, and the checks on what a fitted model says of itself."""

from typing import Any

import numpy as np

from benchmarks.accuracy.suite import Split
from neurotab import Bagging, Boosting, Net, Stacking, TableClassifier, TableRegressor, Trees
from neurotab.learners import presets

FACTORS = (0.7, 0.8, 0.9, 1.0, 1.1, 1.25, 1.4)  # on the predicted logits

LEARNERS = {
    "net": Net(),
    "trees": Bagging(Trees()),
    "bagging": Bagging(Net()),
    "bootstrap": Bagging(Net(), resample="bootstrap"),
    "boosting": Boosting(Net()),
    "stacking": Stacking([Net(), Net(hidden=(128,))]),
}

# The default preset with one mechanism taken out of every recipe.
ABLATIONS = {
    "no_muon": {"optimizer": "adam", "learning_rate": 0.01, "weight_decay": 0.1},
    "no_crosses": {"crosses": False},
    "no_screening": {"screen": False},
    "no_cooling": {"cool_after": None},
    "no_target_encoding": {"target_encoding": False, "embedding": 4},
    "no_calibrated_stop": {"stop_on": "loss"},
    "no_dropout": {"dropout": 0},
}


def _preset(name: str) -> str:
    """Registers the default changed by one of ABLATIONS, or "without_" one of its recipes."""
    if name in ABLATIONS or name.startswith("without_"):
        change = ABLATIONS.get(name, {})
        recipes = {
            key: recipe | {k: v for k, v in change.items() if hasattr(recipe["learner"], k)}
            for key, recipe in presets.DEFAULT.items()
            if not (name.startswith("without_") and key.endswith(name.removeprefix("without_")))
        }
        presets.PRESETS[name] = presets.PRESETS["default"]._replace(recipes=recipes)
    return name


def build_ours(name: str, split: Split, seed: int) -> Any:
    kind = TableRegressor if split.task == "regression" else TableClassifier
    model = LEARNERS.get(name) or _preset(name)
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
