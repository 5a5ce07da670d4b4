"""Column names: tidying them, and finding the one that a user or a model means."""

import difflib
from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral

from neurotab.errors import NeurotabError
from neurotab.messages import listed, quoted
from neurotab.tables.labels import tidy

ColumnChoice = str | int | Iterable[str | int] | None


def positional_name(position: int) -> str:
    return f"column_{position}"


def unique_names(names: Iterable[object]) -> list[str]:
    """Names without padding. An empty one goes by position; repeats become `a`, `a_2`, `a_3`."""
    tidied = [tidy(str(name)) or positional_name(i) for i, name in enumerate(names)]
    taken = set(tidied)
    if len(taken) == len(tidied):
        return tidied
    uses: Counter[str] = Counter()
    for position, name in enumerate(tidied):
        uses[name] += 1
        if uses[name] > 1:
            while f"{name}_{uses[name]}" in taken:
                uses[name] += 1
            tidied[position] = f"{name}_{uses[name]}"
            taken.add(tidied[position])
    return tidied


def locate(names: Sequence[str], wanted: Sequence[str]) -> list[int | None]:
    """Where each wanted name is. Another letter case will do if it cannot be another column."""
    exact = {name: position for position, name in enumerate(names)}
    if all(name in exact for name in wanted):
        return [exact[name] for name in wanted]
    claimed = set(wanted)
    spare = {name.casefold(): i for name, i in exact.items() if name not in claimed}
    offered = Counter(name.casefold() for name in exact if name not in claimed)
    asked = Counter(name.casefold() for name in claimed if name not in exact)
    folded = {key: i for key, i in spare.items() if offered[key] == 1 == asked[key]}
    return [exact.get(name, folded.get(name.casefold())) for name in wanted]


def find_column(names: Sequence[str], wanted: str | int) -> int:
    """The position of a column given by name, or by position from 0."""
    if isinstance(wanted, Integral) and not isinstance(wanted, bool):
        if not -len(names) <= int(wanted) < len(names):
            raise NeurotabError(f"There is no column {wanted}: the table has {len(names)}.")
        return int(wanted) % len(names)
    name = tidy(str(wanted))
    for position in locate(names, [name, f"column_{name}"]):
        if position is not None:
            return position
    similar = nearest(names, name)
    hint = f"nearest names are {listed(similar)}" if similar else f"columns are {listed(names, 12)}"
    raise NeurotabError(f"There is no column {quoted(name)}; the {hint}.")


def find_columns(names: Sequence[str], wanted: ColumnChoice) -> set[int]:
    if wanted is None:
        return set()
    several = wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    return {find_column(names, one) for one in several}


def nearest(names: Sequence[str], misspelt: str) -> list[str]:
    by_key = {name.casefold(): name for name in names}
    keys = difflib.get_close_matches(misspelt.casefold(), by_key, n=3, cutoff=0.5)
    return [by_key[key] for key in keys]
