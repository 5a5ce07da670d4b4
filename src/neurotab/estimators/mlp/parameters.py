"""The estimators' parameters, and their checks."""

import math
import threading
import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from neurotab.checks import require_choice, require_number
from neurotab.errors import NeurotabError, NeurotabWarning

AUTOMATIC_BATCH = 200
CHOICES = {
    "activation": ("identity", "logistic", "tanh", "relu"),
    "solver": ("lbfgs", "sgd", "adam"),
    "learning_rate": ("constant", "invscaling", "adaptive"),
}
SWITCHES = ("shuffle", "warm_start", "nesterovs_momentum", "early_stopping", "mixed_precision")
_local = threading.local()


@dataclass(repr=False, eq=False, kw_only=True)
class Parameters(BaseEstimator):  # type: ignore[misc]
    """Those given by keyword. The positional ones differ between classifier and regressor."""

    solver: str = "adam"
    alpha: float = 1e-4
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 1e-3
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 1e-4
    verbose: bool | int = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    max_fun: int = 15000
    n_jobs: int | None = -1
    mixed_precision: bool = False


def check_parameters(mlp: Any) -> None:
    for name, choices in CHOICES.items():
        require_choice(name, getattr(mlp, name), choices)
    for name in SWITCHES:
        if not isinstance(getattr(mlp, name), bool | np.bool_):
            raise NeurotabError(f"{name} must be True or False, not {getattr(mlp, name)!r}.")
    for name in ("alpha", "power_t", "tol", "learning_rate_init", "epsilon"):
        require_number(name, getattr(mlp, name))
    for name in ("learning_rate_init", "epsilon"):
        if getattr(mlp, name) == 0:
            raise NeurotabError(f"{name} must be above 0.")
    for name in ("validation_fraction", "beta_1", "beta_2"):
        require_number(name, getattr(mlp, name), 0, 1)
    if mlp.momentum != 1:
        require_number("momentum", mlp.momentum, 0, 1)
    for name, exception in (("batch_size", "auto"), ("n_iter_no_change", math.inf)):
        if getattr(mlp, name) != exception:
            require_number(name, getattr(mlp, name), 1, whole=True)
    for name in ("max_iter", "max_fun"):
        require_number(name, getattr(mlp, name), 1, whole=True)
    if not isinstance(mlp.verbose, np.bool_):
        require_number("verbose", mlp.verbose, whole=True)


def hidden_sizes(given: Any) -> list[int]:
    sizes = list(given) if np.iterable(given) else [given]
    for size in sizes:
        require_number("Each of hidden_layer_sizes", size, 1, whole=True)
    return [int(size) for size in sizes]


def batch_rows(batch_size: Any, rows: int) -> int:
    if batch_size == "auto":
        return min(AUTOMATIC_BATCH, rows)
    if batch_size > rows:
        note = (
            f"batch_size={batch_size} is more than the {rows} training rows, so all form a batch."
        )
        warnings.warn(note, NeurotabWarning, stacklevel=5)
    return min(int(batch_size), rows)


def generator(random_state: Any) -> np.random.RandomState:
    """As `check_random_state`, but for a seed it is only good until this thread's next call.

    Seeding an old generator is far quicker than making one, which would double a `partial_fit`.
    """
    if not isinstance(random_state, Integral):
        return check_random_state(random_state)  # type: ignore[no-any-return]
    if not hasattr(_local, "generator"):
        _local.generator = np.random.RandomState()
    _local.generator.seed(random_state)
    return _local.generator  # type: ignore[no-any-return]
