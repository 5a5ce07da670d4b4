"""The split policy that the user's options ask for."""

import re
from dataclasses import replace
from datetime import timedelta
from numbers import Integral
from typing import Any

import numpy as np

from neurotab.checks import require_number
from neurotab.data.dataset import Dataset, Options
from neurotab.data.splits import Split, SplitPolicy
from neurotab.data.weights import per_row
from neurotab.errors import NeurotabError
from neurotab.network.nodes import Array
from neurotab.tables import Target, time_order
from neurotab.tables.parsing.durations import seconds_of


def split_policy(data: Dataset, options: Options, truth: Array, target: Target) -> SplitPolicy:
    ways = {"time": options.time, "cv": options.cv, "a validation table": data.validation}
    if options.time is not None and isinstance(options.cv, Integral):
        del ways["cv"]  # it is then the number of periods
    if options.time is None and options.gap is not None:
        raise NeurotabError("gap lies between earlier and later rows: give --time (time=).")
    chosen = [name for name, value in ways.items() if value is not None]
    chosen += ["groups"] if data.groups is not None and options.time is not None else []
    if len(chosen) > 1:
        raise NeurotabError(f"Give {chosen[0]} or {chosen[1]}, not both: each decides the splits.")
    count, groups = len(truth), None
    if data.groups is not None:
        labels = per_row("groups", data.groups, count)
        groups = np.unique(
            labels.astype(str) if labels.dtype == object else labels, return_inverse=True
        )[1]
        if not groups.any():
            raise NeurotabError("All rows are in one group, so none can be held out.")
    policy = SplitPolicy(truth[:, 0], groups)
    if options.time is not None:
        times, dated = time_order(data.table, options.time)
        gap = _gap(options.gap, dated)
        if gap and gap >= np.ptp(times):
            raise NeurotabError(f"gap={options.gap!r} is too long: it leaves no rows to test on.")
        return replace(policy, times=times, gap=gap, dated=dated)
    if options.cv is None or isinstance(options.cv, Integral):
        return policy
    splits = _given_splits(options.cv, data.table, target.decode(truth), groups)
    forward = all(len(a) and len(b) and a.max() < b.min() for a, b in splits)
    order = np.arange(count, dtype=np.float64) if forward and len(splits) > 1 else None
    return replace(policy, given=tuple(splits), times=order)


def _gap(given: Any, dated: bool) -> float:
    """In the units of the times."""
    if given is None:
        return 0.0
    if isinstance(given, timedelta | np.timedelta64):
        gap = float(np.timedelta64(given) / np.timedelta64(1, "s"))
    elif dated:
        gap = seconds_of(given.strip()) if isinstance(given, str) else 0 if given == 0 else np.nan
    else:
        gap = float(given) if re.fullmatch(r"\d+\.?\d*", str(given)) else np.nan
    if not 0 <= gap < np.inf:
        wanted = 'a length of time such as "7d"' if dated else "a number in the time column's units"
        raise NeurotabError(f"gap must be {wanted}, not {given!r}.")
    return gap


def _given_splits(cv: Any, table: Any, y: Array, groups: Array | None) -> list[Split]:
    from sklearn.model_selection import check_cv  # slow to import

    rows = np.arange(len(y))
    try:
        splits = [(rows[a], rows[b]) for a, b in check_cv(cv).split(table, y, groups)]
    except (ValueError, IndexError, TypeError) as error:
        raise NeurotabError(f"cv cannot split these rows: {error}") from None
    if not splits:
        raise NeurotabError("cv gave no splits: a generator can be used only once.")
    units, what = (rows, "row") if groups is None else (groups, "group")
    if any(np.isin(units[a], units[b]).any() for a, b in splits):
        raise NeurotabError(
            f"cv puts a {what} on both sides of a split, which would flatter the score: use a "
            f"splitter that keeps each {what} on one side, or a number of folds."
        )
    return splits


def with_folds(policy: SplitPolicy, options: Options, rows: Array, seed: int) -> SplitPolicy:
    """With the number of folds or periods that `cv` asks for, made of these rows."""
    if not isinstance(options.cv, Integral):
        return policy
    require_number("cv", options.cv, 2, whole=True)
    return replace(policy, given=tuple(policy.partition(rows, int(options.cv), seed)))
