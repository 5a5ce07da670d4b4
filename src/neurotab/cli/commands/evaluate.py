"""`neurotab evaluate`."""

import json
from typing import Annotated

from typer import Option

from neurotab.cli.console import note, say
from neurotab.cli.options import Memory, ModelPath, Reader, TablePath, Threads, Weight, reads_tables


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
    from neurotab.cli.results import show_scores
    from neurotab.engine.threads import thread_count
    from neurotab.formats.model_file import load_model
    from neurotab.messages import counted
    from neurotab.report.evaluation import evaluate

    model, cores = load_model(model_path), thread_count(threads or -1)
    metrics = evaluate(model, reader.file(table), None, weight, memory, cores, note)
    if as_json:
        say(json.dumps(metrics))
    else:
        say(f"Scored {counted(metrics.pop('rows'), 'row')}.", "")
        baseline = metrics.pop("baseline")
        show_scores(model, "model", metrics, baseline)
