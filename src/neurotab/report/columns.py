"""The link between encoded rows and the user's own columns and outputs."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from neurotab.engine.matrices import Matrix, is_sparse
from neurotab.errors import NeurotabError
from neurotab.messages import listed, quoted
from neurotab.model.background import block_rows
from neurotab.model.model import ROWS, Model
from neurotab.network.nodes import Array
from neurotab.tables import as_table, find_column, row_count, take_rows
from neurotab.tables.frames.cells import as_text
from neurotab.tables.frames.table import open_table
from neurotab.tables.labels import label_of


def column_names(model: Model) -> list[str]:
    """Every column of the training table, those left out too."""
    return [column.name for column in model.encoding.columns]


def owners(model: Model) -> Array:
    """For each encoded column, the position of the original column that it comes from."""
    positions = {name: position for position, name in enumerate(column_names(model))}
    return np.array([positions[name] for name in model.encoding.layout.sources] or [0])


def used_column(model: Model, wanted: str | int) -> int:
    position = find_column(column_names(model), wanted)
    column = model.encoding.columns[position]
    if column.left_out:
        raise NeurotabError(f"The model left out column {quoted(column.name)}: {column.left_out}.")
    return position


def typical_row(model: Model) -> Array:
    """Encoded, (1, width): each number's median, and each other column's commonest value."""
    layout, row = model.encoding.layout, np.zeros((1, model.graph.widths[ROWS]), model.dtype)
    usual = {column.name: column.usual for column in model.encoding.used}
    texts = {column.name for column in model.encoding.used if column.words}  # typically empty
    for place in range(layout.numbers, layout.width):
        part = layout.parts[place]
        row[0, place] = (part == "code" and layout.sources[place] not in texts) or (
            part == "boolean" and usual[layout.sources[place]]
        )
    return row


def background(model: Model) -> tuple[Array, Array]:
    """Encoded rows that stand for the training rows, and a few of them that do so more roughly.

    A model of format 1 knows only its typical row.
    """
    rows = typical_row(model) if model.background is None else model.background
    return rows, rows[: block_rows(model.encoding.layout)]


def cell_texts(model: Model, table: Any, names: Iterable[str]) -> Iterator[list[str]]:
    """For each of some columns that the model uses, its cells as they would be shown."""
    opened, used = open_table(table), model.encoding.used
    positions = model.encoding.positions(opened).tolist()
    found = {c.name: (c.kind, position) for c, position in zip(used, positions, strict=True)}
    for kind, position in map(found.__getitem__, names):
        if isinstance(cells := opened.column(position), np.ndarray) and kind == "number":
            yield ["" if value != value else f"{value:.8g}" for value in cells.tolist()]
        else:
            text = as_text(cells)
            yield [text.labels[index] for index in text.index]


def output_names(model: Model) -> list[str]:
    """What each column of `answers` is about: a class, a label or a target."""
    target = model.target
    if target.kind in ("binary", "multiclass"):
        return [label_of(label) for label in target.classes]
    return list(target.names)


def find_output(model: Model, wanted: Any) -> int:
    """The position in `output_names` of a class, or of a target given by name or position."""
    if model.target.kind not in ("binary", "multiclass"):
        return find_column(model.target.names, wanted)
    try:
        return int(model.target.encode(np.array([wanted], dtype=object))[0, 0])
    except NeurotabError:
        known = listed(output_names(model), 8)
        raise NeurotabError(f"There is no class {wanted!r}; the classes are {known}.") from None


def encoded_scores(model: Model, rows: Matrix, threads: int = 1) -> Array:
    return model.encoded_scores(rows, threads).astype(np.float64)


def dense(rows: Matrix) -> Array:
    return rows.toarray() if is_sparse(rows) else rows  # type: ignore[no-any-return]


def with_values(rows: Matrix, places: Array, values: Array) -> Matrix:
    """A copy of encoded rows with (n, len(places)) new `values` in some encoded columns."""
    if not is_sparse(rows):
        changed = rows.copy()
        changed[:, places] = values
        return changed
    from scipy.sparse import csr_matrix

    change = values - rows[:, places].toarray()
    starts = np.arange(len(change) + 1) * len(places)
    return rows + csr_matrix((change.ravel(), np.tile(places, len(change)), starts), rows.shape)


def sample_positions(count: int, most: int | None, seed: int = 0) -> Array:
    """At most `most` row numbers, in order. None takes them all."""
    if not count:
        raise NeurotabError("The table has no rows.")
    if most is None or count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False))


def encoded_sample(model: Model, X: Any, most: int | None, seed: int = 0) -> tuple[Matrix, Array]:
    """Some of a table's rows, encoded, and their positions."""
    table = as_table(X)
    positions = sample_positions(row_count(table), most, seed)
    return model.encode(take_rows(table, positions)), positions


def truth_of(model: Model, X: Any, y: Any) -> Array:
    """The encoded target, checked against the table's length."""
    truth = model.target.encode(y)
    if len(truth) != row_count(X):
        raise NeurotabError(f"X has {row_count(X):,} rows but y has {len(truth):,}.")
    return truth
