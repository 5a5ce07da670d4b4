"""`--model` and `--set`, as a learner."""

import ast
from collections.abc import Sequence
from typing import Any

from neurotab.errors import NeurotabError
from neurotab.learners.bagging import Bagging
from neurotab.learners.base import Learner
from neurotab.learners.boosting import Boosting
from neurotab.learners.linear import Ridge
from neurotab.learners.net.net import Net
from neurotab.learners.presets import PRESETS
from neurotab.learners.trees.trees import Trees
from neurotab.messages import listed, quoted
from neurotab.tables.names import nearest

_WORDS = {"": (), "true": True, "false": False}


def make_learner(name: str, settings: Sequence[str]) -> Learner | str:
    """A preset stays a name. A setting that an ensemble lacks goes to its networks."""
    if name in PRESETS:
        if settings:
            raise NeurotabError(
                "--set needs --model net, trees, logistic, ridge, bagging or boosting."
            )
        return name
    learner = {
        "logistic": Net(hidden=()),
        "ridge": Ridge(),
        "net": Net(),
        "trees": Trees(),
        "bagging": Bagging(Net()),
        "boosting": Boosting(Net()),
    }[name]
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
            raise NeurotabError(f"--model {name} has no setting {quoted(key)}{hint}.")
        # "none" is a choice of scaling, and elsewhere the absence of a limit.
        nothing = text.lower() == "none" and not key.endswith("scaling")
        learner.set_params(**{paths[key]: None if nothing else _value(text)})
    learner.networks()  # checks every setting before the table is read
    return learner


def _value(text: str) -> Any:
    """A number, a tuple such as 32,32, a boolean, or else the text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text
