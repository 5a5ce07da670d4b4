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
    import numpy as np
    import polars as pl

    from neurotab.cli.labelled import column_named, split_target
    from neurotab.engine.threads import thread_count
    from neurotab.files import check_writable
    from neurotab.formats.model_file import load_model
    from neurotab.report.page.page import write_report
    from neurotab.tables import target_gaps

    check_writable(output, [model_path, table])
    model = load_model(model_path)
    whole, targets = reader.read(table, like=model).frame, model.target.names
    frame, y = split_target(whole, targets)
    # The page numbers the rows as the file does, with those that have no target counted.
    gaps = target_gaps(pl.DataFrame([whole[column_named(whole, name)] for name in targets]))
    write_report(model, frame, y, output, thread_count(threads or -1), np.flatnonzero(~gaps))
    note(f"Wrote {output}.")
