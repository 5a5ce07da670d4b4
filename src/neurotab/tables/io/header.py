"""Finding the row of column names, if there is one, among the first rows of a grid."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from neurotab.tables.labels import is_number_gap, tidy
from neurotab.tables.parsing.inference import unit_of_value

Row = tuple[str | None, ...]

SAMPLE_ROWS = 200
_LATEST_HEADER = 60
_NUMERAL = re.compile(r"\d+(\.\d+)?")


def filled(row: Row) -> int:
    return len(row) - row.count(None)


class Votes(NamedTuple):
    for_names: int
    for_data: int


class Body:
    """What the data rows look like, judged from the later half of a sample."""

    def __init__(self, rows: Sequence[Row]) -> None:
        sizes = sorted(filled(row) for row in rows if filled(row))
        self.usual_size = sizes[len(sizes) * 3 // 4]
        self._wide = [row for row in rows if self.is_wide(row)]
        later = self._wide[len(self._wide) // 2 :][:40]
        self._last = later[-1]
        self.value_columns: dict[int, set[str]] = {}  # each with the units seen in it
        for position, column in enumerate(zip(*later, strict=True)):
            units = [unit_of_value(tidy(x)) for x in column if x and not is_number_gap(x)]
            if units.count(None) < 0.4 * len(units):
                self.value_columns[position] = {"", *filter(None, units)}
        self._uses = {
            position: Counter(row[position] for row in self._wide)
            for position in range(len(self._last))
            if position not in self.value_columns
        }

    def is_wide(self, row: Row) -> bool:
        return filled(row) > self.usual_size / 2

    def words_among_values(self, row: Row) -> tuple[int, int]:
        """In the columns of numbers and dates, how many of the row's cells are words and values."""
        fits = [
            unit_of_value(tidy(cell)) in units  # so "400nm" above bare numbers is a word
            for position, units in self.value_columns.items()
            if (cell := row[position]) and not is_number_gap(cell)
        ]
        return fits.count(False), fits.count(True)

    def votes(self, row: Row) -> Votes:
        for_names, for_data = self.words_among_values(row)
        if self._has_numbered_names(row) and not self._has_numbered_names(self._last):
            for_names, for_data = for_names + for_data, 0
        copies = max(self._wide.count(row), 1)  # a header may repeat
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
    cells = [{tidy(cell).casefold() for cell in row if cell} for row in rows[:_LATEST_HEADER]]
    matches = [len(known & row) for row in cells]
    best = int(np.argmax(matches))
    return best if matches[best] > min(len(known), len(cells[best])) / 2 else None


def find_header(rows: Sequence[Row], body: Body, expected: bool) -> int | None:
    """The fullest row above the data that reads as names. In doubt there is one if `expected`."""
    candidates: list[tuple[int, int, bool, int]] = []
    data_rows = 0
    for position, row in enumerate(rows[:_LATEST_HEADER]):
        if not body.is_wide(row):
            continue
        votes = body.votes(row)
        after_blank = position > 0 and not filled(rows[position - 1])
        if votes.for_data > votes.for_names or not (expected or body.words_among_values(row)[0]):
            data_rows += 1
        elif not (candidates or data_rows) or (
            # A later row takes over only on good evidence, since all above it is dropped.
            votes.for_names
            and not (votes.for_data or body.words_among_values(row)[1])
            and (after_blank or not data_rows)
        ):
            candidates.append((len(set(row) - {None}), votes.for_names, after_blank, -position))
        if data_rows > 4:
            break
    return -max(candidates)[-1] if candidates else None
