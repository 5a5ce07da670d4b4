"""The parameters that decide what a fit gives, and their way into a model and back."""

import math
from dataclasses import dataclass, fields, replace
from datetime import timedelta
from numbers import Integral
from typing import Any

import numpy as np

from neurotab.data.dataset import Options
from neurotab.data.prepare import decision_rule
from neurotab.errors import NeurotabError
from neurotab.files import FilePath
from neurotab.learners.bagging import Bagging
from neurotab.learners.base import Learner
from neurotab.learners.boosting import Boosting
from neurotab.learners.linear import Ridge
from neurotab.learners.net.net import Net
from neurotab.learners.stacking import Stacking
from neurotab.learners.trees.trees import Trees
from neurotab.model.model import Model
from neurotab.model.settings import Items, NotStored, Pairs, Setting, StoredLearner

LEARNERS = {kind.__name__: kind for kind in (Net, Trees, Ridge, Bagging, Boosting, Stacking)}


@dataclass(frozen=True, kw_only=True)
class Settings(Options):
    model: Learner | str = "default"
    time_limit: float | None = None
    random_state: int = 0

    def stored(self) -> dict[str, Setting]:
        """Refuses what a loaded model's file could not keep, and has not been given again."""
        names = [field.name for field in fields(self) if field.name != "task"]
        found = {name: to_stored(name, getattr(self, name)) for name in names}
        # Splits that are listed would be the numbers of training rows.
        return found | (
            {} if isinstance(self.cv, Integral | None) else {"cv": NotStored("splitter")}
        )


def to_stored(name: str, value: Any) -> Setting:
    if isinstance(value, timedelta | np.timedelta64):
        return f"{np.timedelta64(value) / np.timedelta64(1, 's'):.6f}s".replace(".000000", "")
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, NotStored):
        raise NeurotabError(
            f"The model was fitted with a {value.what} as {name}, which its file could not keep: "
            "give it again, with set_params or its option, before fitting."
        )
    if isinstance(value, int | str | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if type(value) in LEARNERS.values():
        parameters = {k: to_stored(k, v) for k, v in value.get_params(deep=False).items()}
        return StoredLearner(type(value).__name__, parameters)
    if isinstance(value, dict):
        pairs = tuple((to_stored(name, k), to_stored(name, v)) for k, v in value.items())
        if all(isinstance(key, int | float | str) for key, _ in pairs):
            return Pairs(pairs)  # type: ignore[arg-type]
    elif name != "cv" and np.iterable(value) and hasattr(value, "__len__"):
        return Items(tuple(to_stored(name, item) for item in value), not isinstance(value, tuple))
    return NotStored("function" if callable(value) else type(value).__name__)


def restored(stored: dict[str, Setting], path: FilePath) -> dict[str, Any]:
    """Arguments of `Settings`, from the model at `path`."""
    try:
        return {f.name: from_stored(stored[f.name]) for f in fields(Settings) if f.name in stored}
    except (KeyError, TypeError):
        raise NeurotabError(f"Cannot load {path}: its settings are damaged.") from None


def with_rule(model: Model, threshold: float | None, positive: Any) -> Model:
    """With another threshold and positive class."""
    rule = {"threshold": threshold, "positive": positive}
    settings = model.settings | {name: to_stored(name, rule[name]) for name in rule}
    return replace(model, outputs=decision_rule(model.target, Options(**rule)), settings=settings)


def from_stored(value: Setting) -> Any:
    """Raises KeyError or TypeError for a learner or a parameter that does not exist."""
    match value:
        case Items():
            return (list if value.mutable else tuple)(map(from_stored, value.items))
        case Pairs():
            return {key: from_stored(item) for key, item in value.pairs}
        case StoredLearner():
            return LEARNERS[value.name](**{k: from_stored(v) for k, v in value.parameters.items()})
    return value
