"""Notes that count something, and can be added up over the chunks of a long file."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Self

from neurotab.errors import NeurotabWarning
from neurotab.messages import counted, listed, quoted

_EXAMPLES = 3

Notify = Callable[[Iterable[str]], None]  # takes notes for the user


class CountedNote(str):
    """`words` makes the sentence from a number and a list of examples.

    Notes with the same `subject` tell of the same thing.
    """

    subject: object
    number: int
    examples: Sequence[object]
    words: Callable[[int, str], str]

    def __new__(
        cls,
        subject: object,
        number: int,
        words: Callable[[int, str], str],
        examples: Sequence[object] = (),
    ) -> Self:
        quote = any(isinstance(example, str) for example in examples[:1])
        note = super().__new__(cls, words(number, listed(examples, _EXAMPLES, quote)))
        note.subject, note.number, note.words = subject, number, words
        note.examples = examples[:_EXAMPLES]
        return note

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def column_note(name: str, count: int, noun: str, what: str, examples: Sequence[str] = ()) -> str:
    def words(count: int, shown: str) -> str:
        return f"Column {quoted(name)} has {counted(count, noun)}{what}{shown and f' ({shown})'}."

    return CountedNote((name, what), count, words, examples)


def stray_subject(name: str, kind: str) -> tuple[str, str]:
    return name, f" that cannot be read as a {kind}, taken as gaps"


def stray_note(name: str, kind: str, cells: int, words: Sequence[str]) -> str:
    return column_note(name, cells, "value", stray_subject(name, kind)[1], words)


class Notes:
    """Each note once, in the order of its first appearance."""

    def __init__(self) -> None:
        self._by_subject: dict[object, str] = {}

    def add(self, notes: Iterable[str]) -> None:
        for note in notes:
            subject = note.subject if isinstance(note, CountedNote) else note
            earlier = self._by_subject.get(subject)
            if isinstance(earlier, CountedNote) and isinstance(note, CountedNote):
                examples = list(dict.fromkeys([*earlier.examples, *note.examples]))[:_EXAMPLES]
                note = CountedNote(subject, earlier.number + note.number, earlier.words, examples)
            self._by_subject[subject] = note

    def count(self, subject: object) -> int:
        return getattr(self._by_subject.get(subject), "number", 0)

    def lines(self) -> list[str]:
        return list(self._by_subject.values())


@contextmanager
def gathered_notes(notify: Notify) -> Iterator[Notes]:
    """Adds up the notes on a file's chunks, and passes them on at the end or before an error."""
    notes = Notes()
    try:
        yield notes
    except BrokenPipeError:  # which ends quietly
        notes = Notes()
        raise
    finally:
        notify(notes.lines())


@contextmanager
def warned_notes() -> Iterator[Notify]:
    """For a public function: each note becomes a warning to its caller."""
    notes: list[str] = []
    yield notes.extend
    warn_of(notes, stacklevel=5)


def warn_of(notes: Iterable[str], stacklevel: int) -> None:
    merged = Notes()
    merged.add(notes)
    for note in merged.lines():
        warnings.warn(str(note), NeurotabWarning, stacklevel=stacklevel)
