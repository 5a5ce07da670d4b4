"""`neurotab evaluate`."""

import json
from typing import Annotated

from typer import Option

from neurotab.cli.console import gathered_notes, say
from neurotab.cli.options import Memory, ModelPath, Reader, TablePath, Threads, Weight, reads_tables
from neurotab.cli.scaling import memory_to_predict


@reads_tables
def evaluate(
    model_path: ModelPath,
    table: TablePath,
    reader: Reader,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    weight: Weight = None,
    threads: Threads = None,
    memory: Memory = None,
) -> None:
    """Score a model on a table that has the target."""
    from neurotab.cli.labelled import TargetRows, apart, column_named, target_names
    from neurotab.cli.results import show_scores
    from neurotab.data.weights import checked_weights
    from neurotab.engine.threads import thread_count
    from neurotab.errors import NeurotabError
    from neurotab.formats.model_file import load_model
    from neurotab.messages import counted
    from neurotab.model.running_metrics import Comparison

    model = load_model(model_path)
    names, cores = model.target.names, thread_count(threads or -1)
    rows = TargetRows(names)
    tally = Comparison(model.outputs, names, model.summary.get("constant_scores"))
    with (
        gathered_notes() as notes,
        reader.stream(table, memory_to_predict(memory), model) as stream,
    ):
        for file in stream:
            notes.add(file.notes)
            frame, y = apart(rows.keep(file.frame), target_names(file.frame, names))
            if frame.height:
                notes.add(model.encoding.notes(frame))
                given = None if weight is None else frame[column_named(frame, weight)]
                truth, weights = model.target.encode(y), checked_weights(given, frame.height)
                tally.add(model.scores(frame, cores), truth, weights)
        notes.add(rows.finish())
    if not tally.model.chunks:
        raise NeurotabError("The row weights are all zero, so there is nothing to score.")
    score, baseline = tally.results()
    if as_json:
        say(json.dumps({"rows": rows.kept, **score, "baseline": baseline}))
    else:
        say(f"Scored {counted(rows.kept, 'row')}.", "")
        show_scores(model, "model", score, baseline)
