"""`neurotab predict`."""

from typing import Annotated

from typer import Option

from neurotab.cli.console import note
from neurotab.cli.options import (
    Memory,
    ModelPath,
    Reader,
    TablePath,
    Threads,
    column_option,
    reads_tables,
)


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
    quantiles: Annotated[
        list[float] | None,
        Option("--quantile", metavar="SHARE", help="Add this quantile, such as 0.9. Repeatable."),
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Add three reasons for each prediction.")
    ] = False,
    threads: Threads = None,
    memory: Memory = None,
) -> None:
    """Write a row of predictions for each row of a table."""
    from neurotab.formats.model_file import load_model
    from neurotab.report.predictions import Extras, write_predictions
    from neurotab.tables import check_output

    check_output(output, [model_path])
    options = Extras(keep or (), interval, quantiles or (), explain), memory, threads
    write_predictions(load_model(model_path), reader.file(table), output, *options, note)
