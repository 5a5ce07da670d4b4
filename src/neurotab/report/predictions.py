"""The table that `predict` writes. Each row depends on its own input row alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import polars as pl

from neurotab.data.labelled import column_named, column_of
from neurotab.data.source import as_file, table_chunks
from neurotab.engine.threads import thread_count
from neurotab.errors import NeurotabError
from neurotab.files import FilePath
from neurotab.messages import quoted
from neurotab.model.model import Model
from neurotab.network.nodes import Array
from neurotab.tables import Batch, check_output, write_table
from neurotab.tables.labels import label_of, tidy
from neurotab.tables.notes import Notify, gathered_notes

FEW_ROWS = 2_000  # predicted in less time than it takes to find out how many cores there are


class Extras(NamedTuple):
    """What is written besides the predictions."""

    keep: Sequence[str] = ()
    coverage: float | None = None
    quantiles: Sequence[float] = ()
    explain: bool = False


def write_predictions(
    model: Model,
    X: Any,
    path: FilePath | None,
    extras: Extras,
    memory: str | None,
    threads: int | None,
    notify: Notify,
) -> None:
    """`X` is a frame or a file. Without `threads`, all are used if the table is long enough."""
    file = as_file(X)
    check_output(path, [file.path] if file else [])
    # A kept column stays as it is written, unless the model must read it as numbers or dates.
    parsed = {column.name.casefold() for column in model.encoding.used if column.kind != "category"}
    text = [name for name in extras.keep if not {tidy(name).casefold(), f"column_{name}"} & parsed]
    with (
        gathered_notes(notify) as notes,
        closing(table_chunks(model, X, memory, notes.add, text)) as chunks,
    ):

        def answered(chunk: Any) -> pl.DataFrame:
            count = threads or thread_count(1 if chunk.shape[0] <= FEW_ROWS else -1)
            table = answers(model, chunk, extras, count, batch := Batch())
            notes.add(batch.notes)
            return table

        write_table(map(answered, chunks), path)


def answers(
    model: Model,
    frame: Any,
    extras: Extras,
    threads: int,
    batch: Batch | None = None,
) -> pl.DataFrame:
    names = dict.fromkeys(column_named(frame, name) for name in extras.keep)
    columns = [pl.Series(name, column_of(frame, name)) for name in names]
    bounds = {}  # by heading, (n,) or (n, targets)
    if extras.coverage is not None:
        ends = model.predict_interval(frame, extras.coverage, threads)
        bounds = {"lower": ends[..., 0], "upper": ends[..., 1]}
    if extras.quantiles:
        ends = model.predict_quantiles(frame, extras.quantiles, threads)
        bounds |= {f"q_{share:.12g}": ends[..., i] for i, share in enumerate(extras.quantiles)}
    columns += _answer_columns(model, model.scores(frame, threads, batch), bounds)
    if extras.explain:
        from neurotab.report.contributions import reasons

        columns += reasons(model, frame, threads=threads).get_columns()
    name, uses = Counter(column.name for column in columns).most_common(1)[0]
    if uses > 1:
        raise NeurotabError(f"The output would have two columns called {quoted(name)}: rename one.")
    return pl.DataFrame(columns)


def _answer_columns(model: Model, scores: Array, bounds: dict[str, Array]) -> Iterator[pl.Series]:
    target, rows = model.target, len(scores)
    endings = [""] if len(target.names) == 1 else [f"_{name}" for name in target.names]
    decisions = target.decode(model.outputs.decisions(scores)).reshape(rows, -1)
    for k, ending in enumerate(endings):
        values = decisions[:, k]
        yield pl.Series(
            f"prediction{ending}", values.tolist() if values.dtype == object else values
        )
        for heading, bound in bounds.items():
            yield pl.Series(f"{heading}{ending}", bound.reshape(rows, len(endings))[:, k])
    if target.kind != "regression":
        names = target.names if target.kind == "multilabel" else map(label_of, target.classes)
        shares = model.outputs.probabilities(scores).astype(model.dtype)  # no digits of noise
        for name, column in zip(names, shares.T, strict=True):
            yield pl.Series(f"p_{name}", column)
