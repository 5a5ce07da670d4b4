"""Initial weights for a layer with m₁ inputs and m₂ units."""

from collections.abc import Callable

import numpy as np

from neurotab.errors import NeurotabError
from neurotab.network.nodes import Array

# The half-width of the uniform distribution that each name stands for.
INITIALISERS: dict[str, Callable[[int, int], float]] = {
    "lecun": lambda inputs, units: (3 / inputs) ** 0.5,
    "fan_in": lambda inputs, units: (1 / inputs) ** 0.5,
    "glorot": lambda inputs, units: (6 / (inputs + units)) ** 0.5,
    "he": lambda inputs, units: (6 / inputs) ** 0.5,
    "small": lambda inputs, units: 0.05,
}


def initial_weights(init: str, inputs: int, units: int, random: np.random.Generator) -> Array:
    if init not in INITIALISERS:
        raise NeurotabError(f"init={init!r} is not one of {', '.join(INITIALISERS)}.")
    bound = INITIALISERS[init](inputs, units)
    return random.uniform(-bound, bound, (inputs, units))
