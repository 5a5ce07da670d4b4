"""Turns a user's table, target and options into a problem for a learner."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from neurotab.engine.data import is_sparse
from neurotab.errors import NeurotabError
from neurotab.learners.problem import REGRESSION_LOSSES, Problem, Task
from neurotab.learners.splits import Policy, Split
from neurotab.model.model import encode_rows
from neurotab.model.outputs import Outputs
from neurotab.network.nodes import Array
from neurotab.tables import Encoding, Reading, Target, as_table, row_count, take_rows, time_order
from neurotab.training.descent import require_number


@dataclass(frozen=True, kw_only=True)
class Data:
    """What `fit` is given."""

    table: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None
    validation_table: Any = None
    validation_y: Any = None
    reading: Reading | None = None  # of the file that the table came from


@dataclass(frozen=True, kw_only=True)
class Options:
    """The estimators' parameters that shape the problem."""

    task: Any  # "classification" or "regression"
    loss: str | None = None
    categorical: Any = None
    ignore: Any = None
    class_weight: Any = None
    threshold: float | None = None
    positive: Any = None
    cv: Any = None
    time: Any = None


@dataclass(frozen=True)
class Posed:
    """The problem's rows are the table's rows of positive weight, then any validation rows."""

    problem: Problem
    encoding: Encoding
    target: Target
    outputs: Outputs
    count: int  # of rows in the user's table
    kept: Array  # for each training row, its number in the user's table
    truth: Array  # the targets in the user's units
    sample_weights: Array  # without class weights


def pose(data: Data, options: Options, dtype: str, seed: int) -> Posed:
    table = as_table(data.table)
    count, target = row_count(table), Target.fit(data.y, options.task)
    truth = target.encode(data.y)
    if len(truth) != count:
        raise NeurotabError(
            f"X and y have inconsistent numbers of samples: {count:,} rows and {len(truth):,}."
        )
    weights = _sample_weights(data.sample_weight, count)
    kept = np.flatnonzero(weights)
    policy = _policy(data, options, table, truth, target, seed).within(kept, count)
    if len(kept) < count:
        table, truth, weights = take_rows(table, kept), truth[kept], weights[kept]
    weights = weights / weights.mean()
    encoding = Encoding.fit(
        table, categorical=options.categorical, ignore=options.ignore, reading=data.reading
    )
    rows = encode_rows(encoding, table, dtype)
    task, outputs = _task(target, options, truth, weights)
    class_weights = _class_weights(options.class_weight, target, truth, weights)

    if data.validation_table is not None:
        more, more_truth = (
            encode_rows(encoding, data.validation_table, dtype),
            target.encode(data.validation_y),
        )
        if more.shape[0] != len(more_truth) or not len(more_truth):
            raise NeurotabError("X_val and y_val must have the same number of rows, at least one.")
        rows, truth = _stacked(rows, more), np.vstack([truth, more_truth])
        weights = np.r_[weights, np.ones(len(more_truth))]
        groups = policy.groups
        if groups is not None:
            groups = np.r_[groups, groups.max() + 1 + np.arange(len(more_truth))]
        policy = Policy(truth[:, 0], groups, validation=np.arange(len(kept), len(truth)))

    emphasis = weights
    if class_weights is not None:
        emphasis = weights * np.maximum(class_weights[truth[:, 0].astype(np.intp)], 1e-12)
        emphasis /= emphasis[: len(kept)].mean()
    layout = encoding.layout if encoding.layout.width else replace(encoding.layout, flags=1)
    problem = Problem(rows, layout, task, (truth - task.centre) / task.spread, emphasis, policy)
    return Posed(problem, encoding, target, outputs, count, kept, truth, weights)


def _stacked(upper: Any, lower: Any) -> Any:
    if not is_sparse(upper):
        return np.vstack([upper, lower])
    from scipy import sparse

    return sparse.vstack([upper, lower], format="csr")


def _per_row(name: str, values: Any, count: int) -> Array:
    array = np.asarray(values)
    if array.shape != (count,):
        raise NeurotabError(
            f"{name} has shape {array.shape}, but there are {count:,} rows, which need one each."
        )
    return array


def _sample_weights(given: Any, count: int) -> Array:
    if given is None:
        return np.ones(count)
    try:
        weights = _per_row("sample_weight", np.asarray(given, dtype=np.float64), count)
    except (TypeError, ValueError) as error:
        raise NeurotabError(f"The row weights cannot be used: {error}") from None
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise NeurotabError("The row weights must be numbers that are not negative, with no gaps.")
    if not weights.any():
        raise NeurotabError("The row weights are all zero, so there is nothing to fit.")
    # Rounded, so that multiplying every weight by a constant changes nothing.
    return (weights / weights.max()).astype(np.float32).astype(np.float64)  # type: ignore[no-any-return]


def _policy(
    data: Data, options: Options, table: Any, truth: Array, target: Target, seed: int
) -> Policy:
    if (data.validation_table is None) != (data.validation_y is None):
        raise NeurotabError("X_val and y_val must be given together.")
    ways = {"time": options.time, "cv": options.cv, "a validation table": data.validation_table}
    chosen = [name for name, value in ways.items() if value is not None]
    chosen += ["groups"] if data.groups is not None and options.time is not None else []
    if len(chosen) > 1:
        raise NeurotabError(f"Give {chosen[0]} or {chosen[1]}, not both: each decides the splits.")
    count, groups = len(truth), None
    if data.groups is not None:
        labels = _per_row("groups", data.groups, count)
        groups = np.unique(
            labels.astype(str) if labels.dtype == object else labels, return_inverse=True
        )[1]
        if not groups.any():
            raise NeurotabError("All rows are in one group, so none can be held out.")
    policy = Policy(truth[:, 0], groups)
    if options.time is not None:
        return replace(policy, times=time_order(table, options.time))
    if options.cv is None:
        return policy
    if isinstance(options.cv, Integral):
        require_number("cv", options.cv, 2, whole=True)
        return replace(
            policy, given=tuple(policy.partition(np.arange(count), int(options.cv), seed))
        )
    splits: list[Split] = [
        (np.arange(count)[training], np.arange(count)[held])
        for training, held in check_cv(options.cv).split(table, target.decode(truth), data.groups)
    ]
    if not splits:
        raise NeurotabError("cv gave no splits: a generator can be used only once.")
    forward = all(len(a) and len(b) and a.max() < b.min() for a, b in splits)
    times = np.arange(count, dtype=np.float64) if forward and len(splits) > 1 else None
    return replace(policy, given=tuple(splits), times=times)


def _task(target: Target, options: Options, truth: Array, weights: Array) -> tuple[Task, Outputs]:
    if target.kind != "regression":
        if options.loss not in (None, "cross_entropy"):
            raise NeurotabError(
                f"loss={options.loss!r} does not apply to classes: the presets use cross_entropy, "
                "and Net(loss=...) offers others."
            )
        width = len(target.classes) if target.kind == "multiclass" else truth.shape[1]
        return Task(target.kind, width, "cross_entropy"), _decision_rule(target, options)
    loss, quantile = _regression_loss(options.loss)
    centre = np.average(truth, axis=0, weights=weights)
    largest = np.abs(truth - centre).max(axis=0) + 1e-300  # keeps the squares in range
    spread = largest * np.sqrt(
        np.average(((truth - centre) / largest) ** 2, axis=0, weights=weights)
    )
    if loss == "poisson":
        if truth.min() < 0:
            raise NeurotabError("The poisson loss needs a target that is never negative.")
        centre, spread = np.zeros_like(centre), centre
    floor = np.where(truth.min(axis=0) >= 0, 0, -np.finfo(np.float64).max)
    outputs = Outputs("regression", centre=centre, spread=spread, floor=floor)
    return Task(
        "regression", len(centre), loss, quantile, centre, np.where(spread > 0, spread, 1)
    ), outputs


def _regression_loss(text: str | None) -> tuple[str, float]:
    name, _, level = str(text or "squared").partition(":")
    if name in REGRESSION_LOSSES and not level:
        return name, 0.5
    if name == "quantile" and level.replace(".", "", 1).isdigit() and 0 < float(level) < 1:
        return name, float(level)
    raise NeurotabError(f"loss={text!r} is not squared, poisson, quantile or such as quantile:0.9.")


def _class_number(target: Target, label: Any, option: str) -> int:
    try:
        return int(target.encode(np.array([label], dtype=object))[0, 0])
    except NeurotabError:
        classes = ", ".join(map(repr, target.classes[:8].tolist()))
        raise NeurotabError(f"{option} names {label!r}, but the classes are {classes}.") from None


def _decision_rule(target: Target, options: Options) -> Outputs:
    if options.threshold is not None:
        require_number("threshold", options.threshold, 0, 1)
        if target.kind == "multiclass":
            raise NeurotabError(
                f"A threshold needs two classes, and there are {len(target.classes)}."
            )
    if options.positive is not None and target.kind != "binary":
        raise NeurotabError("A positive class can be named only for one target with two classes.")
    positive = (
        1 if options.positive is None else _class_number(target, options.positive, "positive")
    )
    threshold = None if options.threshold is None else float(options.threshold)
    return Outputs(target.kind, threshold, positive)


def _class_weights(given: Any, target: Target, truth: Array, weights: Array) -> Array | None:
    if given is None:
        return None
    if target.kind == "multilabel":
        raise NeurotabError("class_weight needs one target column: use sample_weight instead.")
    if given == "balanced":
        totals = np.bincount(truth[:, 0].astype(np.intp), weights, len(target.classes))
        return 1 / np.where(totals > 0, totals, 1) * totals.mean()  # type: ignore[no-any-return]
    if not isinstance(given, dict):
        raise NeurotabError(f'class_weight must be "balanced" or a dict by label, not {given!r}.')
    result = np.ones(len(target.classes))
    for label, weight in given.items():
        require_number("each class_weight", weight)
        result[_class_number(target, label, "class_weight")] = weight
    return result
