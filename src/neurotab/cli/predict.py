"""`neurotab predict`."""

from typing import Annotated

from typer import Option

from neurotab.cli.console import note
from neurotab.cli.options import ModelPath, Reader, TablePath, Threads, column_option, reads_tables

FEW_ROWS = 2_000  # predicted in less time than it takes to find out how many cores there are


@reads_tables
def predict(
    model_path: ModelPath,
    table: TablePath,
    reader: Reader,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="CSV, TSV or Parquet, by its extension."),
    ] = None,
    keep: Annotated[list[str] | None, column_option("Copy it to the output. Repeatable.")] = None,
    interval: Annotated[
        float | None,
        Option(
            metavar="SHARE", help="Add bounds that hold this share of true values, such as 0.9."
        ),
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Add the three columns that move each prediction most.")
    ] = False,
    threads: Threads = None,
) -> None:
    """Write a row of predictions for each row of a table."""
    from neurotab.cli.answers import answers, copied_as_written
    from neurotab.engine.threads import thread_count
    from neurotab.formats.model_file import load_model
    from neurotab.tables import check_output, write_table

    check_output(output, [model_path, table])
    model = load_model(model_path)
    frame = reader.read(table, like=model, text=copied_as_written(model, keep or ())).frame
    note(*model.encoding.notes(frame))
    threads = thread_count(threads or (1 if frame.height <= FEW_ROWS else -1))
    write_table(answers(model, frame, keep or (), interval, threads, explain), output)
