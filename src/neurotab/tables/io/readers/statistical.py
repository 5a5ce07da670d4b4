"""Stata, SPSS and SAS files, which pyreadstat reads."""

import io
import re
from typing import Any

import polars as pl

from neurotab.errors import NeurotabError
from neurotab.messages import quoted
from neurotab.tables.labels import label_of

# How each format starts: its maker's name, and the function that reads it.
_FORMATS = {
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00": ("Stata", "read_dta"),
    rb"\$FL[23]@\(#\)": ("SPSS", "read_sav"),
    rb"(?s).{0,200}ASCII SPSS PORT FILE": ("SPSS", "read_por"),
    rb"\0{12}\xc2\xea\x81\x60": ("SAS", "read_sas7bdat"),
    rb"HEADER RECORD\*{7}LIB": ("SAS", "read_xport"),
}


def _format_of(head: bytes) -> tuple[str, str] | None:
    return next((found for start, found in _FORMATS.items() if re.match(start, head)), None)


def is_statistical(head: bytes) -> bool:
    return _format_of(head) is not None


def read_statistical(data: bytes, encoding: str | None) -> pl.DataFrame:
    maker, function = _format_of(data) or ("", "")
    try:
        import pyreadstat
    except ImportError:
        raise NeurotabError(
            f"Reading {maker} files needs pyreadstat: pip install 'neurotab[stats]'."
        ) from None
    options = {"encoding": encoding} if encoding and function != "read_por" else {}
    try:
        frame, about = getattr(pyreadstat, function)(
            io.BytesIO(data), output_format="polars", **options
        )
    except Exception as error:  # a damaged file raises errors of many types
        raise NeurotabError(f"The {maker} file cannot be read: {quoted(error, 120)}.") from None
    labels = about.variable_value_labels
    return pl.DataFrame([_labelled(series, labels.get(series.name)) for series in frame])


def _labelled(codes: pl.Series, labels: dict[Any, str] | None) -> pl.Series:
    """Each code as its label, if it has one. Among numbers, such a label is then a stray word."""
    if not labels or codes.dtype.is_temporal():
        return codes
    distinct = codes.drop_nulls().unique()
    words = pl.Series([labels.get(code) or label_of(code) for code in distinct], dtype=pl.String)
    column = codes.alias("codes").replace_strict(distinct, words, default=None).alias(codes.name)
    is_whole = all(code in labels for code in distinct)
    return column.cast(pl.Categorical if is_whole else pl.String)
