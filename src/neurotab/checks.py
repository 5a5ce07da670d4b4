"""Checks of arguments, and of the libraries that come only with an extra."""

from collections.abc import Iterable
from importlib.util import find_spec
from math import inf
from numbers import Integral, Real

from neurotab.errors import NeurotabError


def require_choice(name: str, value: object, choices: Iterable[object]) -> None:
    options = list(choices)
    if not isinstance(value, str | bool | None) or value not in options:
        raise NeurotabError(f"{name}={value!r} is not one of {', '.join(map(repr, options))}.")


def require_number(
    name: str, value: object, low: float = 0, below: float = inf, *, whole: bool = False
) -> None:
    kind = Integral if whole else Real
    if not isinstance(value, kind) or not low <= float(value) < below:
        limit = f" and below {below:g}" if below < inf else ""
        what = "a whole number" if whole else "a number"
        raise NeurotabError(f"{name} must be {what} of at least {low:g}{limit}, not {value!r}.")


def require_extra(library: str, extra: str, purpose: str) -> None:
    if find_spec(library) is None:
        raise NeurotabError(f"{purpose} needs {library}: pip install 'neurotab[{extra}]'.")
