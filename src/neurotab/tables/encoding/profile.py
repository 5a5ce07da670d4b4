"""Studying one training column: its kind, its scale or its levels, and whether it is of use."""

import re
from collections import Counter

import numpy as np
from msgspec.structs import replace

from neurotab.tables.encoding.column import Column
from neurotab.tables.encoding.parts import CLOCK_PARTS, Part, compute_part, date_parts
from neurotab.tables.encoding.words import is_prose, study_words
from neurotab.tables.frames.cells import Cells, Moments, Numbers, Text, as_text
from neurotab.tables.labels import GAP, TEXT_GAPS, find_slips, tidy_label
from neurotab.tables.parsing.dates import YEAR, compact_dates, last_year_around
from neurotab.tables.parsing.durations import HOURS_FIRST
from neurotab.tables.parsing.inference import infer_type
from neurotab.tables.parsing.spelling import Kind, Spelling

IGNORED = "ignored on request"
ALL_GAPS = "all gaps"
CONSTANT = "always the same"
ROW_NUMBER = "a row number or an id"
SAVED_INDEX = "an index without a name, as pandas and R save it"
COUNTS_ROWS = (ROW_NUMBER, SAVED_INDEX)
UNIQUE_TEXT = "an id, hardly ever the same twice"

_FEW = 20  # rows too few to show that a column is an id; levels few enough to keep them all
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|index|idx)|id[\W_].*)|.*[a-z](Id|ID)")
_AXIS_NAME = re.compile(
    r"(?i)[xtk]\d*|(.*[\W_])?(time|step|second|minute|hour|day|week|month|quarter|year|period"
    r"|age|epoch|cycle|trend|size|dose|depth|distance|rank)s?([\W_].*)?"
)


def profile(name: str, cells: Cells, known: Spelling, *, categorical: bool, named: bool) -> Column:
    """`named` says that the table is a frame: an array's numbers are taken as they come."""
    if categorical or (isinstance(cells, Text) and cells.declared):
        return categories(name, as_text(cells), insist=categorical)
    kind: Kind
    if isinstance(cells, Text):
        parsed = infer_type(cells, name, known)
        if parsed is None:
            return categories(name, cells, insist=False)
        kind, values, known = parsed.kind, parsed.values, parsed.spelling
    elif isinstance(cells, Moments):
        kind, values = "number" if cells.kind == "duration" else cells.kind, cells.seconds
        unit = known.unit or (HOURS_FIRST if kind == "number" else "")
        known = replace(known, unit=unit, zone=known.zone or cells.own_zone())
    else:
        kind, values = "boolean" if named and cells.dtype == bool else "number", cells
    column = _quantities(Column(name, kind, spelling=known), values)
    if not named or column.kind != "number" or column.left_out:
        return column
    if _is_row_number(column, values):
        return Column(name, "number", ROW_NUMBER, distinct=column.distinct)
    if column.distinct >= 5 and 19000101 <= column.low < column.high <= 20991231:
        seconds = compact_dates(values)
        if np.isnan(seconds).sum() == column.gaps:
            return _quantities(Column(name, "date"), seconds)
    return column


def _quantities(column: Column, values: Numbers) -> Column:
    ordered = _ordered(values)
    if not len(ordered):
        return replace(column, left_out=ALL_GAPS, gaps=len(values))
    finite = _finite(ordered)
    low, high = (float(finite[0]), float(finite[-1])) if len(finite) else (0.0, 0.0)
    distinct = 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
    column = replace(column, gaps=len(values) - len(ordered), distinct=distinct, low=low, high=high)
    if distinct == 1 and not column.gaps:
        return replace(column, left_out=CONSTANT)
    if column.kind == "boolean":
        return replace(column, usual=bool(ordered.mean() > 0.5))
    if column.kind == "date" and not column.spelling.last_year:
        last_year = last_year_around(int(1970 + low / YEAR), int(1970 + high / YEAR))
        column = replace(column, spelling=replace(column.spelling, last_year=last_year))
    scales: dict[Part, tuple[float, float]] = {}
    if column.kind == "number":
        if distinct > 1:  # otherwise only the gap flag says anything
            scales["value"] = _centre_and_spread(finite)
    else:
        for part in CLOCK_PARTS if column.kind == "time" else date_parts(high - low):
            computed = _ordered(compute_part(part, values, low, high))
            if computed[0] < computed[-1]:
                scales[part] = _centre_and_spread(computed)
    centre, spread = (tuple(scale[i] for scale in scales.values()) for i in (0, 1))
    return replace(column, parts=tuple(scales), centre=centre, spread=spread)


def _ordered(values: Numbers) -> Numbers:
    """Sorted, without the gaps. One sort gives every statistic, and beats np.quantile alone."""
    ordered = np.sort(values if values.dtype.kind == "f" else values.astype(np.float64))
    return ordered[: np.searchsorted(ordered, ordered.dtype.type(np.nan))]


def _finite(ordered: Numbers) -> Numbers:
    infinity = ordered.dtype.type(np.inf)
    return ordered[ordered.searchsorted(-infinity, "right") : ordered.searchsorted(infinity)]


def _centre_and_spread(ordered: Numbers) -> tuple[float, float]:
    """The median and the interquartile range, or half the range if most values are the same."""
    if not len(ordered):
        return 0.0, 1.0
    lower, centre, upper = (_quantile(ordered, share) for share in (0.25, 0.5, 0.75))
    spread = upper - lower
    if spread <= 1e-14 * abs(centre):  # no more than rounding error
        with np.errstate(over="ignore"):
            offsets = ordered.astype(np.float64) - centre
        offsets = offsets[np.abs(offsets) > spread]
        if len(offsets):
            sizes = np.abs(offsets)
            # A lone 1e30 must not flatten every other value to zero.
            offsets = offsets[sizes / 1e4 <= np.sort(sizes)[(len(sizes) - 1) // 2]]
            spread = max(float(offsets[-1]), 0.0) / 2 - min(float(offsets[0]), 0.0) / 2
    return centre, min(spread, 1e308) if spread > 0 else 1.0


def _quantile(ordered: Numbers, share: float) -> float:
    position, weight = divmod(share * (len(ordered) - 1), 1)
    below, above = float(ordered[int(position)]), float(ordered[int(position) + (weight > 0)])
    return below if below == above else below * (1 - weight) + above * weight


def _is_row_number(column: Column, values: Numbers) -> bool:
    rows = len(values)
    if rows < _FEW or column.distinct < rows or not column.low.is_integer():
        return False
    if _ID_NAME.fullmatch(column.name):  # in any order and with holes, as after a random split
        return bool((values == np.floor(values)).all())
    return counts_rows(column, values, np.arange(rows))


def counts_rows(column: Column, values: Numbers, numbers: Numbers) -> bool:
    """Whether the values are 1, 2, 3... or 0, 1, 2..., given their rows' numbers from 0."""
    if len(values) < _FEW or column.low not in (0, 1) or _AXIS_NAME.fullmatch(column.name):
        return False
    return bool((values == column.low + numbers).all())


def count_labels(text: Text) -> tuple[Counter[str], dict[str, str], bool]:
    """Rows per level, the level of each spelling in use, and whether case carries meaning."""
    used = [pair for pair in zip(text.labels, text.counts().tolist(), strict=True) if pair[1]]
    level_of = {written: tidy_label(written) for written, _ in used}
    counts: Counter[str] = Counter()
    for written, count in used:
        counts[level_of[written]] += count
    slips = find_slips(counts)
    if slips:
        level_of = {written: slips.get(level, level) for written, level in level_of.items()}
        for slip, usual in slips.items():
            counts[usual] += counts.pop(slip)
    return counts, level_of, slips is None


def _as_ids(name: str, text: Text) -> Column | None:
    """Checked first, as tidying a million ids only to leave them out is slow."""
    counts = text.counts()
    is_gap = np.fromiter(map(TEXT_GAPS.__contains__, map(str.strip, text.labels)), bool)
    gaps, distinct = int(counts[is_gap].sum()), int(np.count_nonzero(counts[~is_gap]))
    if distinct < max(_FEW, 0.95 * (counts.sum() - gaps)):
        return None
    return Column(name, "category", UNIQUE_TEXT, gaps, distinct)


def prose(name: str, text: Text) -> Column:
    """Read for its words. If whole texts repeat, as labels do, they are also levels."""
    counts, words, slots = study_words(text)
    gaps = counts.pop(GAP, 0)
    column = Column(name, "category", gaps=gaps, distinct=len(counts))
    if not words:
        return replace(column, left_out=UNIQUE_TEXT)
    known = set(words)
    kept = sorted(
        (x for x, n in counts.items() if n > 1 and known.issuperset(x.split())),
        key=lambda x: (-counts[x], x),
    )
    if sum(counts[level] for level in kept) < 0.1 * counts.total():
        kept = []
    return replace(column, levels=(*kept, *[GAP] * bool(gaps)), words=words, slots=slots)


def categories(name: str, text: Text, *, insist: bool) -> Column:
    if not (insist or text.declared) and is_prose(text) and (column := prose(name, text)).words:
        return column
    if not insist and (ids := _as_ids(name, text)):
        return ids
    counts, level_of, case_matters = count_labels(text)
    gaps, distinct = counts[GAP], len(counts) - (GAP in counts)
    column = Column(name, "category", gaps=gaps, distinct=distinct)
    if len(counts) == 1:
        return replace(column, left_out=ALL_GAPS if gaps else CONSTANT)
    kept = {level for level, n in counts.items() if n > 1 or level == GAP or distinct < _FEW}
    if not kept - {GAP} and distinct:
        return replace(column, left_out=UNIQUE_TEXT)
    return replace(
        column,
        levels=tuple(sorted(kept, key=lambda level: (-counts[level], level))),
        aliases={old: new for old, new in sorted(level_of.items()) if old != new and new in kept},
        case_matters=case_matters,
    )
