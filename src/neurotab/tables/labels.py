"""Text values: which are gaps, which are booleans, and which are the same label."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

GAP = ""

# "NA" (Namibia) and "None" (no garage) are real categories, so they are gaps only among numbers.
TEXT_GAPS = frozenset(
    [GAP, "?", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "NaT", "\\N", "#N/A", "#NULL!"]
    + [f"#{error}" for error in ("DIV/0!", "VALUE!", "REF!", "NAME?", "NUM!")]
)
_NUMBER_GAPS = frozenset(marker.casefold() for marker in TEXT_GAPS) | {
    *("na", "n.a.", "n.a", "none", "nil", "missing", "unknown", "#na", "#nv", "(null)", "(blank)"),
    *("-", ":", "--", "---", "–", "—", ".", "..", "...", "…", "??", "*", "0000-00-00"),
}

_BOOLEAN_PAIRS = (
    *(("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"), ("off", "on")),
    *(("falsch", "wahr"), ("nein", "ja"), ("faux", "vrai"), ("non", "oui")),
    *(("falso", "verdadero"), ("no", "sí"), ("no", "si")),
)
_TRUTH = {word: float(truth) for pair in _BOOLEAN_PAIRS for truth, word in enumerate(pair)}
_NUMERAL = re.compile(r"[+-]?([0-9]{1,300}\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,2})?")
_INVISIBLE = re.compile("[\x00\u200b\ufeff]")


def tidy(text: str) -> str:
    """Without surrounding space, with single plain spaces inside, and with accents composed."""
    if not text.isascii() or "\x00" in text:
        text = _INVISIBLE.sub("", unicodedata.normalize("NFC", text))
    return " ".join(text.split())


def tidy_label(text: str) -> str:
    label = tidy(text)
    return GAP if label in TEXT_GAPS else label


def is_number_gap(label: str) -> bool:
    """Whether a tidy label marks a gap in a column of numbers, dates or booleans."""
    return label.casefold() in _NUMBER_GAPS


def label_of(value: object) -> str:
    """Any value as text, such that 7 and 7.0 agree."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        if math.isnan(value):
            return GAP
        return str(int(value)) if float(value).is_integer() else str(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return GAP
    return str(value)


def truth_of(label: str) -> float:
    """1 or 0 for a tidy label that spells a boolean, and otherwise NaN."""
    key = loose_key(label)
    return float(key) if key in ("0", "1") else _TRUTH.get(key, math.nan)


def are_booleans(labels: Iterable[str]) -> bool:
    """Whether tidy labels spell yes and no, and nothing else."""
    words = {label.casefold() for label in labels if not is_number_gap(label)}
    if words <= {"true", "false"}:
        return bool(words)
    if words <= {"true", "false", "yes", "no", "y", "n", "1", "0"}:
        return not words <= {"1", "0"} and len({truth_of(word) for word in words}) == 2
    return any(words == set(pair) for pair in _BOOLEAN_PAIRS)


def loose_key(label: str) -> str:
    """What is left of a tidy label once its case and its way of writing a number are gone."""
    key = _letters_key(label).removesuffix(" 00:00:00")
    if _NUMERAL.fullmatch(key):
        if key.lstrip("+-").isdigit():
            return str(int(key))
        # Seven digits, so that a float32 and a float64 of the same code agree.
        return label_of(float(key)) if float(key).is_integer() else f"{float(key):.7g}"
    return {"true": "1", "false": "0"}.get(key, key)


def _letters_key(label: str) -> str:
    key = unicodedata.normalize("NFKC", label).casefold()
    return key.removesuffix(".") or key


def find_slips(counts: Mapping[str, int]) -> dict[str, str] | None:
    """Each label that is plainly a slip for a commoner one, such as `oslo` for `Oslo`.

    None if case carries meaning in this column, as in phonetic symbols or genotypes.
    """
    groups = defaultdict(list)
    for label in counts:
        groups[_letters_key(label)].append(label)
    slips: dict[str, str] = {}
    for key, group in groups.items():
        if len(group) > 1:
            usual, *others = sorted(group, key=lambda label: (-counts[label], label))
            is_word = len(key) > 2 or (len(key) == 2 and key in _TRUTH)
            for other in others:
                is_rare = counts[other] * (4 if is_word else 20) <= counts[usual]
                if not is_rare and not (is_word and _plainly_cased(other, usual)):
                    return None
                slips[other] = usual
    return slips


def _plainly_cased(*labels: str) -> bool:
    return all(x in (x.lower(), x.upper(), x.title(), x.capitalize()) for x in labels)


class LabelIndex:
    """Finds the position of a label among known ones, however its table spelt it."""

    def __init__(self, labels: Sequence[str], *, case_matters: bool) -> None:
        self._labels = labels
        self._case_matters = case_matters
        self._exact = {label: position for position, label in enumerate(labels)}
        self._loose: dict[str, int] | None = None  # built at the first miss

    def find(self, text: str) -> int:
        """The position, or -1 for a label that is not known."""
        position = self._exact.get(text)
        if position is None:
            label = tidy_label(text)
            position = self._exact.get(label)
            if position is None:
                return self._find_loosely(label)
        return position

    def _find_loosely(self, label: str) -> int:
        if self._case_matters and label.lower() != label.upper():
            return -1
        if self._loose is None:
            keys = [loose_key(tidy(known)) for known in self._labels]
            uses = Counter(keys)
            self._loose = {key: position for position, key in enumerate(keys) if uses[key] == 1}
        return self._loose.get(loose_key(label), -1)
