"""An encoding as ONNX operators: an input for each column, and the rows that the graph reads."""

from collections.abc import Collection

import numpy as np

from neurotab.errors import NeurotabError
from neurotab.formats.onnx.tracer import Tensor, placeholder
from neurotab.formats.onnx.writing import ML_DOMAIN
from neurotab.network.primitives import Value
from neurotab.tables import Column, Encoding, Layout
from neurotab.tables.encoding.layout import CLIP
from neurotab.tables.encoding.parts import compute_part
from neurotab.tables.frames.zones import EARLIEST, LATEST, clock_changes
from neurotab.tables.labels import GAP, TEXT_GAPS, LabelIndex
from neurotab.tables.parsing.dates import DAY
from neurotab.tables.parsing.numbers import marked_numbers

MATRIX = "X"  # the name of an input that holds all the columns


def trace_encoding(encoding: Encoding, reserved: Collection[str]) -> tuple[list[Tensor], Value]:
    """The inputs, none with a `reserved` name, and the encoded rows in float64."""
    layout = encoding.layout
    if not encoding.used:
        raise NeurotabError("The model uses no column, so an ONNX file of it would have no input.")
    if encoding.sparse:
        matrix = placeholder(MATRIX, np.float64, len(encoding.columns))
        used = [place for place, column in enumerate(encoding.columns) if not column.left_out]
        return [matrix], _scaled(matrix[:, used], layout)

    columns, inputs = {column.name: column for column in encoding.used}, {}
    taken = {*reserved, *columns}
    for column in encoding.used:
        name = column.name
        while column.name in reserved and name in taken:
            name += "_input"
        inputs[column.name] = placeholder(name, object if column.kind == "category" else np.float64)
    values = {name: _as_read(columns[name], tensor) for name, tensor in inputs.items()}
    parts = [
        _part(columns[source], part, values[source])[:, None]
        for source, part in zip(layout.sources, layout.parts, strict=True)
        if part != "word"
    ]
    parts += [_words(column, values[column.name]) for column in encoding.used if column.words]
    numbers, others = parts[: layout.numbers], parts[layout.numbers :]
    scaled = [_scaled(np.concatenate(numbers, axis=1), layout)] if numbers else []
    return list(inputs.values()), np.concatenate(scaled + others, axis=1)


def _as_read(column: Column, values: Value) -> Value:
    """With the user's markers as gaps, and a date in UTC on the clocks of the column's zone."""
    if column.kind == "number":
        for marker in marked_numbers(column.markers):
            values = np.where(values == marker, np.nan, values)
    if column.kind != "date" or column.spelling.zone in ("", "UTC"):
        return values
    times, offsets = clock_changes(column.spelling.zone, EARLIEST, LATEST)
    if not len(times):
        return values + offsets[0]
    # A binary search, for the number of changes that have passed.
    steps = [1 << power for power in reversed(range(len(times).bit_length()))]
    table = np.r_[-np.inf, times, np.full(2 * steps[0], np.inf)]
    held = np.where(np.isnan(values), 0, values).clip(-1e18, 1e18)
    passed: Value = held * 0
    for step in steps:
        passed = np.where(held >= (passed + step).pick_from(table), passed + step, passed)
    return values + passed.pick_from(offsets)


def _scaled(numbers: Value, layout: Layout) -> Value:
    held = np.clip((numbers - layout.centre) / layout.spread, -CLIP, CLIP)
    if layout.exposure is None:
        return np.where(np.isnan(numbers), 0, held)
    # ONNX cannot refuse a row, so an exposure that is no amount gives NaN.
    exposure = np.arange(layout.numbers) == layout.exposure
    held = np.where(numbers == np.where(exposure, np.inf, np.nan), np.nan, held)
    return np.where(numbers >= np.where(exposure, 0, -np.inf), held, np.where(exposure, np.nan, 0))


def _part(column: Column, part: str, values: Value) -> Value:
    """One encoded column before scaling, (rows,). A number is NaN for a gap."""
    if part == "code":
        return _codes(column, values)
    if column.kind == "boolean":
        known = (values == 0) | (values == 1)
        return np.where(known, 0, 1) if part == "gap" else np.where(known, values, column.usual)
    if part == "gap":
        return np.where(np.isnan(values), 1, 0)
    if part == "value":
        return values
    if part == "day_of_month":
        return _day_of_month(values // DAY)
    computed = compute_part(column.parts[column.parts.index(part)], values, column.low, column.high)
    return np.where(np.isnan(values), np.nan, computed)  # Min and Max may drop a NaN


def _day_of_month(days: Value) -> Value:
    """ONNX has no calendar. This counts from 1 March 2000, so that leap days end their years."""
    day = (days - 11_017) % 146_097  # of a cycle of 400 years
    year = (day - day // 1_460 + day // 36_524 - day // 146_096) // 365
    day = day - (365 * year + year // 4 - year // 100)
    month = (5 * day + 2) // 153  # from March, every five months have 153 days
    return day - (153 * month + 2) // 5 + 1


def _words(column: Column, texts: Tensor) -> Value:
    """(rows, slots): the codes of each text's first words. The split pads its rows with ""."""
    words = Tensor("StringSplit", [texts], object)
    table = {"keys_strings": column.words, "values_int64s": range(1, len(column.words) + 1)}
    codes = Tensor("LabelEncoder", [words], np.int64, domain=ML_DOMAIN, default_int64=0, **table)
    padded = codes.apply("Pad", np.array([0, 0, 0, column.slots]))
    return padded.apply("Slice", *np.array([[0], [column.slots], [1]])).astype(np.float64)


def _codes(column: Column, labels: Tensor) -> Value:
    """ONNX matches text exactly, so each level is listed under its likely spellings."""
    index = LabelIndex(column.levels, case_matters=column.case_matters)
    cases = [case(level) for level in column.levels for case in (str.lower, str.upper, str.title)]
    spellings = [*column.levels, *column.aliases, *sorted(TEXT_GAPS), *cases]
    codes = {text: code for text in spellings if (code := index.find(text) + 1)}
    codes |= dict.fromkeys(column.markers, index.find(GAP) + 1)
    settings = {"keys_strings": list(codes), "values_int64s": list(codes.values())}
    found = Tensor(
        "LabelEncoder", [labels], np.int64, domain=ML_DOMAIN, default_int64=0, **settings
    )
    return found.astype(np.float64)
