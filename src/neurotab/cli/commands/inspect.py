"""`neurotab inspect`."""

from dataclasses import replace

from neurotab.cli.console import note, say, show_table
from neurotab.cli.options import Categorical, Ignore, Reader, TablePath, Text, reads_tables


@reads_tables
def inspect(
    table: TablePath,
    reader: Reader,
    categorical: Categorical = None,
    text: Text = None,
    ignore: Ignore = None,
) -> None:
    """Show how each column is read, and why any is left out."""
    from neurotab.messages import counted
    from neurotab.tables import Encoding, read_file

    file = read_file(
        replace(reader.file(table), text=[*(categorical or ()), *(text or ()), *(ignore or ())])
    )
    note(file.notes)
    frame = file.frame
    encoding = Encoding.fit(
        frame, categorical=categorical, text=text, ignore=ignore, reading=file.reading
    )
    say(f"{counted(frame.height, 'row')}, {counted(frame.width, 'column')}.", "")
    show_table(
        ["column", "kind", "gaps", "values", "examples"],
        [
            (column.name, column.kind, column.gaps, column.detail, " | ".join(column.examples))
            for column in encoding.describe(frame)
        ],
    )
