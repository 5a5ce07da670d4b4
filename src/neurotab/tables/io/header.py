"""Finding the row of column names, if there is one, among the first rows of a grid."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from itertools import dropwhile
from typing import NamedTuple

import numpy as np

from neurotab.tables.io.grid import Mask
from neurotab.tables.labels import is_number_gap, tidy
from neurotab.tables.parsing.inference import unit_of_value

Row = tuple[str | None, ...]

SAMPLE_ROWS = 200
_LATEST_HEADER = 100
_HEADER_ROWS = 4
_NUMERAL = re.compile(r"\d+(\.\d+)?")


def filled(row: Row) -> int:
    return len(row) - row.count(None)


def _unit(cell: str) -> str | None:
    """None for a word. Only a cell's start is looked at, since a long one is text anyway."""
    return "" if _NUMERAL.fullmatch(cell.removeprefix("-")) else unit_of_value(tidy(cell[:400]))


def is_word(cell: str | None) -> bool:
    return bool(cell and not is_number_gap(cell) and _unit(cell) is None)


class Votes(NamedTuple):
    for_names: int
    for_data: int


class Body:
    """What the data rows look like, judged from the later half of a sample."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.words_among_values = cache(self._words_among_values)
        sizes = sorted(filled(row) for row in rows if filled(row))
        self.usual_size = sizes[len(sizes) * 3 // 4]
        self._wide = [row for row in rows if self.is_wide(row)]
        later = self._wide[len(self._wide) // 2 :][:40]
        self._last = later[-1]
        self.value_columns: dict[int, set[str]] = {}  # each with the units seen in it
        for position, column in enumerate(zip(*later, strict=True)):
            units = [_unit(x) for x in column if x and not is_number_gap(x)]
            if units.count(None) < 0.4 * len(units):
                self.value_columns[position] = {"", *filter(None, units)}
        # A header of several rows may repeat a name, which does not make that a value.
        self._counted = list(dropwhile(self.is_labels, self._wide[:_HEADER_ROWS]))
        self._counted += self._wide[_HEADER_ROWS:]
        self._uses = {
            position: Counter(row[position] for row in self._counted)
            for position in range(len(self._last))
            if position not in self.value_columns
        }

    def is_wide(self, row: Row) -> bool:
        return filled(row) > self.usual_size / 2

    def is_labels(self, row: Row) -> bool:
        """Only words where the data has numbers. One beside other text is more likely a stray."""
        words, values = self.words_among_values(row)
        written = sum(not is_number_gap(cell) for cell in row if cell)
        return not values and words >= min(2, written or 1)

    def has_strays_of(self, row: Row) -> bool:
        """Whether the row's words also stand in for numbers in records, as "absent" may."""
        others = [other for other in self._counted if other != row]
        places = [i for i in self.value_columns if is_word(row[i])][:20]
        return any(other[i] == row[i] for other in others for i in places)

    def _words_among_values(self, row: Row) -> tuple[int, int]:
        """In the columns of numbers and dates, how many of the row's cells are words and values."""
        fits = [
            _unit(cell) in units  # so "400nm" above bare numbers is a word
            for position, units in self.value_columns.items()
            if (cell := row[position]) and not is_number_gap(cell)
        ]
        return fits.count(False), fits.count(True)

    def votes(self, row: Row) -> Votes:
        for_names, for_data = self.words_among_values(row)
        if self._has_numbered_names(row) and not self._has_numbered_names(self._last):
            for_names, for_data = for_names + for_data, 0
        copies = max(self._counted.count(row), 1)  # a header may repeat
        for position, uses in self._uses.items():
            repeats = len(self._wide) > 2 and len(uses) <= len(self._wide) / 2 + 1
            if row[position] is not None and uses[row[position]] > copies:
                for_data += 1
            elif row[position] is not None and repeats:
                for_names += 1  # unique, in a column whose values repeat
        return Votes(for_names, for_data)

    def _has_numbered_names(self, row: Row) -> bool:
        """Names such as 0, 1, 2 or 2019, 2020 or the wavelengths of a spectrum."""
        cells = [row[i] or "" for i in sorted(self.value_columns)]
        numbers = np.array([float(cell) for cell in cells if _NUMERAL.fullmatch(cell)])
        if len(numbers) < max(2, len(cells) / 2):
            return False
        steps = np.diff(numbers)
        if np.all((numbers >= 1900) & (numbers <= 2100) & (numbers % 1 == 0)):
            return bool(np.all(steps > 0))
        if numbers[0] == 0 and np.all(steps == 1):
            return len(numbers) > 2 and not any("." in cell for cell in cells)
        return len(numbers) >= 8 and steps[0] != 0 and bool(np.allclose(steps, steps[0], rtol=0.1))


def find_known_header(rows: Sequence[Row], names: Collection[str]) -> int | None:
    """The first row that holds most of the names that a model knows."""
    known = {name.casefold() for name in names}
    best, most, size = None, 0, 0
    for position, row in enumerate(rows[:_LATEST_HEADER]):
        cells = {tidy(cell).casefold() for cell in row if cell}
        if len(known & cells) > most:
            best, most, size = position, len(known & cells), len(cells)
        if not known or most >= max(len(known) - 1, 2):  # all but, perhaps, the target
            break
    return best if most > min(len(known), size) / 2 else None


def find_header(rows: Sequence[Row], body: Body, expected: bool, fits: Mask | None) -> int | None:
    """The fullest row above the data that reads as names. In doubt there is one if `expected`.

    `fits` says which lines of a ragged file have no more fields than most.
    """
    candidates: list[tuple[bool, int, int, bool, int]] = []
    data_rows = 0
    for position, row in enumerate(rows[:_LATEST_HEADER]):
        if not body.is_wide(row):
            continue
        votes, (words, values) = body.votes(row), body.words_among_values(row)
        after_blank = position > 0 and not filled(rows[position - 1])
        # Numbers that head groups of columns, as in 1, 1, 2, 2, look like data.
        under_groups = not candidates and words > max(1, len(body.value_columns) / 2)
        if votes.for_data > votes.for_names or not (expected or words):
            data_rows += 1
        elif not (candidates or data_rows) or (
            # A later row takes over only on good evidence, since all above it is dropped.
            votes.for_names
            and not (votes.for_data or values)
            and (after_blank or not data_rows or (under_groups and data_rows < 3))
        ):
            distinct = len(set(row) - {None})
            is_names = not _is_prose(row) and (fits is None or bool(fits[position]))
            candidates.append((is_names, distinct, votes.for_names, after_blank, -position))
        if data_rows > 4:
            break
    return -max(candidates)[-1] if candidates else None


def _is_prose(row: Row) -> bool:
    """A sentence that was cut at its commas."""
    cells = list(filter(None, row))
    words = " ".join(cells).split()
    runs_on = all(cell.split()[0].islower() for cell in cells[1:]) and cells[0][0].isupper()
    return len(words) > 2 * len(cells) and (runs_on or words[-1].endswith((".", ":")))


def whole_header(
    rows: Sequence[Row], found: int, body: Body, known: Collection[str]
) -> tuple[Row, range]:
    """The names and their rows. If one row repeats names or lacks some, its neighbours join it."""
    span = range(found, found + 1)
    names = rows[found]
    for _ in range(_HEADER_ROWS - 1):
        upper, lower = rows[span.start - 1] if span.start else (), rows[span.stop : span.stop + 2]
        longer = []
        if _are_groups(upper, names):
            longer.append(range(span.start - 1, span.stop))
        if len(lower) == 2 and _are_subheads(lower[0], names, body):
            longer.append(range(span.start, span.stop + 1))
        for other in longer:
            if len(set(joined := _joined(rows, other)) - {None}) > len(set(names) - {None}):
                names, span = joined, other
                break
    first = names[0] or ""
    if first.startswith("# ") and not first.startswith("# of ") and first not in known:
        names = (first[2:], *names[1:])
    if sum(name in known for name in set(rows[found])) > sum(name in known for name in set(names)):
        return rows[found], range(found, found + 1)
    return names, span


def _are_groups(row: Row, names: Row) -> bool:
    """Short names, as a title is not. Over distinct names, a number is a detail of the export."""
    cells = list(filter(None, row))
    has_repeats = len(set(names) - {None}) < filled(names)
    is_short = all(len(cell.split()) <= 3 for cell in cells)
    return filled(row[1:]) > 0 and is_short and (has_repeats or all(map(is_word, cells)))


def _are_subheads(row: Row, names: Row, body: Body) -> bool:
    """Words, or the same numbers under each of several names."""
    if body.is_labels(row):
        return not body.votes(row).for_data
    groups, cycle = len(set(names[1:]) - {None}), tuple(dict.fromkeys(row[1:]))
    is_cycle = min(groups, len(cycle)) > 1 and all(cycle) and row[1:] == cycle * groups
    return is_cycle and (not row[0] or body.words_among_values(row)[0] == 1)


def _joined(rows: Sequence[Row], span: range) -> Row:
    """Such as "2024 Sales". A merged cell heads the named columns up to the next filled one."""
    names = rows[span[-1]]
    for row in (rows[i] for i in reversed(span[:-1])):
        group, joined = None, []
        for cell, name in zip(row, names, strict=True):
            group = cell or group
            joined.append(f"{group} {name}" if group and name else name or cell)
        names = tuple(joined)
    counts = [row[0] for row in rows[span.stop :] if filled(row) > 1]
    is_index = len(counts) > 2 and counts == list(map(str, range(len(counts))))
    return (None, *names[1:]) if is_index else names
