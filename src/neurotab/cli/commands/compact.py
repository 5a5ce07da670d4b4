"""`neurotab compact`."""

from typing import Annotated

from typer import Option

from neurotab.cli.console import note, say, show_table
from neurotab.cli.options import ModelPath, Reader, TablePath, Threads, reads_tables


@reads_tables
def compact(
    model_path: ModelPath,
    table: TablePath,
    reader: Reader,
    output: Annotated[str, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    hidden: Annotated[
        str | None, Option(metavar="SIZES", help="Its layers; by default 64,64,64.")
    ] = None,
    threads: Threads = None,
) -> None:
    """Train one small network to imitate a model, on rows like the table's."""
    from neurotab.files import check_writable

    check_writable(output, [model_path, table])

    from neurotab.cli.settings import parsed
    from neurotab.data.source import whole_table
    from neurotab.engine.threads import thread_count
    from neurotab.fitting.compact import HIDDEN, compact_model
    from neurotab.formats.model_file import load_model, save_model

    model, layers = load_model(model_path), HIDDEN if hidden is None else parsed(hidden)
    rows = whole_table(model, reader.file(table), note)
    small = compact_model(model, rows, layers, thread_count(threads or -1))
    save_model(small, output)
    show_table(["agreement", "on rows kept back"], (small.summary.agreement or {}).items())
    say("", f"Saved {output}, with {small.graph.size:,} weights in place of {model.graph.size:,}.")
