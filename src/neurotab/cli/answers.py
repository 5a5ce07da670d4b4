"""The table that `predict` writes. Each row depends on its own input row alone."""

from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl

from neurotab.cli.labelled import column_named
from neurotab.errors import NeurotabError
from neurotab.messages import quoted
from neurotab.model.model import Model
from neurotab.network.nodes import Array
from neurotab.tables.labels import label_of, tidy


def copied_as_written(model: Model, keep: Sequence[str]) -> list[str]:
    """The kept columns, but for those that the model must read as numbers or dates."""
    parsed = {column.name.casefold() for column in model.encoding.used if column.kind != "category"}
    return [name for name in keep if not {tidy(name).casefold(), f"column_{name}"} & parsed]


def answers(
    model: Model,
    frame: pl.DataFrame,
    keep: Sequence[str],
    coverage: float | None,
    threads: int,
    explain: bool = False,
) -> pl.DataFrame:
    columns = [frame[name] for name in dict.fromkeys(column_named(frame, name) for name in keep)]
    bounds = None if coverage is None else model.predict_interval(frame, coverage, threads)
    columns += _answer_columns(model, model.scores(frame, threads), bounds)
    if explain:
        from neurotab.report.contributions import top_contributions

        columns += top_contributions(model, frame, threads=threads).get_columns()
    name, uses = Counter(column.name for column in columns).most_common(1)[0]
    if uses > 1:
        raise NeurotabError(f"The output would have two columns called {quoted(name)}: rename one.")
    return pl.DataFrame(columns)


def _answer_columns(model: Model, scores: Array, bounds: Array | None) -> Iterator[pl.Series]:
    target, rows = model.target, len(scores)
    endings = [""] if len(target.names) == 1 else [f"_{name}" for name in target.names]
    decisions = target.decode(model.outputs.decisions(scores)).reshape(rows, -1)
    for k, ending in enumerate(endings):
        values = decisions[:, k]
        yield pl.Series(
            f"prediction{ending}", values.tolist() if values.dtype == object else values
        )
        if bounds is not None:
            lower, upper = bounds.reshape(rows, -1, 2)[:, k].T
            yield pl.Series(f"lower{ending}", lower)
            yield pl.Series(f"upper{ending}", upper)
    if target.kind != "regression":
        names = target.names if target.kind == "multilabel" else map(label_of, target.classes)
        shares = model.outputs.probabilities(scores).astype(model.dtype)  # no digits of noise
        for name, column in zip(names, shares.T, strict=True):
            yield pl.Series(f"p_{name}", column)
