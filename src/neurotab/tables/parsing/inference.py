"""What a column of text holds. Files and frames both come through here, so they agree.

`infer_type` guesses, once, when fitting. `read_as` reads by what was guessed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import isnan

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from neurotab.errors import NeurotabError
from neurotab.messages import counted, listed, quoted
from neurotab.tables.frames.cells import Floats, Text
from neurotab.tables.labels import are_booleans, is_number_gap, tidy, truth_of
from neurotab.tables.notes import stray_note
from neurotab.tables.parsing import dates, durations, numbers
from neurotab.tables.parsing.ambiguity import Batch, Readings, ambiguous, choose
from neurotab.tables.parsing.spelling import Kind, Spelling

_MOST_STRAYS = 0.2  # of the filled cells; with more, the column is something else
_FEW_STRAYS = 0.02
_REMEMBERED_STRAYS = 20


@dataclass(frozen=True, slots=True)
class Parsed:
    kind: Kind
    values: Floats  # one per row, NaN for a gap or a stray word
    spelling: Spelling
    stray_cells: int
    stray_words: list[str]  # the commonest first


@dataclass(frozen=True, slots=True)
class _Filled:
    """The tidy labels of a column that are in use and are not gaps."""

    text: Text
    labels: list[str]
    positions: list[int]  # in text.labels
    counts: NDArray[np.intp]

    @classmethod
    def of(cls, text: Text, known: Spelling) -> "_Filled":
        counts, labels = text.counts(), list(map(tidy, text.labels))
        positions = [
            position
            for position in counts.nonzero()[0].tolist()
            if not is_number_gap(labels[position]) and labels[position] not in known.strays
        ]
        return cls(text, [labels[i] for i in positions], positions, counts[positions])

    def parsed(self, kind: Kind, values: Floats, spelling: Spelling) -> Parsed:
        """From a value for each label."""
        by_label = np.full(len(self.text.labels), np.nan)
        by_label[self.positions] = values
        strays = np.isnan(values).nonzero()[0]
        if not len(strays):
            return Parsed(kind, by_label[self.text.index], spelling, 0, [])
        strays = strays[np.argsort(-self.counts[strays], kind="stable")]
        stray_cells, words = int(self.counts[strays].sum()), [self.labels[i] for i in strays]
        return Parsed(kind, by_label[self.text.index], spelling, stray_cells, words)


def unit_of_value(label: str) -> str | None:
    """None if a tidy label is no number, date or time; else the letters of its unit, if any."""
    unit = numbers.unit_of_number(label)
    is_duration = unit is None and not isnan(durations.seconds_of(label))
    return "" if unit != "" and (is_duration or dates.is_moment(label)) else unit


def looks_like_value(label: str) -> bool:
    return unit_of_value(label) is not None


def _truths(labels: list[str]) -> Floats:
    return np.array([truth_of(label) for label in labels])


def infer_type(text: Text, name: str, known: Spelling) -> Parsed | None:
    """The numbers, dates, times or booleans that the text holds; None if it is categories.

    `known` settles what the column itself does not show.
    """
    sample = text.labels[:: len(text.labels) // 64 + 1]
    sample = [label for label in map(tidy, sample) if not is_number_gap(label)]
    if are_booleans(sample) and len(text.labels) < 64:
        filled = _Filled.of(text, known)
        return filled.parsed("boolean", _truths(filled.labels), known)
    if not sample or sum(map(looks_like_value, sample)) < len(sample) / 2:
        return None
    filled = _Filled.of(text, known)
    cells, best = int(filled.counts.sum()), None
    for parsed, doubt in _guesses(filled, known) if cells else ():
        # Among a few distinct values, such as 0, 1, 2 and "3+", a word is one more category.
        share = _MOST_STRAYS if len(filled.labels) - len(parsed.stray_words) > 20 else _FEW_STRAYS
        if parsed.stray_cells <= max(share * cells, cells >= 5):
            if doubt is not None:
                raise ambiguous(name, doubt, "." if parsed.kind == "number" else "dmy")
            best = best if best and best.stray_cells <= parsed.stray_cells else parsed
        # What is left over may show durations, as 26:30 does among times, or 2 h among minutes.
        if best and all(isnan(durations.seconds_of(word)) for word in best.stray_words[:5]):
            break
    if best is None:
        return None
    strays = tuple(best.stray_words[:_REMEMBERED_STRAYS])
    spelling = structs.replace(best.spelling, strays=strays, stray_cells=best.stray_cells)
    return replace(best, spelling=spelling)


def _guesses(filled: _Filled, known: Spelling) -> Iterator[tuple[Parsed, str | None]]:
    """The column as each kind, with a label that could be read in two ways if there is one."""
    labels, counts = filled.labels, filled.counts
    if not _are_codes(labels, counts):
        values, spelling, doubt = _infer_numbers(labels, counts, known)
        yield filled.parsed("number", values, spelling), doubt
    values, spelling, doubt = dates.infer_dates(labels, counts, known)
    yield filled.parsed("date", values, spelling), doubt
    yield filled.parsed("time", dates.parse_times(labels), known), None
    if len(labels) > numbers.MANY_VALUES or any(":" in label for label in labels):
        unit = durations.unit_of(labels)
        values = np.array([0.0 if x == "0" else durations.seconds_of(x, unit) for x in labels])
        yield filled.parsed("number", values, structs.replace(known, unit=unit)), None


def _are_codes(labels: list[str], counts: NDArray[np.intp]) -> bool:
    """A stray padded cell among amounts is no sign of codes, but one among postcodes is."""
    found = [i for i, label in enumerate(labels) if numbers.CODE.match(label)]
    if not found:
        return False
    width, cells = max(len(labels[i]) for i in found), counts.sum()
    if width >= 19 or counts[found].sum() > max(_FEW_STRAYS * cells, cells >= 5):
        return True
    as_wide = [len(label) == width and label.isdigit() for label in labels]
    return bool(width >= 5 and counts[as_wide].sum() >= 0.8 * cells)


def _infer_numbers(
    labels: list[str], counts: NDArray[np.intp], known: Spelling
) -> tuple[Floats, Spelling, str | None]:
    if known.decimal != "," and (plain := numbers.plain_numbers(labels)) is not None:
        has_point = any("." in label for label in labels)
        return plain, structs.replace(known, decimal="." if has_point else known.decimal), None
    point, comma, unit, percent = numbers.read_amounts(labels, None)
    mark, doubt = numbers.shown_mark(point, comma) or known.decimal, None
    if mark is None and numbers.shows_thousands(point, comma):
        mark = "."
    elif mark is None:
        doubt = next((labels[i] for i in np.flatnonzero(np.abs(point) > np.abs(comma))), None)
    readings, k = Readings(".,", (point, comma), counts), int(mark == ",")
    values = readings.by(k)
    values[percent] /= 100
    odd_cells = readings.cells_only(1 - k)
    return values, structs.replace(known, decimal=mark, unit=unit, odd_cells=odd_cells), doubt


def read_as(
    text: Text,
    kind: Kind,
    name: str,
    known: Spelling,
    batch: Batch,
    *,
    percent: float = 100,
    binary: bool = False,
) -> Parsed:
    """Text in a column whose kind is known. If much of it is unreadable, that is an error.

    A number with a percent sign is divided by `percent`. If `binary`, yes and no are 1 and 0.
    """
    filled = _Filled.of(text, known)
    labels, counts = filled.labels, filled.counts
    if kind == "boolean" or not labels:
        values = _truths(labels)
    elif kind == "date":
        values = dates.read_dates(name, labels, counts, known, batch)
    elif kind == "time":
        values = dates.parse_times(labels)
    elif known.unit in durations.UNITS:
        values = np.array([_seconds(label, known.unit) for label in labels])
    elif (plain := _plain(name, labels, known, batch)) is not None:
        values = plain
    else:
        values = _read_numbers(name, labels, counts, known, batch, percent)
        for i in np.isnan(values).nonzero()[0].tolist():
            if binary or labels[i].casefold() in ("true", "false"):
                values[i] = truth_of(labels[i])
    parsed = filled.parsed(kind, values, known)
    if not parsed.stray_cells:
        return parsed
    # No choice of training's own rows is refused. A new word beside yes and no is only unseen.
    cells = int(counts.sum())
    most = max(_MOST_STRAYS * cells, cells >= 5, known.stray_cells)
    if kind != "boolean" and parsed.stray_cells > most:
        raise NeurotabError(
            f"Column {quoted(name)} should hold {kind}s, but {parsed.stray_cells:,} of its "
            f"{counted(cells, 'value')} cannot be read so ({listed(parsed.stray_words, 3)}): "
            "correct them, or name a marker for gaps with --missing (missing= in read_table)."
        )
    batch.notes.append(stray_note(name, kind, parsed.stray_cells, parsed.stray_words))
    return parsed


def _seconds(label: str, unit: str) -> float:
    plain = numbers.plain_numbers([label])
    return durations.seconds_of(label, unit) if plain is None else float(plain[0])


def _plain(name: str, labels: list[str], known: Spelling, batch: Batch) -> Floats | None:
    if known.decimal == "," or "." in batch.doubted:
        return None
    plain = numbers.plain_numbers(labels)
    if plain is not None and "." in "".join(labels):
        batch.agree(name, ".")
    return plain


def _read_numbers(
    name: str,
    labels: list[str],
    counts: NDArray[np.intp],
    known: Spelling,
    batch: Batch,
    percent: float,
) -> Floats:
    point, comma, _, is_percent = numbers.read_amounts(labels, known.unit)
    if known.decimal is None and not numbers.shows_thousands(point, comma):
        batch = replace(batch, doubted=batch.doubted + ",")
    readings = Readings(".,", (point, comma), counts)
    values = readings.by(choose(name, labels, readings, known.decimal, known.odd_cells, batch))
    values[is_percent] /= percent
    return values
