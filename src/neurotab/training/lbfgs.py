"""Fits a network by SciPy's L-BFGS, with the full batch's loss and gradient from the engine."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neurotab.network.nodes import Array, floored_field
from neurotab.network.updates import Rule
from neurotab.training.blas import single_threaded_blas
from neurotab.training.descent import Descent
from neurotab.training.epochs import TrainingData
from neurotab.training.stopping import EarlyStopping
from neurotab.training.trainer import History, Trainer, mean_loss
from neurotab.training.watch import Watch


def objective(
    trainer: Trainer,
    rows: TrainingData,
    descent: Descent,
    threads: int = 1,
    loss_share: float = 1.0,
) -> tuple[Callable[[Array], tuple[float, Array]], Array]:
    """The objective and its gradient as a function of the learned weights, and where those lie.

    `loss_share` multiplies the rows' losses in the value, and not in the gradient.
    """
    runner = trainer.runner(Rule.none, rows.inputs, rows.side, threads)
    places = trainer.layout.views(np.arange(trainer.layout.size))
    learned = np.concatenate([places[key].ravel() for key in trainer.learned()])
    ticks = descent.ticks(np.array([0, len(rows.training)]), 0, 1, 0)

    def evaluate(weights: Array) -> tuple[float, Array]:
        trainer.weights[learned] = weights
        loss, penalty = runner.train(rows.training, ticks)
        value = loss_share * loss[0] * ticks["scale"][0] + penalty[0]
        return float(value), trainer.state[1, learned].astype(np.float64)

    return evaluate, learned


def run_lbfgs(
    trainer: Trainer,
    rows: TrainingData,
    descent: Descent,
    threads: int,
    on_iteration: Callable[[float], None] | None,
    loss_share: float = 1.0,
    **options: float,
) -> Any:
    """SciPy's result, whose weights are left in `trainer`. `options` are SciPy's too.

    `on_iteration` gets the objective of the weights in `trainer`, and may raise StopIteration.
    """
    from scipy import optimize  # slow to import, and most fits do without

    evaluate, learned = objective(trainer, rows, descent, threads, loss_share)

    def callback(intermediate_result: Any) -> None:
        if on_iteration:
            trainer.weights[learned] = intermediate_result.x
            on_iteration(float(intermediate_result.fun))

    start = trainer.weights[learned].astype(np.float64)
    options |= {"maxiter": max(1, round(descent.epochs)), "gtol": descent.tol}
    floors = np.full(trainer.layout.size, -np.inf)
    for (name, field), own in trainer.layout.views(floors).items():
        if field == floored_field(trainer.start.nodes[name]):
            own[...] = 0
    bounds = optimize.Bounds(floors[learned]) if floors.max() == 0 else None
    with single_threaded_blas():
        result = optimize.minimize(
            evaluate,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            callback=callback,
            options=options,
        )
    trainer.weights[learned] = result.x
    return result


def minimize(
    trainer: Trainer, rows: TrainingData, descent: Descent, watch: Watch, enough: float = -np.inf
) -> History:
    """Train, and leave the best weights in `trainer`. An objective below `enough` ends the fit."""
    scorer = trainer.runner(None, rows.inputs, rows.side, watch.threads)
    history, stopping = History(), EarlyStopping(descent.patience, weights=trainer.weights)
    iterations = max(1, round(descent.epochs))

    def on_iteration(loss: float) -> None:
        history.epochs.append(len(history.epochs) + 1)
        history.training_loss.append(loss)
        watch.report(len(history.epochs) / iterations)
        if loss < enough:
            history.stopped = "the classes are separable"
        if watch.seconds_left() <= 0:
            history.stopped = "the time limit was reached"
        if rows.validation is not None:
            loss = mean_loss(scorer, rows.side, rows.validation)
            history.validation_loss.append(loss)
        if stopping.check(loss):
            history.loss, history.best_epoch = loss, history.epochs[-1]
        if stopping.levelled:
            history.stopped = "the validation loss stopped improving"
        if history.stopped:
            raise StopIteration

    limits = {"maxfun": 20 * iterations, "ftol": 8 * float(np.finfo(trainer.state.dtype).eps)}
    result = run_lbfgs(trainer, rows, descent, watch.threads, on_iteration, **limits)
    stopping.restore()
    if not history.epochs:
        history.loss = float(result.fun)
    if not history.stopped:
        history.stopped = "all iterations were run" if result.status == 1 else "it converged"
    return history
