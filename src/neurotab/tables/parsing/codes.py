"""Whether a column that its author typed as text, and that is all digits, names things or counts.

A CSV file has no types, so this is asked only of frames, Parquet and JSON.
"""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from neurotab.tables.frames.cells import Text
from neurotab.tables.labels import GAP

_DIGITS = re.compile(r"[0-9]{1,18}")
_CODE_NAME = re.compile(r"(?i:(.*[\W_])?(id|zip|(zip|post|postal)?code))|.*[a-z](Id|ID|Code)")
_FEW_ROWS = 20  # too few to show that values repeat
_SHORTEST_CODE = 5  # digits; shorter numbers repeat and clump whatever they mean


def are_digit_codes(name: str, text: Text, beside_numbers: Callable[[], bool]) -> bool:
    """`beside_numbers` says whether other columns of the table are typed as numbers."""
    counts = text.counts()
    used = [i for i in np.flatnonzero(counts).tolist() if text.labels[i] != GAP]
    if not used or not all(_DIGITS.fullmatch(text.labels[i]) for i in used):
        return False
    values, counts = np.array([int(text.labels[i]) for i in used]), counts[used]
    rows = int(counts.sum())
    if _CODE_NAME.fullmatch(name):
        return True
    if rows < max(_FEW_ROWS, 2 * len(values)) or _are_years_or_days(values):
        return False
    # With gaps, the text may be only what is left of a marker such as "?" among numbers.
    return (rows == len(text.index) and beside_numbers()) or _are_shaped_like_codes(values, counts)


def _are_years_or_days(values: NDArray[np.int64]) -> bool:
    low, high = values.min(), values.max()
    return any(1800 * scale <= low and high < 2100 * scale for scale in (1, 100, 10_000))


def _are_shaped_like_codes(values: NDArray[np.int64], counts: NDArray[np.intp]) -> bool:
    """Long, mostly of one length, and repeated as amounts are not: two amounts differ by 1 about
    as often as they are equal, unless they are round numbers.
    """
    order = np.argsort(values)
    values, sizes = values[order], counts[order].astype(np.float64)
    by_length = np.bincount(np.char.str_len(values.astype(str)), sizes)
    one_length = by_length[_SHORTEST_CODE:].max(initial=0) >= 2 / 3 * sizes.sum()
    equal = np.sum(sizes * (sizes - 1))
    adjacent = np.sum((sizes[1:] * sizes[:-1])[np.diff(values) == 1])
    are_round = np.isin(values % 10, (0, 5, 9)).mean() > 0.7
    return bool(one_length and adjacent < 0.75 * equal and not are_round)
