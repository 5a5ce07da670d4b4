"""JSON Lines, or a JSON list of records."""

import io
import re

import numpy as np
import polars as pl

from neurotab.errors import NeurotabError
from neurotab.messages import quoted
from neurotab.tables.limits import MAX_NESTING, check_extent

_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_SAMPLE = 50_000  # characters, in which few keys mean that the records share them
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


def is_json(text: str) -> bool:
    return bool(_START.match(text.removeprefix("\ufeff")))


def read_json(text: str) -> pl.DataFrame:
    if "NaN" in text or "Infinity" in text:  # which Python writes, though they are not JSON
        text = re.sub(f"({_STRING}?)|NaN|-?Infinity", lambda found: found[1] or "null", text)
    data, is_list = text.encode(), bool(re.match(r"\s*\[", text))
    _check_size(data, text, is_list)
    read = pl.read_json if is_list else pl.read_ndjson
    try:
        frame = read(io.BytesIO(data), infer_schema_length=None)
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise NeurotabError(
            "The JSON is damaged, or is not a list or lines of records with one type for each "
            f"key: {quoted(reason, 120)}."
        ) from None
    if frame.height == 1 and all(dtype.is_nested() for dtype in frame.dtypes):
        raise NeurotabError(
            "The JSON is one object of lists or objects: save a record for each row, as pandas "
            "does with orient='records'."
        )
    return frame


def _check_size(data: bytes, text: str, is_list: bool) -> None:
    """Deep nesting overflows the parser's stack, and each distinct key becomes a column."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(data.translate(None, _NOT_STRUCTURE), np.uint8)
    places = np.flatnonzero(marks != ord('"'))
    is_outside = (places - np.arange(len(places))) % 2 == 0  # after an even number of quotes
    steps = _STEPS[marks[places[is_outside]]]
    depths = steps.cumsum(dtype=np.int32)
    if depths.max(initial=0) > MAX_NESTING:
        raise NeurotabError(f"The JSON is nested over {MAX_NESTING} deep, which is the limit.")

    if len(text) > _SAMPLE and _keys(text[-_SAMPLE:].partition("{")[2]).n_unique() > 200:
        keys = _keys(text)
        records = int(((steps == 1) & (depths == 1 + is_list)).sum())
        check_extent(records, keys.n_unique(), len(keys), "give every record the same keys")


def _keys(text: str) -> pl.Series:
    strings: pl.Series = pl.Series([text]).str.extract_all(rf"{_STRING}\s*:?")[0]
    return strings.filter(strings.str.ends_with(":"))
