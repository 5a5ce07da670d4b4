"""`neurotab evaluate`."""

import json
from typing import Annotated

from typer import Option

from neurotab.cli.console import note, say
from neurotab.cli.options import ModelPath, Reader, TablePath, Threads, Weight, reads_tables


@reads_tables
def evaluate(
    model_path: ModelPath,
    table: TablePath,
    reader: Reader,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    weight: Weight = None,
    threads: Threads = None,
) -> None:
    """Score a model on a table that has the target."""
    from neurotab.cli.labelled import column_named, split_target
    from neurotab.cli.results import show_scores
    from neurotab.engine.threads import thread_count
    from neurotab.formats.model_file import load_model
    from neurotab.learners.scoring import score_table
    from neurotab.tables.messages import counted

    model = load_model(model_path)
    frame, y = split_target(reader.read(table, like=model).frame, model.target.names)
    note(*model.encoding.notes(frame))
    weights = None if weight is None else frame[column_named(frame, weight)]
    score, baseline = score_table(model, frame, y, weights, thread_count(threads or -1))
    if as_json:
        say(json.dumps({"rows": frame.height, **score, "baseline": baseline}))
    else:
        say(f"Scored {counted(frame.height, 'row')}.", "")
        show_scores(model, "model", score, baseline)
