"""A table that is too long to hold, and its encoding to a file."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from neurotab.data.problem import absurd_among
from neurotab.errors import NeurotabError
from neurotab.model.model import encode_rows
from neurotab.network.nodes import Array
from neurotab.storage.disk import store_runs
from neurotab.storage.interleaving import deal
from neurotab.tables import Encoding

STRETCH_ROWS = 500_000  # of a table on disk, the rows that are dealt or scored at a time


@dataclass(frozen=True)
class Chunks:
    """A table that is too long to hold, and has been studied already. No row has weight 0."""

    encoding: Encoding
    frames: Callable[[], Iterator[Any]]
    sample: Any  # a frame
    sample_rows: Array  # its rows' numbers
    folder: str | None  # for the encoded rows

    def stored(self, count: int, dtype: str, more: Array | None) -> tuple[Array, Array]:
        """The encoded rows, dealt, with any `more` below them; and where the absurd ones are."""
        absurd = [np.zeros(0, np.intp)]

        def runs() -> Iterator[tuple[int, Array]]:
            dealt = deal(self._encoded(count, dtype), count)
            for place, run in chain(dealt, [] if more is None else [(count, more)]):
                run = np.ascontiguousarray(run)
                if len(found := absurd_among(run, self.encoding.layout)):
                    absurd.append(place + found)
                yield place, run

        return store_runs(runs(), self.folder, count), np.sort(np.concatenate(absurd))

    def _encoded(self, count: int, dtype: str) -> Iterator[Array]:
        for frame in self.frames():
            count -= len(frame)
            yield encode_rows(self.encoding, frame, dtype)
        if count:
            raise NeurotabError("The file changed while it was being read.")
