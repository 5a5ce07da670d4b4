"""The training table with its target, weights and groups, and the options that shape a problem."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from neurotab.data.problem import absurd_among
from neurotab.data.splits import SplitPolicy
from neurotab.data.weights import sample_weights
from neurotab.engine.matrices import Matrix, stacked
from neurotab.engine.threads import run_together
from neurotab.model.model import CHUNK_VALUES, encode_rows
from neurotab.network.nodes import Array
from neurotab.storage.store import RowStore
from neurotab.tables import Batch, Encoding, Reading, row_count, take_rows
from neurotab.tables.frames.table import Table, open_chunks


@dataclass(frozen=True, kw_only=True)
class Options:
    """As the estimators name them."""

    task: Any = None  # "classification" or "regression"; None infers it from the target
    loss: str | None = None
    metric: str | None = None
    monotone: Any = None
    exposure: Any = None
    categorical: Any = None
    text: Any = None
    ignore: Any = None
    class_weight: Any = None
    threshold: float | None = None
    positive: Any = None
    keep_outliers: bool = False
    cv: Any = None
    time: Any = None
    gap: Any = None


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """A table in memory. `LongDataset` is one that is not."""

    table: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None
    # Gives the validation table and its target. A file is read as the encoding says.
    validation: Callable[[Encoding], tuple[Any, Any]] | None = None
    reading: Reading | None = None  # of the file that the table came from

    in_memory: ClassVar[bool] = True

    def arranged(
        self, truth: Array, policy: SplitPolicy
    ) -> tuple[Array, Array, Array, SplitPolicy]:
        """The numbers of the rows to train on, and their targets, weights and policy."""
        weights = sample_weights(self.sample_weight, len(truth))
        kept = np.flatnonzero(weights)
        return kept, truth[kept], weights[kept], policy.within(kept, len(truth))

    def only(self, rows: Array) -> "Dataset":
        return replace(self, table=take_rows(self.table, rows), y=take_rows(self.y, rows))

    def encoding(self, options: Options, threads: int) -> Encoding:
        return Encoding.fit(
            self.table,
            categorical=options.categorical,
            text=options.text,
            ignore=options.ignore,
            reading=self.reading,
            run=partial(run_together, workers=threads),
        )

    def stored(
        self, encoding: Encoding, dtype: str, more: Matrix | None, threads: int
    ) -> tuple[RowStore, Array]:
        """The encoded rows with any `more` below them, and the numbers of the absurd ones."""
        whole = threads == 1 or encoding.sparse or not encoding.layout.width
        rows = (
            encode_rows(encoding, self.table, dtype)
            if whole
            else self._encoded(encoding, dtype, threads)
        )
        rows = rows if more is None else stacked(rows, more)
        return RowStore(rows), absurd_among(rows, encoding.layout)

    def _encoded(self, encoding: Encoding, dtype: str, threads: int) -> Array:
        count, width = row_count(self.table), encoding.layout.width
        rows = np.empty((count, width), dtype)
        size = min(-(-count // threads), CHUNK_VALUES // width + 1)

        def encode(first: int, chunk: Table) -> None:
            rows[first : first + size] = encoding.encode_chunk(chunk, dtype, Batch())

        chunks = enumerate(open_chunks(self.table, size))
        run_together([partial(encode, index * size, chunk) for index, chunk in chunks], threads)
        return rows

    def sample(self) -> tuple[Any, Any]:
        """Rows that are at hand, and their target."""
        return self.table, self.y
