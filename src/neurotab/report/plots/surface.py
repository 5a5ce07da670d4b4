"""A model's answer over the plane of two columns."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from neurotab.errors import NeurotabError
from neurotab.messages import quoted
from neurotab.model.model import Model
from neurotab.network.nodes import Array
from neurotab.report import columns as link
from neurotab.report.plots.canvas import axes, plain
from neurotab.tables import as_table, column_names, find_column
from neurotab.tables.names import positional_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RESOLUTION = 200
MARGIN = 0.08  # of each column's range
LEGEND_CLASSES = 10

# The two columns' names, the rows' (n, 2) values in them, and the predictions for such values.
Plane = tuple[list[str], Array, Callable[[Array], Array]]


def decision_surface(
    model: Any,
    X: Any,
    y: Any = None,
    columns: Sequence[str | int] = (0, 1),
    ax: "Axes | None" = None,
) -> "Axes":
    """The predicted class or value over two number columns, with the others at typical values.

    `model` is anything with `predict`. Given `y`, the rows are drawn as points.
    """
    if isinstance(columns, str) or len(columns) != 2:
        raise NeurotabError(f"A surface needs two columns, not {columns!r}.")
    if hasattr(model, "_fitted") and isinstance(model._fitted(), Model):
        names, points, predict = _table_plane(model._fitted(), X, columns)
    else:
        names, points, predict = _array_plane(model, X, columns)
    if y is not None and np.size(y) != len(points):
        raise NeurotabError(f"y must hold one value for each of the {len(points):,} rows.")
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    margin = np.where(high > low, MARGIN * (high - low), 1)
    across, up = np.meshgrid(*np.linspace(low - margin, high + margin, RESOLUTION).T)
    response = np.asarray(predict(np.column_stack([across.ravel(), up.ravel()])))
    if response.size != across.size:
        raise NeurotabError("A surface shows one target, and this model predicts several.")

    ax = axes(ax)
    truth = None if y is None else np.asarray(y).ravel()
    colours, style = _colouring(ax, getattr(model, "classes_", None), response.ravel(), truth)
    grid = colours[0].reshape(across.shape)
    surface = ax.pcolormesh(across, up, grid, alpha=0.45, rasterized=True, **style)
    if truth is not None:
        style |= {"s": 22, "edgecolors": "black", "linewidths": 0.5}
        ax.scatter(points[:, 0], points[:, 1], c=colours[1], **style)
    if not hasattr(model, "classes_"):
        ax.figure.colorbar(surface, ax=ax, label="prediction")
    ax.set(xlabel=plain(names[0]), ylabel=plain(names[1]))
    return ax


def _colouring(
    ax: "Axes", classes: Any, response: Array, truth: Array | None
) -> tuple[list[Array], dict[str, Any]]:
    """The numbers to colour the surface and the points by, and the colour scale that they share."""
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    given = [response] if truth is None else [response, truth]
    if classes is None:
        values = [part.astype(float) for part in given]
        return values, {"vmin": min(map(np.nanmin, values)), "vmax": max(map(np.nanmax, values))}
    labels = list(dict.fromkeys([*np.ravel(classes).tolist(), *given[-1].tolist()]))
    count, numbers = len(labels), {label: number for number, label in enumerate(labels)}
    few = count <= LEGEND_CLASSES
    palette = (
        colormaps["tab10"](range(count)) if few else colormaps["turbo"](np.linspace(0, 1, count))
    )
    if few:
        ax.legend(
            [Patch(color=colour) for colour in palette], map(plain, labels), loc="upper right"
        )
    values = [np.array([numbers[label] for label in part.tolist()]) for part in given]
    return values, {"cmap": ListedColormap(palette), "vmin": -0.5, "vmax": count - 0.5}


def _table_plane(model: Model, X: Any, wanted: Sequence[str | int]) -> Plane:
    positions, layout = [link.used_column(model, one) for one in wanted], model.encoding.layout
    columns, owners = [model.encoding.columns[place] for place in positions], link.owners(model)
    for column in columns:
        if column.kind not in ("number", "boolean"):
            raise NeurotabError(f"A surface needs numbers, and {quoted(column.name)} has none.")
    places = np.array([np.flatnonzero(owners == position)[0] for position in positions])
    centre, spread = np.array([(*c.centre, *c.spread) or (0, 1) for c in columns]).T
    rows = model.encoding.encode(X, np.float64)
    points = centre + spread * link.dense(rows[:, places])
    for axis, column in enumerate(columns):
        if column.has_gap_flag:
            flag = np.flatnonzero(owners == positions[axis])[-1]
            points[rows[:, flag] == 1, axis] = np.nan

    def predict(values: Array) -> Array:
        parts = []
        for part in np.array_split((values - centre) / spread, 1 + layout.width // 200):
            typical = np.repeat(link.typical_row(model), len(part), axis=0)
            typical[:, places] = part
            parts.append(link.encoded_scores(model, typical))
        return model.target.decode(model.outputs.decisions(np.vstack(parts)))

    return [column.name for column in columns], points, predict


def _array_plane(model: Any, X: Any, wanted: Sequence[str | int]) -> Plane:
    table, header = as_table(X), column_names(X)
    matrix = np.asarray(link.dense(table))
    names = header or [positional_name(place) for place in range(matrix.shape[1])]
    places = [find_column(names, one) for one in wanted]
    if matrix.dtype.kind not in "biuf":
        raise NeurotabError("This model reads only numbers, and X holds something else.")

    def predict(values: Array) -> Any:
        rows = np.tile(np.nanmedian(matrix.astype(float), axis=0), (len(values), 1))
        rows[:, places] = values
        named = header and hasattr(model, "feature_names_in_")
        return model.predict(pl.DataFrame(rows, schema=header, orient="row") if named else rows)

    return [names[place] for place in places], matrix[:, places].astype(float), predict
