"""Drawings of learning curves, weights, importance and effects."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from neurotab.errors import NeurotabError
from neurotab.report.curves import curves_of
from neurotab.report.plots.canvas import axes, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from neurotab.report.effects import Effect
    from neurotab.report.importance import Importance

MOST_CURVES = 6


def learning_curves(model: Any, ax: "Axes | None" = None) -> "Axes":
    """The loss by epoch of each network in a fitted estimator, or of one `History`."""
    curves = curves_of(model)
    ax, lines = axes(ax), {}
    alpha = max(0.3, 1 / math.sqrt(max(len(curves), 1)))
    for epochs, *losses in curves:
        for name, colour, loss in zip(("training", "held out"), ("C0", "C1"), losses, strict=True):
            if loss:
                marker = "o" if len(loss) == 1 else ""
                (lines[name],) = ax.plot(epochs, loss, color=colour, alpha=alpha, marker=marker)
    ax.set(xlabel="epoch", ylabel="loss")
    if len(lines) > 1:
        ax.legend(lines.values(), lines.keys())
    return ax


def unit_weights(weights: Any, shape: tuple[int, int], ax: "Axes | None" = None) -> "Axes":
    """One unit's incoming weights as an image: red is positive, blue negative and white zero."""
    values = np.asarray(weights, dtype=float)
    if len(shape) != 2 or values.size != math.prod(shape):
        raise NeurotabError(f"{values.size:,} weights cannot fill an image of shape {shape}.")
    ax, limit = axes(ax), float(np.abs(values).max()) or 1.0
    ax.imshow(values.reshape(shape), cmap="RdBu_r", vmin=-limit, vmax=limit)
    ax.set(xticks=[], yticks=[])
    return ax


def importance(
    result: "Importance | Any",
    X: Any = None,
    y: Any = None,
    *,
    top: int = 20,
    ax: "Axes | None" = None,
) -> "Axes":
    """Bars for the result of `model.importance`, or for a model with its `X` and `y`."""
    if not hasattr(result, "rises"):
        if X is None or y is None or not hasattr(result, "importance"):
            raise NeurotabError("Give the result of model.importance, or a table model, X and y.")
        result = result.importance(X, y)
    names, means, spreads = result.to_frame().head(top).reverse().get_columns()
    ax = axes(ax, (6.4, 1 + 0.28 * len(names)))
    ax.barh(range(len(names)), means.to_numpy(), xerr=spreads.to_numpy())
    ax.set_yticks(range(len(names)), map(plain, names))
    ax.set_xlabel(f"rise in {result.metric} when shuffled")
    return ax


def effect(
    result: "Effect | Any",
    X: Any = None,
    column: str | int | None = None,
    *,
    ax: "Axes | None" = None,
) -> "Axes":
    """The result of `model.effect`, or the effect of a `column` for a model and its `X`."""
    if not hasattr(result, "means"):
        if X is None or column is None or not hasattr(result, "effect"):
            raise NeurotabError(
                "Give the result of model.effect, or a table model, X and a column."
            )
        result = result.effect(X, column)
    ax, labelled = axes(ax), result.values.dtype == object
    places = np.arange(len(result.values)) if labelled else result.values
    shown = result.moved_most(MOST_CURVES)
    lines = ax.plot(places, result.means[:, shown], "o" if labelled else ".-")
    names = [plain(result.outputs[index]) for index in shown]
    if result.gap is not None:
        gaps = [
            ax.axhline(level, color=line.get_color(), linestyle=":")
            for line, level in zip(lines, result.gap[shown], strict=True)
        ]
        lines, names = [*lines, gaps[0]], [*names, "for a gap"]
    if labelled:
        ax.set_xticks(places, map(plain, result.values), rotation=30, ha="right")
    if len(lines) > 1:
        ax.legend(lines, names)
    of_what = f" of {names[0]}" if len(shown) == 1 else ""
    ax.set(xlabel=plain(result.column), ylabel=f"mean {result.quantity}{of_what}")
    return ax
