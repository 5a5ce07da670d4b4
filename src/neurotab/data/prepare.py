"""Turns a user's table, target and options into a problem for a learner."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from neurotab.checks import require_number
from neurotab.data.chunks import STRETCH_ROWS, Chunks
from neurotab.data.problem import REGRESSION_LOSSES, Problem, Task
from neurotab.data.splits import Split, SplitPolicy
from neurotab.data.weights import class_number, class_weights, per_row, sample_weights
from neurotab.engine.matrices import stacked
from neurotab.errors import NeurotabError
from neurotab.model.model import encode_rows
from neurotab.model.outputs import Outputs
from neurotab.network.nodes import Array
from neurotab.storage.interleaving import dealt_order
from neurotab.tables import Encoding, Reading, Target, as_table, row_count, take_rows, time_order


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """What `fit` is given."""

    table: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None
    validation_table: Any = None
    validation_y: Any = None
    reading: Reading | None = None  # of the file that the table came from
    chunks: Chunks | None = None  # if given, `table` has only the columns that the options name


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
class Prepared:
    """The problem's rows are the table's rows of positive weight, then any validation rows."""

    problem: Problem
    encoding: Encoding
    target: Target
    outputs: Outputs
    count: int  # of rows in the user's table
    kept: Array  # for each training row, its number in the user's table, unless on disk
    truth: Array  # the targets in the user's units
    sample_weights: Array  # without class weights

    def training_rows(self) -> Array:
        return self.kept if len(self.kept) == self.count else np.arange(len(self.kept))


def prepare(data: Dataset, options: Options, dtype: str, seed: int) -> Prepared:
    table = as_table(data.table)
    count, target = row_count(table), Target.fit(data.y, options.task)
    truth = target.encode(data.y)
    if len(truth) != count:
        raise NeurotabError(
            f"X and y have inconsistent numbers of samples: {count:,} rows and {len(truth):,}."
        )
    weights, policy = _weights(data, count), _policy(data, options, table, truth, target)
    if data.chunks:  # every byte that is kept for each row counts
        kept: Array = np.arange(count, dtype=np.int32 if count < 2**30 else np.int64)
        truth, weights, policy = _dealt(truth, weights, policy)
    else:
        kept = np.flatnonzero(weights)
        policy = policy.within(kept, count)
    if isinstance(options.cv, Integral):  # only now, so that rows of weight 0 shift no fold
        require_number("cv", options.cv, 2, whole=True)
        folds = policy.partition(np.arange(len(kept), dtype=kept.dtype), int(options.cv), seed)
        policy = replace(policy, given=tuple(folds))
    if len(kept) < count:
        table, truth, weights = take_rows(table, kept), truth[kept], weights[kept]
    if data.sample_weight is not None:
        weights = weights / weights.mean()
    encoding = encoding_of(replace(data, table=table), options)
    task, outputs = _task(target, options, truth, weights)
    by_class = class_weights(options.class_weight, target, truth, weights)
    more = None

    if data.validation_table is not None:
        more, more_truth = (
            encode_rows(encoding, data.validation_table, dtype),
            target.encode(data.validation_y),
        )
        if more.shape[0] != len(more_truth) or not len(more_truth):
            raise NeurotabError("X_val and y_val must have the same number of rows, at least one.")
        truth = np.vstack([truth, more_truth])
        weights = np.r_[weights, np.ones(len(more_truth))]
        groups = policy.groups
        if groups is not None:
            groups = np.r_[groups, groups.max() + 1 + np.arange(len(more_truth))]
        later = np.arange(len(kept), len(truth))
        policy = SplitPolicy(truth[:, 0], groups, validation=later, stretch=policy.stretch)
    if data.chunks:
        rows, absurd = data.chunks.stored(count, dtype, more)
    else:
        rows, absurd = encode_rows(encoding, table, dtype), None
        rows = rows if more is None else stacked(rows, more)

    emphasis = weights
    if by_class is not None:
        emphasis = weights * np.maximum(by_class[truth[:, 0].astype(np.intp)], 1e-12)
        emphasis /= emphasis[: len(kept)].mean()
    layout = encoding.layout if encoding.layout.width else replace(encoding.layout, flags=1)
    targets = (truth - task.centre) / task.spread if task.kind == "regression" else truth
    problem = Problem(rows, layout, task, targets, emphasis, policy, absurd)
    return Prepared(problem, encoding, target, outputs, count, kept, truth, weights)


def encoding_of(data: Dataset, options: Options) -> Encoding:
    if data.chunks:
        return data.chunks.encoding
    return Encoding.fit(
        data.table, categorical=options.categorical, ignore=options.ignore, reading=data.reading
    )


def _dealt(truth: Array, weights: Array, policy: SplitPolicy) -> tuple[Array, Array, SplitPolicy]:
    """In the order that the rows will have on disk."""
    order = dealt_order(len(truth))
    groups, times = (None if v is None else v[order] for v in (policy.groups, policy.times))
    truth, weights = truth[order], weights[order] if weights.strides[0] else weights
    return truth, weights, SplitPolicy(truth[:, 0], groups, times, stretch=STRETCH_ROWS)


def _weights(data: Dataset, count: int) -> Array:
    if data.chunks and data.sample_weight is None:
        return np.broadcast_to(1.0, count)
    return sample_weights(data.sample_weight, count)


def _policy(
    data: Dataset, options: Options, table: Any, truth: Array, target: Target
) -> SplitPolicy:
    if (data.validation_table is None) != (data.validation_y is None):
        raise NeurotabError("X_val and y_val must be given together.")
    ways = {"time": options.time, "cv": options.cv, "a validation table": data.validation_table}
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
        return replace(policy, times=time_order(table, options.time))
    if options.cv is None or isinstance(options.cv, Integral):
        return policy
    splits = _given_splits(options.cv, table, target.decode(truth), groups)
    forward = all(len(a) and len(b) and a.max() < b.min() for a, b in splits)
    times = np.arange(count, dtype=np.float64) if forward and len(splits) > 1 else None
    return replace(policy, given=tuple(splits), times=times)


def _given_splits(cv: Any, table: Any, y: Array, groups: Array | None) -> list[Split]:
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


def _task(target: Target, options: Options, truth: Array, weights: Array) -> tuple[Task, Outputs]:
    if target.kind != "regression":
        if options.loss not in (None, "cross_entropy"):
            raise NeurotabError(
                f"loss={options.loss!r} does not apply to classes: the presets use cross_entropy, "
                "and Net(loss=...) offers others."
            )
        width = len(target.classes) if target.kind == "multiclass" else truth.shape[1]
        return Task(target.kind, width, "cross_entropy"), _decision_rule(target, options)
    for name in ("class_weight", "threshold", "positive"):
        if getattr(options, name) is not None:
            raise NeurotabError(f"{name} applies to classes, and this is a regression.")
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


def _decision_rule(target: Target, options: Options) -> Outputs:
    if options.threshold is not None:
        require_number("threshold", options.threshold, 0, 1)
        if target.kind == "multiclass":
            raise NeurotabError(
                f"A threshold needs two classes, and there are {len(target.classes)}."
            )
    if options.positive is not None and target.kind != "binary":
        raise NeurotabError("A positive class can be named only for one target with two classes.")
    positive = 1 if options.positive is None else class_number(target, options.positive, "positive")
    threshold = None if options.threshold is None else float(options.threshold)
    return Outputs(target.kind, threshold, positive)
