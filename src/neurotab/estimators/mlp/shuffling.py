"""The very shuffles of `numpy.random.RandomState`, which scikit-learn's results depend on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from neurotab.engine.cpu.twister import shuffler
from neurotab.network.nodes import Array

MANY_ROWS = 2_000  # repay copying the generator's state out and back


@contextmanager
def shuffles(random: np.random.RandomState, order: Array) -> Iterator[Callable[[], None]]:
    """A call that shuffles `order` in place. Meanwhile nothing else may draw from `random`."""
    state: Any = random.get_state(legacy=False) if MANY_ROWS <= len(order) < 2**32 else {}
    if state.get("bit_generator") != "MT19937":
        yield partial(random.shuffle, order)
        return
    words, used = state["state"]["key"], np.array([state["state"]["pos"]], np.int64)
    try:
        yield partial(shuffler(), order, words, used)
    finally:
        state["state"] = {"key": words.tolist(), "pos": int(used[0])}
        random.set_state(state)
