"""A Fisher–Yates shuffle on the Mersenne Twister, draw for draw as NumPy's legacy one.

NumPy's takes a quarter of a small network's training: it makes each word in a call of its own, and
rejects words with a branch that cannot be foreseen.
"""

from collections.abc import Callable

import numpy as np
from numba import types

from neurotab.engine.cpu.compiler import array, compiled
from neurotab.engine.cpu.memory import pointer_to
from neurotab.engine.cpu.vectors import Pointer, inlined
from neurotab.network.nodes import Array

WORDS, MIDDLE = 624, 397  # MT19937's degree and middle term


def shuffler() -> Callable[..., None]:
    whole, words = array(np.int64, 1, False), array(np.uint32, 1, False)
    return compiled(shuffle, types.void(whole, words, whole), "shuffle")


def shuffle(order: Array, state: Array, used: Array) -> None:
    """`used[0]` of the generator's `state` have been drawn. All three are updated."""
    items, words, at, last = pointer_to(order), pointer_to(state), used[0], len(order) - 1
    mask = 0xFFFFFFFF
    while last > 0:
        while mask >> 1 >= last:
            mask >>= 1
        if at >= WORDS:
            _twist(words)
            at = 0
        # No draw can take `last` below the mask's top bit before this run ends.
        end = min(WORDS, at + last - (mask >> 1))
        for index in range(at, end):
            drawn = _tempered(words[index]) & mask
            other = min(drawn, last)  # a draw that is too large swaps nothing
            items[last], items[other] = items[other], items[last]
            last -= drawn <= last
        at = end
    used[0] = at


@inlined
def _twist(words: Pointer) -> None:
    for i in range(WORDS - MIDDLE):
        words[i] = _next_word(words[i], words[i + 1], words[i + MIDDLE])
    for i in range(WORDS - MIDDLE, WORDS - 1):
        words[i] = _next_word(words[i], words[i + 1], words[i + MIDDLE - WORDS])
    words[WORDS - 1] = _next_word(words[WORDS - 1], words[0], words[MIDDLE - 1])


@inlined
def _next_word(own: int, following: int, middle: int) -> int:
    joined = (own & 0x80000000) | (following & 0x7FFFFFFF)
    return middle ^ (joined >> 1) ^ (-(joined & 1) & 0x9908B0DF)


@inlined
def _tempered(word: int) -> int:
    word ^= word >> 11
    word ^= (word << 7) & 0x9D2C5680
    word ^= (word << 15) & 0xEFC60000
    return word ^ (word >> 18)
