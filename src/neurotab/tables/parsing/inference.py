"""What a column of text holds. Files and frames both come through here, so they agree."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from neurotab.errors import NeurotabError
from neurotab.messages import counted, listed, quoted
from neurotab.tables.frames.cells import Floats, Text
from neurotab.tables.labels import are_booleans, is_number_gap, tidy, truth_of
from neurotab.tables.parsing import dates, numbers
from neurotab.tables.parsing.spelling import Kind, Spelling

_MOST_STRAYS = 0.2  # of the filled cells; with more, the column is something else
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
            for position in np.flatnonzero(counts).tolist()
            if not is_number_gap(labels[position]) and labels[position] not in known.strays
        ]
        return cls(text, [labels[i] for i in positions], positions, counts[positions])

    def parse(self, kind: Kind, known: Spelling, new_unit: bool) -> tuple[Parsed, str | None]:
        """The column as `kind`, and a label that could be read in two ways if there is one."""
        spelling, ambiguous = known, None
        if kind == "boolean" or not self.labels:
            values = np.array([truth_of(label) for label in self.labels])
        elif kind == "number":
            values, spelling, ambiguous = numbers.parse_numbers(
                self.labels, known, new_unit=new_unit
            )
        elif kind == "date":
            values, spelling, ambiguous = dates.parse_dates(self.labels, known)
        else:
            values = dates.parse_times(self.labels)
        strays = np.flatnonzero(np.isnan(values))
        strays = strays[np.argsort(-self.counts[strays], kind="stable")]
        by_label = np.full(len(self.text.labels), np.nan)
        by_label[self.positions] = values
        stray_cells, words = int(self.counts[strays].sum()), [self.labels[i] for i in strays]
        return Parsed(kind, by_label[self.text.index], spelling, stray_cells, words), ambiguous


def unit_of_value(label: str) -> str | None:
    """None if a tidy label is no number, date or time; else the letters of its unit, if any."""
    unit = numbers.unit_of_number(label)
    return "" if unit != "" and dates.is_moment(label) else unit


def looks_like_value(label: str) -> bool:
    return unit_of_value(label) is not None


def infer_type(text: Text, name: str, known: Spelling) -> Parsed | None:
    """The numbers, dates, times or booleans that the text holds; None if it is categories."""
    sample = text.labels[:: len(text.labels) // 64 + 1]
    sample = [label for label in map(tidy, sample) if not is_number_gap(label)]
    if are_booleans(sample) and len(text.labels) < 64:
        return _Filled.of(text, known).parse("boolean", known, False)[0]
    if not sample or sum(map(looks_like_value, sample)) < len(sample) / 2:
        return None
    filled = _Filled.of(text, known)
    cells = int(filled.counts.sum())
    has_codes = any(map(numbers.CODE.match, filled.labels))
    kinds: tuple[Kind, ...] = ("number", "date", "time")
    for kind in kinds[1 if has_codes else 0 :]:
        parsed, ambiguous = filled.parse(kind, known, new_unit=True)
        # Among a few distinct values, such as 0, 1, 2 and "3+", a word is one more category.
        share = _MOST_STRAYS if len(filled.labels) - len(parsed.stray_words) > 20 else 0.02
        if parsed.stray_cells <= max(share * cells, cells >= 5):
            _refuse_ambiguous(kind, name, ambiguous)
            strays = tuple(parsed.stray_words[:_REMEMBERED_STRAYS])
            return replace(parsed, spelling=structs.replace(parsed.spelling, strays=strays))
        if kind == "date" and parsed.stray_cells <= cells / 2:  # some in each order
            _refuse_ambiguous(kind, name, ambiguous)
    return None


def read_as(text: Text, kind: Kind, name: str, known: Spelling) -> Parsed:
    """Text in a column whose kind is known. If much of it is unreadable, that is an error."""
    filled = _Filled.of(text, known)
    if kind == "number" and filled.labels and not looks_like_value(filled.labels[0]):
        as_booleans, _ = filled.parse("boolean", known, False)
        if not as_booleans.stray_cells:
            return as_booleans
    parsed, ambiguous = filled.parse(kind, known, new_unit=False)
    cells = int(filled.counts.sum())
    # A new word beside yes and no is an unseen category, not a column gone wrong.
    if kind != "boolean" and parsed.stray_cells > max(_MOST_STRAYS * cells, cells >= 5):
        raise NeurotabError(
            f"Column {quoted(name)} should hold {kind}s, but {parsed.stray_cells:,} of its "
            f"{counted(cells, 'value')} cannot be read so ({listed(parsed.stray_words, 3)}): "
            "correct them, or name a marker for gaps with --missing (missing= in read_table)."
        )
    _refuse_ambiguous(kind, name, ambiguous)
    return parsed


def _refuse_ambiguous(kind: Kind, name: str, label: str | None) -> None:
    if label is not None:
        error = numbers.ambiguous_number if kind == "number" else dates.ambiguous_date
        raise error(name, label)
