"""A table that is too long to hold, and its encoding to a file."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from neurotab.learners.problem import absurd_among
from neurotab.model.model import encode_rows
from neurotab.network.nodes import Array
from neurotab.tables import Encoding
from neurotab.training.disk import store

STRETCH_ROWS = 500_000  # of a table on disk, the rows that are dealt or scored at a time


@dataclass(frozen=True)
class Pieces:
    """A table that is too long to hold, and has been studied already. No row has weight 0."""

    encoding: Encoding
    frames: Callable[[], Iterator[Any]]
    sample: Any  # a frame
    sample_rows: Array  # its rows' numbers
    folder: str | None  # for the encoded rows

    def stored(self, dtype: str, more: Array | None) -> tuple[Array, Array]:
        """The encoded rows with any `more` below them, and the numbers of the absurd ones."""
        absurd = []

        def parts() -> Iterator[Array]:
            start, own = 0, (encode_rows(self.encoding, frame, dtype) for frame in self.frames())
            for part in chain(own, [] if more is None else [more]):
                absurd.append(start + absurd_among(part, self.encoding.layout))
                start += len(part)
                yield part

        return store(parts(), self.folder), np.concatenate(absurd)
