"""Files and frames to typed columns to encoded rows. Knows nothing of networks."""

from neurotab.tables.column import Column
from neurotab.tables.encoding import Encoding
from neurotab.tables.file.reading import read_file, read_table
from neurotab.tables.file.request import TableFile
from neurotab.tables.file.writing import check_output, write_table
from neurotab.tables.frames import as_table, column_names, row_count, take_rows
from neurotab.tables.layout import Layout
from neurotab.tables.messages import terminal_safe
from neurotab.tables.names import find_column
from neurotab.tables.ordering import time_order
from neurotab.tables.spelling import Reading
from neurotab.tables.target import Target
from neurotab.tables.target_checks import (
    infer_task,
    leak_warnings,
    shuffled_dates_note,
    target_gaps,
    target_marker_problems,
)

__all__ = [
    "Column",
    "Encoding",
    "Layout",
    "Reading",
    "TableFile",
    "Target",
    "as_table",
    "check_output",
    "column_names",
    "find_column",
    "infer_task",
    "leak_warnings",
    "read_file",
    "read_table",
    "row_count",
    "shuffled_dates_note",
    "take_rows",
    "target_gaps",
    "target_marker_problems",
    "terminal_safe",
    "time_order",
    "write_table",
]
