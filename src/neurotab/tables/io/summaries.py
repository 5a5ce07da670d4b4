"""Totals and other summaries under a table. A word alone is no evidence: a firm may be Total."""

import re
from collections.abc import Callable, Sequence
from enum import IntEnum

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurotab.errors import NeurotabError
from neurotab.tables.io.grid import Grid, Mask
from neurotab.tables.io.header import Body, Row

Floats = NDArray[np.float64]

FOOTER_ROWS = 50
_BLOCK_ROWS, _COLUMNS = 16, 24  # the most summary rows, and the most columns checked
_LABELS = {
    "sum": r"(.{0,40} )?((sub-?)?totaa?l[es]?|sum|summe|gesamt|合计|合計|总计|итого)( .{0,40})?",
    "mean": r"average|avg|mean|mittelwert|moyenne|平均",
    "median": r"median",
    "min": r"min(imum)?",
    "max": r"max(imum)?",
    "count": r"count",
    "std": r"sd|std?\.? ?(dev)?|standard deviation",
}
_LABEL = "|".join(f"(?P<{name}>{words})[.:]?" for name, words in _LABELS.items())
_DECIMAL_COMMA = r",[0-9]{1,2}(?:[^0-9]|$)|,[0-9]{4}|\.[0-9]{3}[.,]"


class _Evidence(IntEnum):
    NONE = 0
    WEAK = 1  # counts below an empty row, or beside another summary
    STRONG = 2  # could hardly be chance


def summary_rows(
    grid: Grid, keep: Mask, body: Body, rows_of: Callable[[Grid], pl.DataFrame]
) -> Mask:
    """Among the last rows that are kept. `rows_of` gives the data rows of an earlier chunk."""
    cells, kept = grid.cells, np.flatnonzero(keep)
    mask = np.zeros_like(keep)
    if len(kept) < 2 or not body.value_columns:
        return mask
    positions = kept[-FOOTER_ROWS:]
    tail, first = cells[positions], max(1, len(positions) - _BLOCK_ROWS)
    rows = dict(enumerate(tail[first:].rows(), first))
    labels = {i: label_of_summary(row) for i, row in rows.items()}
    misplaced = [i for i in rows if labels[i] and _cannot_be_record(rows[i], body)]
    mask[positions[misplaced]] = True
    gaps = np.flatnonzero(np.diff(positions) > 1) + 1  # many, in a file with double spacing
    set_off = next((int(i) for i in gaps if i >= first and len(gaps) < 4), len(positions))
    suspects = [i for i in rows if i not in misplaced and (labels[i] or i >= set_off)]
    if len(kept) < 6 and not suspects:
        return mask
    step = -(-len(body.value_columns) // _COLUMNS)
    columns = [cells.to_series(i).name for i in list(body.value_columns)[::step]]
    commas = tail.select(pl.col(columns).str.contains(_DECIMAL_COMMA).any()).row(0)
    numbers = _numbers(tail, columns, commas)
    suspects += [i for i in _standing_out(tail, numbers, first) if i not in misplaced]
    if not (suspects := [i for i in suspects if not np.isnan(numbers[i]).all()]):
        return mask

    above = cells[columns].filter(pl.Series(keep)).head(len(kept) - len(rows))
    tallies = [_tally(_numbers(above, columns, commas))]
    if earlier := grid.place.earlier:
        if earlier.tallies is None:
            chunks = map(rows_of, earlier.grids())
            earlier.tallies = [_tally(_numbers(chunk, columns, commas)) for chunk in chunks]
        tallies += earlier.tallies
    found = dict.fromkeys(misplaced, _Evidence.STRONG)
    for i in (i for i in rows if i not in misplaced):
        is_sparse, evidence = not body.is_wide(rows[i]), _Evidence.NONE
        if i >= min(suspects):
            evidence = _evidence(numbers[i], np.array(tallies), labels[i], is_sparse)
        is_placed = labels[i] or i >= set_off or any(j < i for j in found)
        if evidence == _Evidence.STRONG or (evidence and is_placed) or (is_sparse and i >= set_off):
            found[i] = evidence
        else:
            tallies.append(_tally(numbers[i : i + 1]))
    if sum(evidence * (1 + (i >= set_off)) for i, evidence in found.items()) >= _Evidence.STRONG:
        mask[positions[list(found)]] = True
    return mask


def label_of_summary(row: Row) -> str | None:
    found = re.fullmatch(_LABEL, next(filter(None, row), "").lower())
    return found.lastgroup if found else None


def _cannot_be_record(row: Row, body: Body) -> bool:
    """Its one word stands where numbers or dates belong."""
    return all(i in body.value_columns for i, cell in enumerate(row) if cell)


def _numbers(cells: pl.DataFrame, columns: list[str], commas: Sequence[bool]) -> Floats:
    """(rows, columns), with NaN for what is no number. Units and signs of currency are dropped."""
    values = np.full((cells.height, len(columns)), np.nan)
    for position, (name, has_commas) in enumerate(zip(columns, commas, strict=True)):
        text = cells.get_column(name, default=pl.Series([None], dtype=pl.String))
        numbers = text.cast(pl.Float64, strict=False)
        if has_commas or numbers.null_count() > text.null_count():
            digits = text.str.replace("^[(−]", "-").str.extract(r"^(\D{0,4}[0-9][^\p{L}]*)")
            digits = digits.str.replace_all(f"[^-0-9:/{',' if has_commas else '.'}]", "")
            plain = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            numbers = plain if has_commas else numbers.fill_null(plain)
        values[:, position] = numbers.to_numpy()
    return np.where(np.abs(values) < 1e100, values, np.nan)


def _standing_out(tail: pl.DataFrame, numbers: Floats, first: int) -> list[int]:
    """Rows with a number far beyond those above, or a gap in a column that has none."""
    gaps = tail[:, :200].select(pl.all().is_null()).to_numpy()
    largest = np.fmax.accumulate(np.abs(numbers))
    return [
        i
        for i in range(max(first, 5, len(numbers) - 8), len(numbers))
        if (np.abs(numbers[i]) > 2 * largest[i - 1]).any() or (gaps[i] & ~gaps[:i].any(0)).any()
    ]


def _tally(numbers: Floats) -> Floats:
    """(5, columns): count, sum, sum of squares, least and greatest, which add up over chunks."""
    sums = [np.nansum(part, axis=0) for part in (~np.isnan(numbers), numbers, numbers**2)]
    ends = [end.reduce(numbers, axis=0, initial=np.nan) for end in (np.fmin, np.fmax)]
    return np.array(sums + ends)


@np.errstate(all="ignore")
def _evidence(row: Floats, tallies: Floats, label: str | None, is_sparse: bool) -> _Evidence:
    """That a row's numbers are statistics of their columns."""
    given = ~np.isnan(row)
    row, tallies = row[given], tallies[:, :, given]
    if not len(row):
        return _Evidence.NONE
    count, total, squares = tallies[:, :3].sum(axis=0)
    low, high = np.fmin.reduce(tallies[:, 3]), np.fmax.reduce(tallies[:, 4])
    mean = total / count
    std = np.sqrt(np.maximum(squares - total * mean, 0) / (count - 1))
    places = np.array([len(f"{x:.8f}".rstrip("0").partition(".")[2]) for x in row])
    rounding = 0.5 * 10.0**-places + 1e-9 * np.abs(row)
    # The rows above may be rounded too, and their errors add up.
    slack = np.clip(np.abs(total) / 1000, rounding, rounding * np.sqrt(count))
    is_far = np.abs(row) > 2.5 * np.maximum(-low, high)
    statistics = {"mean": mean, "min": low, "max": high, "count": count, "std": std}
    matches = {name: np.abs(row - value) <= rounding for name, value in statistics.items()}
    matches["sum"] = (np.abs(row - total) <= slack) & (row != 0)
    matches["median"] = (low <= row) & (row <= high)

    def is_unlikely(name: str, most: float) -> bool:
        chances = np.fmin(rounding / std, 1)[matches[name]]
        return bool(matches[name].mean() >= 0.5 and chances.prod() < most)

    is_half = (np.abs(2 * row - total) <= 2 * slack) & (row > high) & (count > 4)
    if label == "sum" and is_half.mean() >= 0.5:
        raise NeurotabError("Its total shows that there are subtotals among its rows: remove them.")
    has_addends = (total != high) | matches["sum"].all()
    is_sum = matches["sum"] & (is_far | (has_addends & (label == "sum")))
    if is_sum.mean() >= 0.5 or (label == "sum" and (is_sum & is_far).any()):
        return _Evidence.STRONG
    if label in ("mean", "std", "count") and is_unlikely(label, 0.02):
        return _Evidence.STRONG
    if label:
        agrees = matches[label] & (low < high) if label in ("min", "max") else matches[label]
        is_strong = label != "median" and agrees.all() and len(row) > 2
        return _Evidence(int(agrees.mean() >= 0.5) + is_strong)
    if len(row) > 1 and (is_unlikely("mean", 1e-5) or is_unlikely("sum", 1e-5)):
        return _Evidence.STRONG
    del matches["median"]
    each = np.array(list(matches.values()))  # (statistics, numbers)
    agrees = each.any(axis=0).mean() >= 0.5 if is_sparse else each.all(axis=1).any()
    is_telling = len(row) > 1 and (each.any(axis=0) & (high - low > 1) | (places > 0)).any()
    return _Evidence(int(agrees and is_telling and count.max() >= 5))
