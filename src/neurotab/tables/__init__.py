"""Files and frames to typed columns to encoded rows. Knows nothing of networks."""

from neurotab.tables.encoding.column import Column
from neurotab.tables.encoding.encoding import Encoding
from neurotab.tables.encoding.layout import Layout
from neurotab.tables.frames.table import as_table, column_names, row_count, take_columns, take_rows
from neurotab.tables.io.reading import read_file, read_table
from neurotab.tables.io.table_file import Chunk, TableFile
from neurotab.tables.io.writing import check_output, write_table
from neurotab.tables.names import find_column
from neurotab.tables.parsing.ambiguity import Batch
from neurotab.tables.parsing.spelling import Reading
from neurotab.tables.parsing.time_order import time_order
from neurotab.tables.target.checks import (
    heavy_tail_notes,
    infer_task,
    leak_warnings,
    shuffled_dates_note,
    target_gaps,
    target_marker_problems,
)
from neurotab.tables.target.target import Target

__all__ = [
    "Batch",
    "Chunk",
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
    "heavy_tail_notes",
    "infer_task",
    "leak_warnings",
    "read_file",
    "read_table",
    "row_count",
    "shuffled_dates_note",
    "take_columns",
    "take_rows",
    "target_gaps",
    "target_marker_problems",
    "time_order",
    "write_table",
]
