"""`--model`, `--set`, `--monotone` and `--like`, as the settings of a fit."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from neurotab.errors import NeurotabError
from neurotab.fitting.settings import Settings, restored
from neurotab.formats.model_file import load_model
from neurotab.learners.bagging import Bagging
from neurotab.learners.base import Learner, require_learner
from neurotab.learners.boosting import Boosting
from neurotab.learners.linear import Ridge
from neurotab.learners.net.net import Net
from neurotab.learners.presets import PRESETS
from neurotab.learners.trees.trees import Trees
from neurotab.messages import listed, quoted
from neurotab.model.settings import Setting
from neurotab.tables.names import nearest

_WORDS = {"": (), "true": True, "false": False}


@dataclass(frozen=True)
class Earlier:
    """What `--like` takes from a model."""

    settings: Settings = field(default_factory=Settings)
    stored: dict[str, Setting] = field(default_factory=dict)
    targets: list[str] | None = None
    missing: list[str] | None = None

    @classmethod
    def of(cls, path: str) -> "Earlier":
        model = load_model(path)
        task = "regression" if model.target.kind == "regression" else "classification"
        settings = replace(Settings(**restored(model.settings, path)), task=task)
        markers = model.encoding.reading.missing if model.encoding.reading else ()
        return cls(settings, model.settings, list(model.target.names), list(markers) or None)

    def settings_with(self, **given: Any) -> Settings:
        """An option that is None was not given."""
        return replace(self.settings, **{k: v for k, v in given.items() if v is not None})

    def column(self, role: str, given: str | None) -> str | None:
        if given is not None or isinstance(earlier := self.stored.get(role), str | None):
            return given if given is not None else earlier  # type: ignore[return-value]
        option = "--group" if role == "groups" else "--weight"
        raise NeurotabError(
            f"The model was fitted with a list as {role}: name a column with {option}."
        )


def directions(options: Sequence[str]) -> dict[str, int]:
    found = {}
    for option in options:
        name, _, sign = (part.strip() for part in option.rpartition("="))
        if not name or sign not in ("1", "+1", "-1", "0") or name in found:
            raise NeurotabError(
                f"--monotone needs COLUMN=1 or COLUMN=-1, once each, not {quoted(option)}."
            )
        found[name] = int(sign)
    return found


def make_learner(name: Learner | str, settings: Sequence[str]) -> Learner | str:
    """A preset stays a name. A setting that an ensemble lacks goes to its networks."""
    if not settings and (not isinstance(name, str) or name in PRESETS):
        return name
    if name in PRESETS:
        raise NeurotabError("--set needs --model net, trees, logistic, ridge, bagging or boosting.")
    kinds: dict[Any, Learner] = {
        "logistic": Net(hidden=()),
        "ridge": Ridge(),
        "net": Net(),
        "trees": Trees(),
        "bagging": Bagging(Net()),
        "boosting": Boosting(Net()),
    }
    learner = require_learner("model", kinds.get(name, name))
    defaults = learner.get_params()
    defaults.pop("model", None)
    paths = {path.removeprefix("model__"): path for path in defaults} | {p: p for p in defaults}
    for setting in settings:
        key, equals, text = (part.strip() for part in setting.partition("="))
        if not equals:
            raise NeurotabError(f"--set needs NAME=VALUE, not {quoted(setting)}.")
        key = key.replace("-", "_")
        if key not in paths:
            similar = nearest([known for known in paths if "__" not in known], key)
            hint = f"; the nearest are {listed(similar)}" if similar else ""
            which = f"--model {name}" if isinstance(name, str) else type(name).__name__
            raise NeurotabError(f"{which} has no setting {quoted(key)}{hint}.")
        # "none" is a choice of scaling, and elsewhere the absence of a limit.
        nothing = text.lower() == "none" and not key.endswith("scaling")
        learner.set_params(**{paths[key]: None if nothing else parsed(text)})
    learner.networks()  # checks every setting before the table is read
    return learner


def parsed(text: str) -> Any:
    """A number, a tuple such as 32,32, a boolean, or else the text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text
