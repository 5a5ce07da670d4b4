"""Cheap looks at the target before training: its task, its gaps, and signs of trouble."""

import re
from collections.abc import Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurotab.messages import counted, listed, quoted
from neurotab.tables.encoding.encoding import Encoding
from neurotab.tables.frames.cells import Floats, Text
from neurotab.tables.labels import label_of
from neurotab.tables.target.columns import target_columns
from neurotab.tables.target.target import Target, Task

_FEW_INTEGERS = 20
_USUAL_MARKER = re.compile(r"9[9.]*\d?|7+|8+|255|32767|65535")
_LEAK_ROWS = (30, 2000)  # fewer prove nothing, and more add nothing


class InferredTask(NamedTuple):
    task: Task
    doubtful: bool  # a few distinct integers may be classes: suggest --task


def infer_task(y: Any) -> InferredTask:
    """Text, booleans or two values are classes; other numbers are quantities."""
    columns, _, _ = target_columns(y)
    numbers = [np.unique(c.cells[~c.gaps()]) for c in columns if not isinstance(c.cells, Text)]
    if len(numbers) < len(columns) or all(len(values) <= 2 for values in numbers):
        return InferredTask("classification", False)
    few = len(numbers) == 1 and len(numbers[0]) <= _FEW_INTEGERS
    return InferredTask("regression", few and bool((numbers[0] % 1 == 0).all()))


def target_gaps(y: Any) -> NDArray[np.bool_]:
    """The rows in which any target column is missing or infinite."""
    columns, _, _ = target_columns(y)
    return np.asarray(np.any([column.gaps() for column in columns], axis=0))


def target_marker_problems(y: Any) -> list[str]:
    """A message per regression target whose lowest or highest value looks like a gap marker."""
    messages = []
    for name, values in _number_columns(y):
        for extreme in _far_repeated_extremes(values):
            marker, rest = label_of(extreme), values[values != extreme]
            messages.append(
                f"The target {quoted(name)} is {marker} in "
                f"{counted(len(values) - len(rest), 'row')}, far from its other values "
                f"({rest.min():.6g} to {rest.max():.6g}): pass --missing={marker} (missing=) if "
                "that marks a gap, or --keep-outliers (keep_outliers=True) if it is real."
            )
    return messages


def heavy_tail_notes(y: Any) -> list[str]:
    """A message per regression target in which a few rows hold most of the variance."""
    messages = []
    for name, values in _number_columns(y):
        few = max(min(5, len(values) // 50), len(values) // 1000)
        if not few or not (size := np.abs(values).max()):
            continue
        squares = (values / size - (values / size).mean()) ** 2
        largest = np.sort(np.partition(squares, -few)[-few:])[::-1].cumsum()
        if largest[-1] > squares.sum() / 2:
            rows = int(largest.searchsorted(squares.sum() / 2, "right")) + 1
            messages.append(
                f"The target {quoted(name)} has {largest[rows - 1] / squares.sum():.0%} of "
                f"its variance in {counted(rows, 'row')} (up to {values[squares.argmax()]:.6g}), "
                "so the fit and its score rest on those: check them, or try --loss huber."
            )
    return messages


def _number_columns(y: Any) -> Iterator[tuple[str, Floats]]:
    for column in target_columns(y)[0]:
        if not isinstance(column.cells, Text):
            yield column.name, column.cells[~column.gaps()].astype(np.float64)


def _far_repeated_extremes(values: Floats) -> list[float]:
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 6:
        return []
    found = []
    for end, neighbour, other_end in ((0, 1, -2), (-1, -2, 1)):
        rest = abs(distinct[other_end] - distinct[neighbour])
        distance = abs(distinct[end] - distinct[neighbour])
        # A negative value under an otherwise positive target needs less distance to stand out.
        lone_negative = end == 0 and distinct[0] < 0 <= distinct[1]
        if lone_negative:
            rest = min(rest, float(np.quantile(values[values >= 0], 0.9)) or rest)
        # So does one that is written as markers are. Any other may be a cap or a flat rate.
        is_usual = distinct[end] < 0 or _USUAL_MARKER.fullmatch(label_of(distinct[end]))
        if distinct[end] != 0 and counts[end] >= 3 and distance > (2 if is_usual else 10) * rest:
            found.append(float(distinct[end]))
    return found


def leak_warnings(encoding: Encoding, rows: Floats, target: Target, truth: Floats) -> list[str]:
    """A message per target column that some column predicts almost perfectly by itself.

    `rows` and `truth` are encoded.
    """
    if len(truth) < _LEAK_ROWS[0]:
        return []
    sample = np.random.default_rng(0).permutation(len(truth))[: _LEAK_ROWS[1]]
    orders = np.argsort(rows[sample].T, kind="stable")  # ties stay in their random order
    leaks = {}
    for name, answers in zip(target.names, truth[sample].T, strict=True):
        found = _neighbours_agree(answers, orders, target.kind == "regression")
        if sources := dict.fromkeys(compress(encoding.layout.sources, found)):
            leaks[name] = sources
    return [
        f"{'Each of' if len(sources) > 1 else 'Column'} {listed(list(sources))} alone predicts "
        f"{quoted(name)} almost perfectly: if it is not known before the outcome, leave it out "
        "with --ignore (ignore=)."
        for name, sources in leaks.items()
    ]


def _neighbours_agree(answers: Floats, orders: NDArray[np.intp], regression: bool) -> Any:
    """For each order, whether each answer is far nearer the next than it would be by chance."""
    distinct, index, counts = np.unique(answers, return_inverse=True, return_counts=True)
    if regression:
        ranks = (np.cumsum(counts) - counts / 2)[index]  # so that outliers do not decide
        return np.mean(np.diff(ranks[orders]) ** 2, axis=1) < 0.002 * 2 * ranks.var()
    by_chance = len(answers) * (1 - np.sum((counts / len(answers)) ** 2))
    # Even a perfect order changes class once for each class after the first.
    changes = np.count_nonzero(np.diff(index[orders]), axis=1) - (len(distinct) - 1)
    return (by_chance >= 10 + len(distinct)) & (changes <= 0.01 * by_chance)


def shuffled_dates_note(encoding: Encoding) -> str | None:
    """What to say when the table has a date and the rows were not split by time."""
    dates = [column.name for column in encoding.used if column.kind == "date"]
    if not dates:
        return None
    return (
        "The score comes from shuffled rows and is not that of a forecast: to score on later "
        f"dates, pass --time {quoted(dates[0])} (time=)."
    )
