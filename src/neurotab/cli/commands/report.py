"""`neurotab report`."""

from typing import Annotated

from typer import Option

from neurotab.cli.console import note
from neurotab.cli.options import ModelPath, Reader, TablePath, Threads, reads_tables


@reads_tables
def report(
    model_path: ModelPath,
    table: TablePath,
    reader: Reader,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="The HTML file to write.")
    ] = "report.html",
    threads: Threads = None,
) -> None:
    """Write an HTML page on how a model does on a table that has the target."""
    from neurotab.data.source import labelled_table
    from neurotab.engine.threads import thread_count
    from neurotab.files import check_writable
    from neurotab.formats.model_file import load_model
    from neurotab.report.page.page import write_report

    check_writable(output, [model_path, table])
    model = load_model(model_path)
    frame, y, positions = labelled_table(model, reader.file(table), None, note)
    write_report(model, frame, y, output, thread_count(threads or -1), positions)
    note([f"Wrote {output}."])
