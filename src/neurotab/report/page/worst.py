"""The page's table of the rows that the model gets most wrong."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurotab.model.model import Model
from neurotab.network.nodes import Array
from neurotab.report.columns import cell_texts
from neurotab.tables import take_rows
from neurotab.tables.labels import label_of

WORST_ROWS = 10


def worst_rows(
    model: Model, table: Any, scores: Array, truth: Array, columns: Sequence[str], numbers: Array
) -> tuple[list[str], list[list[Any]]]:
    """Headings and rows, with the values in `columns`. `numbers` names each row of the table.

    With several targets, a row is judged by its worst.
    """
    target, outputs = model.target, model.outputs
    losses = _losses(model, scores, truth)
    rows = np.argsort(-losses.max(axis=1), kind="stable")[:WORST_ROWS]
    which = losses[rows].argmax(axis=1)
    true, guess = truth[rows, which], outputs.decisions(scores[rows])[np.arange(len(rows)), which]
    shown: list[tuple[str, Any]] = [("row", numbers[rows].tolist())]
    if len(target.names) > 1:
        shown.append(("target", [target.names[k] for k in which]))
    if target.kind == "regression":
        shown += [("true", true.tolist()), ("predicted", guess.tolist())]
    else:
        for heading, indices in (("true", true), ("predicted", guess)):
            labels = np.atleast_2d(target.classes)[which, indices.astype(np.intp)]
            shown.append((heading, [label_of(label) for label in labels]))
        shown.append(("probability of the truth", np.exp(-losses[rows, which]).tolist()))
    shown += zip(columns, cell_texts(model, take_rows(table, rows), columns), strict=True)
    headings, values = zip(*shown, strict=True)
    return list(headings), [list(row) for row in zip(*values, strict=True)]


def _losses(model: Model, scores: Array, truth: Array) -> Array:
    """(n, targets): errors over the target's spread, or −log of the truth's probability."""
    if model.target.kind == "regression":
        return np.abs(model.outputs.values(scores) - truth) / model.outputs.unit  # type: ignore[no-any-return]
    each = scores.reshape(truth.size, -1)  # a label is scored as a row of its own
    return model.objective.row_losses(each, truth.reshape(-1, 1)).reshape(truth.shape)
