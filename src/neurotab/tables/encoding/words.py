"""Text that is read for its words: telling it from ids and labels, and its vocabulary."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from neurotab.tables.frames.cells import Text
from neurotab.tables.labels import TEXT_GAPS

FEWEST_ROWS = 3  # in which a word must occur to be kept; a rarer one could name a person
MOST_WORDS = 30_000  # in a vocabulary
MOST_SLOTS = 200  # words read from the start of a text
_FEWEST_TEXTS = 50  # distinct ones; fewer that repeat are only categories
_SAMPLE = 2_000

# Chinese and Japanese have no spaces, so each character is a word. Marks belong to their letters.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(
    rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0e4e])+"
)
_ASCII_WORD = re.compile(r"\w+", re.ASCII)
_SEVERAL = re.compile(rf"\w\W*[\s,;|/]\W*\w|[{_UNSPACED}]{{2}}")  # and not AB-123 or a@b.org


def words_of(text: str) -> list[str]:
    """Runs of letters, digits and underscores, in lower case."""
    if text.strip() in TEXT_GAPS:
        return []
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return _WORD.findall(unicodedata.normalize("NFC", text).lower())


def is_prose(text: Text) -> bool:
    """Whether the values are many, mostly have several words, and share some that vary."""
    counts = text.counts()
    used = np.flatnonzero(counts)
    if len(used) < min(_FEWEST_TEXTS, max(20, counts.sum() / 2)):
        return False
    sample = [text.labels[i][:2000] for i in used[:: len(used) // _SAMPLE + 1].tolist()]
    if sum(_SEVERAL.search(label) is not None for label in sample) < len(sample) / 2:
        return False
    sets = [set(words_of(label)) for label in sample]
    uses = Counter(chain.from_iterable(sets))
    shared = {w for w, n in uses.items() if FEWEST_ROWS <= n <= 0.9 * len(sets) and not w.isdigit()}
    return sum(not shared.isdisjoint(words) for words in sets) >= 0.3 * len(sets)


def study_words(text: Text) -> tuple[Counter[str], tuple[str, ...], int]:
    """The rows of each whole text, the vocabulary by falling frequency, and the slots needed."""
    phrases, rows = Counter[str](), Counter[str]()
    counts, lengths = text.counts(), np.zeros(len(text.labels), np.intp)
    for position, count in enumerate(counts.tolist()):
        words = words_of(text.labels[position]) if count else []
        phrases[" ".join(words)] += count
        lengths[position] = min(len(words), MOST_SLOTS)
        distinct = set(words[:MOST_SLOTS])
        rows.update(distinct if count == 1 else dict.fromkeys(distinct, count))
    common = sorted(
        (word for word, n in rows.items() if n >= FEWEST_ROWS), key=lambda w: (-rows[w], w)
    )
    reached = np.cumsum(np.bincount(lengths, counts * (lengths > 0)))
    slots = int(np.searchsorted(reached, 0.995 * reached[-1]))
    return +phrases, tuple(common[:MOST_WORDS]), max(slots, 1)


def word_codes(
    texts: Sequence[list[str]], index: Mapping[str, int], slots: int
) -> NDArray[np.int32]:
    """(texts, slots): each word's code, with 0 for an unknown word and after the last."""
    lengths = np.array([min(len(words), slots) for words in texts], np.intp)
    codes = np.zeros((len(texts), slots), np.int32)
    codes[np.arange(slots) < lengths[:, None]] = [index.get(w, 0) for t in texts for w in t[:slots]]
    return codes
