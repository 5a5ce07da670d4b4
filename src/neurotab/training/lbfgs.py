"""Fits a network by SciPy's L-BFGS, with the full batch's loss and gradient from the engine."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from neurotab.network.nodes import Array
from neurotab.network.updates import Rule
from neurotab.training.blas import single_threaded_blas
from neurotab.training.descent import Descent
from neurotab.training.epochs import TrainingData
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


def _lbfgs(evaluate: Callable[..., Any], start: Array, callback: Any, options: Any) -> Any:
    from scipy import optimize  # slow to import, and most fits do without

    start = start.astype(np.float64)
    with single_threaded_blas():
        return optimize.minimize(
            evaluate, start, jac=True, method="L-BFGS-B", callback=callback, options=options
        )


def minimize(
    trainer: Trainer, rows: TrainingData, descent: Descent, watch: Watch, enough: float = -np.inf
) -> History:
    """Train, and leave the best weights in `trainer`. An objective below `enough` ends the fit."""
    evaluate, learned = objective(trainer, rows, descent, watch.threads)
    scorer = trainer.runner(None, rows.inputs, rows.side, watch.threads)
    history, best = History(), trainer.weights[learned].astype(np.float64)
    iterations = max(1, round(descent.epochs))

    def after_iteration(intermediate_result: Any) -> None:
        loss = float(intermediate_result.fun)
        history.epochs.append(len(history.epochs) + 1)
        history.training_loss.append(loss)
        watch.report(len(history.epochs) / iterations)
        if loss < enough:
            history.stopped = "the classes are separable"
        if watch.seconds_left() <= 0:
            history.stopped = "the time limit was reached"
        if rows.validation is not None:
            trainer.weights[learned] = intermediate_result.x
            loss = mean_loss(scorer, rows.side, rows.validation)
            history.validation_loss.append(loss)
        if loss < history.loss:
            history.loss, history.best_epoch = loss, history.epochs[-1]
            best[:] = intermediate_result.x
        elif descent.patience and history.epochs[-1] - history.best_epoch >= descent.patience:
            history.stopped = "the validation loss stopped improving"
        if history.stopped:
            raise StopIteration

    tolerances = {"gtol": descent.tol, "ftol": 8 * np.finfo(trainer.state.dtype).eps}
    options = {"maxiter": iterations, "maxfun": 20 * iterations, **tolerances}
    result = _lbfgs(evaluate, best, after_iteration, options)
    trainer.weights[learned] = best
    if not history.epochs:
        history.loss = float(result.fun)
    if not history.stopped:
        history.stopped = "all iterations were run" if result.status == 1 else "it converged"
    return history


def converge(
    trainer: Trainer,
    rows: TrainingData,
    descent: Descent,
    *,
    evaluations: int,
    threads: int,
    loss_share: float,
    say: Callable[[str], None] | None,
) -> tuple[float, int, str | None]:
    """Train until SciPy's own rules say stop, as scikit-learn's MLP does.

    Returns the objective, the number of iterations and, if it did not converge, SciPy's reason.
    """
    evaluate, learned = objective(trainer, rows, descent, threads, loss_share)
    numbers = itertools.count(1)

    def report(intermediate_result: Any) -> None:
        assert say is not None
        say(f"Iteration {next(numbers)}: loss {intermediate_result.fun:.8f}")

    options = {"maxiter": int(descent.epochs), "maxfun": evaluations, "gtol": descent.tol}
    result = _lbfgs(evaluate, trainer.weights[learned], report if say else None, options)
    trainer.weights[learned] = result.x
    return float(result.fun), int(result.nit), str(result.message) if result.status else None
