"""Trains one sequence of boosted trees."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurotab.engine.cpu.histograms.trees import COLUMN_GROUP, SETTINGS, booster
from neurotab.engine.steps import ALIGNMENT
from neurotab.engine.weights import round_up
from neurotab.learners.combining import add_affine
from neurotab.learners.features.derived import Fold, outputs_of, with_derived
from neurotab.learners.jobs import Job, Trained
from neurotab.learners.trees.inputs import bin_edges, binned, tree_inputs
from neurotab.model.objective import Objective
from neurotab.network import nodes
from neurotab.network.graph import Graph
from neurotab.network.losses import Loss
from neurotab.network.nodes import Array
from neurotab.training.trainer import History
from neurotab.training.watch import Watch

VALIDATION_ROWS = 20_000  # enough to choose a round
CALL_ROUNDS, CALL_WORK = 16, 50_000_000  # between returns to Python; work is rows·columns
FEWEST_SAMPLED, MOST_SAMPLED = 2_000, 40_000  # rows that choose a tree's cuts


@dataclass(frozen=True)
class Course:
    """The rounds so far."""

    cuts: Array  # (rounds, depth, 2): a column and a bin
    tables: Array  # (rounds, leaves, outputs)
    losses: Array  # (rounds + 1, 3): summed over the training rows and each half of the others
    stopped: str


class TreesJob(Job):
    def run(self, watch: Watch) -> Trained:
        began = time.perf_counter()
        trees = self.learner
        random = np.random.default_rng(self.scope.seed)
        fold = Fold.of(self.problem, self.rows)
        graph, inputs, directions = tree_inputs(self.problem, fold, trees.screen, trees.crosses)
        problem, unit = self.problem.under(trees.own_loss(), fold.sample)
        scored = self.rows[:0] if self.validation is None else self.validation
        rows = problem.store.sample(self.rows, problem.store.statistics_rows or len(self.rows) + 1)
        validation = problem.store.sample(
            scored if trees.early_stopping else scored[:0], VALIDATION_ROWS
        )
        edges = bin_edges(graph, problem, inputs, rows, trees.bins, random.uniform(-0.5, 0.5))
        usable = {column: own for column, own in enumerate(edges) if len(own)} or {0: np.zeros(1)}

        # Training rows are shuffled, so that a run of them is a sample. Padding weighs nothing.
        parts = [rows[random.permutation(len(rows))], validation[0::2], validation[1::2]]
        ends = np.cumsum([round_up(len(part), ALIGNMENT) for part in parts])
        order, weights = np.full(ends[-1], rows[0]), np.zeros(ends[-1], np.float32)
        for part, start in zip(parts, [0, *ends], strict=False):
            order[start : start + len(part)] = part
            weights[start : start + len(part)] = problem.weights[part]
        rising = np.argsort(order, kind="stable")  # as a store on disk is best read
        bins = binned(graph, problem, inputs, usable, order[rising]).take(
            np.argsort(rising), axis=1
        )
        targets = np.ascontiguousarray(
            problem.objective.dense(problem.targets[order]).T, np.float32
        )
        sizes = np.array([len(own) + 1 for own in usable.values()])
        constant = problem.constant_nets(rows)
        data = bins, sizes, directions[list(usable)], targets, weights, ends
        course = _boost(trees, problem.objective, data, constant, random, watch)

        def first(rounds: int) -> Graph:
            own = _with_tables(graph, usable, course, max(rounds, 1))
            total = add_affine(own, "total", "trees", 1, constant, problem.objective.inverse_link)
            own.outputs = (total if unit is None else add_affine(own, "score", total, *unit),)
            return with_derived(own, inputs)

        history = _history(course, np.array([problem.weights[part].sum() for part in parts]))
        kept = first(int(history.best_epoch))
        if len(validation) == len(scored) > 1 and problem.policy.validation is None:
            # The best of many rounds flatters the rows that chose it, so the other half chooses.
            scores = np.empty((len(scored), len(constant)), problem.store.dtype)
            for half in (0, 1):
                other = first(int(course.losses[:, 2 - half].argmin()))
                scores[half::2] = outputs_of(other, problem, scored[half::2])
        else:
            scores = outputs_of(kept, problem, scored)
        return Trained(kept, history, time.perf_counter() - began, scores)


def _boost(
    trees: Any,
    objective: Objective,
    data: tuple[Array, ...],
    constant: Array,
    random: np.random.Generator,
    watch: Watch,
) -> Course:
    bins, _, _, targets, _, ends = data
    (columns, rows), outputs, training = bins.shape, len(targets), int(ends[0])
    depth, leaves = trees.depth, 1 << trees.depth
    tried = min(columns, round_up(round(trees.columns * columns**0.6), COLUMN_GROUP))
    window = np.clip(trees.subsample * training, FEWEST_SAMPLED, MOST_SAMPLED)
    window = min(training, round_up(int(window), ALIGNMENT))
    settings = np.zeros(1, SETTINGS)
    settings[0] = (
        *(Loss[objective.name], objective.kind == "multiclass", depth, trees.bins, window),
        *(objective.parameter, 1, trees.learning_rate, trees.l2, trees.noise),
    )
    nets = np.repeat(constant[:, None].astype(np.float32), rows, axis=1)
    derivatives = np.zeros((2, outputs, rows), np.float32)
    space = (
        *(derivatives, np.empty((5, window), np.int64)),
        *(np.empty((tried, leaves // 2, trees.bins), np.int64), np.empty(rows, np.uint8)),
        np.zeros((3, max(4 * leaves, 256 + ALIGNMENT)), np.float32),
    )
    cuts, losses = np.zeros((trees.rounds + 1, depth, 2), np.int64), np.zeros((trees.rounds + 1, 3))
    tables, done, stopped = list[Array](), 0, "all rounds were run"
    call, boost = int(np.clip(CALL_WORK // (rows * (tried + outputs)), 2, CALL_ROUNDS)), booster()
    while done <= trees.rounds:  # one more, for the loss after the last
        count, some = min(call, trees.rounds + 1 - done), slice(0, min(training, 2000))
        settings["flat"] = objective.flat_curvature(nets[:, some], targets[:, some])
        # An output's turn to choose the cuts comes in proportion to its error.
        errors = np.square(derivatives[0, :, some], dtype=float).sum(axis=1) ** 0.5 + 1e-30
        choices = np.column_stack(
            [
                random.choice(outputs, count, p=errors / errors.sum()),
                ALIGNMENT * random.integers((training - window) // ALIGNMENT + 1, size=count),
                random.random((count, columns)).argpartition(tried - 1)[:, :tried],
            ]
        )
        jitter = random.standard_normal((count, depth, tried), np.float32)
        tables.append(np.empty((count, leaves, outputs), np.float32))
        results = cuts[done : done + count], tables[-1], losses[done : done + count]
        boost(settings, *data, nets, choices, jitter, *results, *space)
        done += count
        watch.report(done / (trees.rounds + 1))
        best = int(losses[:done, 1:].sum(axis=1).argmin())
        if ends[-1] > training and done > best + trees.patience:
            stopped = "the validation loss stopped improving"
            break
        if watch.seconds_left() <= 0 and done <= trees.rounds:
            stopped = "the time limit was reached"
            break
    return Course(cuts[: done - 1], np.concatenate(tables)[:-1], losses[:done], stopped)


def _history(course: Course, weights: Array) -> History:
    """A round counts as an epoch. `weights` are those of the three parts of the rows."""
    training = course.losses[1:, 0] / weights[0]
    validation = course.losses[1:, 1:].sum(axis=1) / max(weights[1:].sum(), 1e-300)
    stops = bool(validation.any())
    best = int(validation.argmin()) if stops else len(training) - 1
    return History(
        stopped=course.stopped,
        epochs=list(range(1, len(training) + 1)),
        training_loss=training.tolist(),
        validation_loss=validation.tolist() if stops else [],
        best_epoch=best + 1,
        loss=float((validation if stops else training)[best]),
    )


def _with_tables(inputs: Graph, edges: dict[int, Array], course: Course, rounds: int) -> Graph:
    """The bits of a tree's cuts make a code, and the code reads the tree's table."""
    (depth, _), (leaves, outputs) = course.cuts.shape[1:], course.tables.shape[1:]
    columns, bins = course.cuts[:rounds].reshape(-1, 2).T
    starts = np.cumsum([0, *map(len, edges.values())])
    thresholds = np.concatenate(list(edges.values()))[starts[columns] + bins]
    units = np.column_stack(
        [np.array(list(edges))[columns], thresholds, np.tile(2 ** np.arange(depth), rounds)]
    )
    graph = inputs.copy()
    codes = graph.add("leaves", nodes.Cuts(("columns",), units, np.full(rounds, float(depth))))
    graph.add("trees", nodes.Pooled((codes,), course.tables[:rounds].reshape(-1, outputs), leaves))
    return graph
