"""`neurotab predict`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from neurotab.cli.console import gathered_notes
from neurotab.cli.options import (
    Memory,
    ModelPath,
    Reader,
    TablePath,
    Threads,
    column_option,
    reads_tables,
)
from neurotab.cli.scaling import memory_to_predict

if TYPE_CHECKING:
    import polars as pl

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
    memory: Memory = None,
) -> None:
    """Write a row of predictions for each row of a table."""
    from neurotab.cli.answers import answers, copied_as_written
    from neurotab.engine.threads import thread_count
    from neurotab.formats.model_file import load_model
    from neurotab.tables import Chunk, check_output, write_table

    check_output(output, [model_path, table])
    model = load_model(model_path)
    text = copied_as_written(model, keep or ())
    with (
        gathered_notes() as notes,
        reader.stream(table, memory_to_predict(memory), model, text) as stream,
    ):

        def answered(file: Chunk) -> "pl.DataFrame":
            notes.add(file.notes)
            notes.add(model.encoding.notes(file.frame))
            count = thread_count(threads or (1 if file.frame.height <= FEW_ROWS else -1))
            return answers(model, file.frame, keep or (), interval, count, explain)

        write_table(map(answered, stream), output)
