"""Scoring a model on a frame or a file that has the target."""

from typing import Any

from neurotab.data.labelled import TargetRows, apart, column_of, several
from neurotab.data.source import as_file, labelled_table, table_chunks
from neurotab.data.weights import checked_weights
from neurotab.errors import NeurotabError
from neurotab.model.metrics import Metrics
from neurotab.model.model import Model
from neurotab.report.columns import truth_of
from neurotab.tables import Batch
from neurotab.tables.notes import Notify, gathered_notes


def evaluate(
    model: Model, X: Any, y: Any, weights: Any, memory: str | None, threads: int, notify: Notify
) -> Metrics:
    """The number of "rows", the metrics, and those of a constant guess as "baseline"."""
    evaluation, count = model.evaluation(), 0
    with gathered_notes(notify) as notes:
        in_file = as_file(X) is not None
        names = (model.target.names if y is None else several(y)) if in_file else ()
        rows = TargetRows(names)
        for chunk in table_chunks(model, X, memory, notes.add):
            chunk = rows.keep(chunk) if in_file else chunk
            if in_file and not len(chunk):
                continue
            table, own = (
                apart(chunk, names) if in_file else labelled_table(model, chunk, y, notify)[:2]
            )
            given = column_of(chunk, weights) if isinstance(weights, str) else weights
            truth = truth_of(model, table, own)
            scores = model.scores(table, threads, batch := Batch())
            notes.add(batch.notes)
            evaluation.add(scores, truth, checked_weights(given, len(truth)))
            count += len(truth)
        notes.add(rows.finish() if in_file else ())
    if not evaluation.chunks:
        raise NeurotabError("The row weights are all zero, so there is nothing to score.")
    score, baseline = evaluation.results()
    return {"rows": count, **score, "baseline": baseline}
