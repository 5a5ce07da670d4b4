"""Turns a dataset and options into a problem for a learner."""

from dataclasses import dataclass, replace

import numpy as np

from neurotab.checks import require_number
from neurotab.data.constraints import with_constraints
from neurotab.data.dataset import Dataset, Options
from neurotab.data.groups import found_groups
from neurotab.data.policy import split_policy, with_folds
from neurotab.data.problem import Problem
from neurotab.data.seasons import without_false_seasons
from neurotab.data.weights import class_number, class_weights
from neurotab.errors import NeurotabError
from neurotab.model.metrics import Metric
from neurotab.model.model import encode_rows
from neurotab.model.objective import Objective, objective_for
from neurotab.model.outputs import Outputs
from neurotab.network.nodes import Array
from neurotab.tables import Encoding, Target, row_count
from neurotab.tables.notes import Notify

THREADED_ROWS = 20_000  # with fewer, a column's work is mostly Python's, which threads cannot share
MOST_SCORES = 1 << 25  # of many outputs, that are kept for held-out rows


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


def prepare(
    data: Dataset, options: Options, dtype: str, seed: int, notify: Notify, threads: int = 1
) -> Prepared:
    count, target = row_count(data.table), Target.fit(data.y, options.task)
    truth, threads = target.encode(data.y), threads if count >= THREADED_ROWS else 1
    if len(truth) != count:
        raise NeurotabError(
            f"X and y have inconsistent numbers of samples: {count:,} rows and {len(truth):,}."
        )
    kept, truth, weights, policy = data.arranged(truth, split_policy(data, options, truth, target))
    data = data if len(kept) == count else data.only(kept)
    if data.sample_weight is not None:
        weights = weights / weights.mean()
    encoding = data.encoding(options, threads)
    objective = objective_for(options.loss, target.kind, target.width)
    encoding = without_false_seasons(encoding, *data.sample(), target)
    outputs = _outputs(target, objective, options, truth, weights)
    encoding = with_constraints(encoding, data, options, outputs)
    metric = None if options.metric is None else Metric(options.metric, objective, outputs)
    by_class, more = class_weights(options.class_weight, target, truth, weights), None

    if data.validation is not None:
        table, y = data.validation(encoding)
        more, more_truth = encode_rows(encoding, table, dtype), target.encode(y)
        if more.shape[0] != len(more_truth) or not len(more_truth):
            raise NeurotabError("X_val and y_val must have the same number of rows, at least one.")
        objective.require_valid(more_truth)
        truth, weights = np.vstack([truth, more_truth]), np.r_[weights, np.ones(len(more_truth))]

    store, absurd = data.stored(encoding, dtype, more, threads)
    groups = policy.groups
    if policy.times is None and not policy.given:
        classes = target.kind != "regression"
        groups = found_groups(store, encoding.layout, truth[: len(kept)], classes, groups, notify)
    policy = replace(policy, groups=groups)
    if more is not None:
        later = np.arange(len(kept), len(truth))
        groups = None if groups is None else np.r_[groups, groups.max() + 1 + later]
        policy = replace(policy, strata=truth[:, 0], groups=groups, validation=later)
    elif objective.width > 16:
        policy = replace(policy, scored_share=min(1, MOST_SCORES / objective.width / len(kept)))
    # Only now, so that rows of weight 0 shift no fold.
    policy = with_folds(policy, options, np.arange(len(kept), dtype=kept.dtype), seed)
    emphasis = weights
    if by_class is not None:
        emphasis = weights * np.maximum(by_class[truth[:, 0].astype(np.intp)], 1e-12)
        emphasis /= emphasis[: len(kept)].mean()
    layout = encoding.layout if encoding.layout.width else replace(encoding.layout, flags=1)
    problem = Problem(store, layout, objective, truth, emphasis, policy, absurd, metric=metric)
    if outputs.centre is not None:
        targets = (truth - outputs.centre) / outputs.unit
        problem = replace(problem, targets=targets, centre=outputs.centre, spread=outputs.unit)
    return Prepared(problem, encoding, target, outputs, count, kept, truth, weights)


def _outputs(
    target: Target, objective: Objective, options: Options, truth: Array, weights: Array
) -> Outputs:
    if target.kind != "regression":
        return decision_rule(target, options)
    for name in ("class_weight", "threshold", "positive"):
        if getattr(options, name) is not None:
            raise NeurotabError(f"{name} applies to classes, and this is a regression.")
    centre, spread = objective.target_scale(truth, weights)
    if options.exposure is not None:  # so that a multiple of a score is that of its value
        centre = np.zeros_like(centre)
    floor = np.where(truth.min(axis=0) >= 0, 0, -np.finfo(np.float64).max)
    return Outputs("regression", centre=centre, spread=spread, floor=floor)


def decision_rule(target: Target, options: Options) -> Outputs:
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
