"""What the user knows of a column's effect: its direction, or that it is an exposure."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from msgspec.structs import replace

from neurotab.data.dataset import Dataset, Options
from neurotab.errors import NeurotabError
from neurotab.messages import quoted
from neurotab.model.outputs import Outputs
from neurotab.tables import Batch, Column, Encoding, find_column
from neurotab.tables.encoding.profile import IGNORED
from neurotab.tables.frames.table import open_table

RISING_PARTS = ("value", "trend")  # a date's cycles would take it up and down again


def with_constraints(
    encoding: Encoding, data: Dataset, options: Options, rule: Outputs
) -> Encoding:
    """`rule` gives the kind of target and the positive class."""
    if options.exposure is not None:
        if rule.kind != "regression":
            raise NeurotabError(
                "exposure multiplies a predicted number, and this target is classes."
            )
        column = _column(encoding, options.exposure, "exposure")
        encoding = encoding.with_column(_as_exposure(column, encoding, data.sample()[0]))
        if len(encoding.used) == 1:
            raise NeurotabError("The table has no usable column besides the exposure.")
    for name, direction in _directions(options.monotone, rule.kind).items():
        column = _column(encoding, name, "monotone")
        if column.kind not in ("number", "boolean", "date") or column.exposure:
            kind = {"time": "holds times of day"}.get(column.kind, "holds categories or text")
            raise NeurotabError(
                f"monotone needs numbers, booleans or dates, and {quoted(column.name)} "
                f"{'is the exposure' if column.exposure else kind}."
            )
        if column.direction:
            raise NeurotabError(f"monotone names {quoted(column.name)} twice.")
        if not column.left_out:  # and so has no effect at all
            own = direction if rule.positive else -direction  # a score is the second class's logit
            encoding = encoding.with_column(replace(column.with_parts(RISING_PARTS), direction=own))
    return encoding


def _directions(monotone: Any, kind: str) -> dict[Any, int]:
    """Those that are not 0."""
    if not isinstance(monotone, Mapping | None):
        raise NeurotabError(f'monotone must be a dict such as {{"age": 1}}, not {monotone!r}.')
    for name, value in (monotone or {}).items():
        if not isinstance(value, Real) or isinstance(value, bool) or value not in (-1, 0, 1):
            raise NeurotabError(f"monotone must give {name!r} as 1, -1 or 0, not {value!r}.")
    found = {name: int(value) for name, value in (monotone or {}).items() if value}
    if found and kind == "multiclass":
        raise NeurotabError("monotone needs a regression or two classes: more have no direction.")
    return found


def _column(encoding: Encoding, wanted: Any, option: str) -> Column:
    if encoding.sparse:
        raise NeurotabError(f"{option} cannot be used with a sparse matrix: use X.toarray().")
    if not isinstance(wanted, str | int | np.integer):
        raise NeurotabError(
            f"{option} must name a column of the table, not a {type(wanted).__name__}."
        )
    column = encoding.columns[find_column([c.name for c in encoding.columns], wanted)]  # type: ignore[arg-type]
    if column.left_out == IGNORED:
        raise NeurotabError(f"{option} names {quoted(column.name)}, which is not an input.")
    return column


def _as_exposure(column: Column, encoding: Encoding, table: Any) -> Column:
    """Encoded as a multiple of its mean, even if it is constant or looks like a row number."""
    if column.kind != "number":
        raise NeurotabError(f"The exposure {quoted(column.name)} must hold numbers.")
    cells = open_table(table).column(encoding.columns.index(column))
    column.require_exposures(values := column.values(cells, Batch()))
    if not values.any():
        raise NeurotabError(f"The exposure {quoted(column.name)} is 0 in every row.")
    scale = {"parts": ("value",), "centre": (0.0,), "spread": (float(values.mean(dtype=float)),)}
    ends = {"low": float(values.min()), "high": float(values.max())} if column.left_out else {}
    return replace(column, left_out=None, exposure=True, **scale, **ends)
