"""Weka's ARFF, dense or sparse. Its header names the columns and declares their types."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurotab.errors import NeurotabError
from neurotab.tables.limits import check_extent, check_width
from neurotab.tables.names import unique_names

_START = re.compile(r"(?i)(?:\s++|%.*+)*+@relation\s")
_DATA = re.compile(r"(?im)^[ \t]*@data\b")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?im)^[ \t]*@attribute[ \t]+({_QUOTED}|[^\s{{]+)\s*(\{{[^}}]*\}}|\S*)")
_NUMERIC = ("numeric", "real", "integer")


def is_arff(text: str) -> bool:
    return bool(_START.match(text))


def read_arff(text: str) -> pl.DataFrame:
    data = _DATA.search(text)
    attributes = _ATTRIBUTE.findall(text, 0, data.start()) if data else []
    if data is None or not attributes:
        raise NeurotabError("It starts as ARFF, but has no @attribute lines followed by @data.")
    check_width(len(attributes))
    names = unique_names(_unquoted(pl.Series([name for name, _ in attributes])))
    kinds = [kind if kind.startswith("{") else kind.lower() for _, kind in attributes]
    if "relational" in kinds:
        raise NeurotabError("It has a relational attribute, which is a table inside each row.")
    lines = pl.Series(text[data.end() :].split("\n"))
    if "%" in text[data.end() :]:
        lines = lines.str.replace(rf"""^((?:{_QUOTED}|[^%'"])*?)(?:^|\s)%.*""", "$1")
    lines = lines.str.strip_chars()
    numbers = (lines != "").arg_true().to_numpy() + text.count("\n", 0, data.end()) + 1
    lines = lines.filter(lines != "")
    if lines.is_empty():
        raise NeurotabError("The file has no rows of data.")
    split = _split_sparse if lines[0].startswith("{") else _split_dense
    columns = zip(names, kinds, split(lines, kinds, numbers), strict=True)
    return pl.DataFrame([_typed(cells, kind).alias(name) for name, kind, cells in columns])


def _refuse_lines(wrong: pl.Series, numbers: NDArray[np.integer], what: str) -> None:
    if wrong.any():
        raise NeurotabError(f"Line {numbers[wrong.arg_max() or 0]:,} does not have {what}.")


def _split_dense(
    lines: pl.Series, kinds: list[str], numbers: NDArray[np.integer]
) -> list[pl.Series]:
    has_commas = len(kinds) == 1 or "," in re.sub(_QUOTED, "", lines[0])
    rows = lines.str.extract_all(rf"{_QUOTED}|[^,\s][^,{'' if has_commas else chr(9) + ' '}]*")
    _refuse_lines(rows.list.len() != len(kinds), numbers, f"the {len(kinds)} declared values")
    cells = rows.explode().str.strip_chars()
    return [cells.gather_every(len(kinds), i) for i in range(len(kinds))]


def _split_sparse(
    lines: pl.Series, kinds: list[str], numbers: NDArray[np.integer]
) -> list[pl.Series]:
    """A value that is left out is 0, or the first of the declared categories."""
    pair = rf"[0-9]{{1,9}}\s+(?:{_QUOTED}|[^,{{}}\s]+)"
    is_sparse = lines.str.contains(rf"^\{{\s*(?:{pair}\s*,\s*)*(?:{pair})?\s*\}}$")
    _refuse_lines(~is_sparse, numbers, "the form {index value, index value}")
    found = lines.str.extract_all(pair)
    rows = np.repeat(np.arange(len(lines)), found.list.len().to_numpy())
    pairs = found.explode().drop_nulls()
    check_extent(len(lines), len(kinds), len(pairs), "in Python, fit on a sparse matrix")
    indices = pairs.str.extract("^([0-9]+)").cast(pl.Int64)
    _refuse_lines(indices >= len(kinds), numbers[rows], f"indices below {len(kinds)}")
    firsts = (re.match(rf"\{{\s*({_QUOTED}|[^,}}]*)", kind) for kind in kinds)
    values = pl.Series([first[1].strip() if first else "0" for first in firsts])
    values.append(pairs.str.replace(r"^[0-9]+\s+", ""))
    places = np.repeat(np.arange(len(kinds), dtype=np.uint32)[:, None], len(lines), axis=1)
    places[indices.to_numpy(), rows] = np.arange(len(kinds), len(values))
    return [values.gather(place) for place in places]


def _unquoted(cells: pl.Series) -> pl.Series:
    if not (is_quoted := cells.str.contains(f"^(?:{_QUOTED})$")).any():
        return cells
    inner = cells.str.head(-1).str.slice(1)
    inner = inner.str.replace_many(["\\\\", r"\n", r"\r", r"\t"], ["\\\\", " ", " ", " "])
    return inner.str.replace_all(r"\\(.)", "$1").zip_with(is_quoted, cells)


def _typed(cells: pl.Series, kind: str) -> pl.Series:
    """Text and dates, and numbers with a word among them, are left to be typed as in any file."""
    cells = cells.set(cells == "?", None)
    if kind in _NUMERIC:
        for dtype in (pl.Int64, pl.Float64):
            if (numbers := cells.cast(dtype, strict=False)).null_count() == cells.null_count():
                return numbers
    cells = _unquoted(cells)
    return cells.cast(pl.Categorical) if kind.startswith("{") else cells
