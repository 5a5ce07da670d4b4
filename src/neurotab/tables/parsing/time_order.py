"""Putting rows in order of time."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from neurotab.errors import NeurotabError
from neurotab.messages import counted, listed, quoted
from neurotab.tables.frames.cells import Floats, Moments, Text
from neurotab.tables.frames.table import open_table
from neurotab.tables.names import find_column
from neurotab.tables.parsing.ambiguity import Batch
from neurotab.tables.parsing.inference import infer_type, read_as
from neurotab.tables.parsing.spelling import Spelling


def time_order(X: Any, column: str | int) -> tuple[Floats, bool]:
    """A column as numbers that sort in the same order, and whether they are dates' seconds."""
    table = open_table(X)
    names = table.names()
    position = find_column(names, column)
    name, cells = names[position], table.column(position)
    dated = isinstance(cells, Moments) and cells.kind == "date"
    if isinstance(cells, Text):
        parsed = infer_type(cells, name, Spelling())
        if parsed is None and all(label.strip().isdigit() for label in cells.labels if label):
            parsed = read_as(cells, "number", name, Spelling(), Batch())  # such as weeks 01, 02...
        if parsed and parsed.kind == "date":
            parsed = read_as(cells, "date", name, replace(parsed.spelling, zone="UTC"), Batch())
        if parsed is None:
            raise NeurotabError(
                f"Column {quoted(name)} cannot order the rows in time: it holds text "
                f"({listed(cells.labels, 2)}), not dates or numbers."
            )
        cells, dated = parsed.values, parsed.kind == "date"
    values = np.asarray(
        cells.in_zone("UTC") if isinstance(cells, Moments) else cells, dtype=np.float64
    )
    gaps = np.flatnonzero(np.isnan(values)).tolist()
    if gaps:
        raise NeurotabError(
            f"The time column {quoted(name)} has {counted(len(gaps), 'gap')} (row "
            f"{listed(gaps, quote=False)}, counting from 0): fill them or remove those rows."
        )
    return values, dated
