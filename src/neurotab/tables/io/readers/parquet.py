"""A Parquet file or a folder of them, whole or in chunks."""

import io
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from neurotab.errors import NeurotabError
from neurotab.messages import quoted
from neurotab.tables.frames.table import with_categories

SIGNATURE = b"PAR1"
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(data: bytes) -> pl.DataFrame:
    return with_categories(pl.read_parquet(data), _pandas_categories(io.BytesIO(data)))


def _pandas_categories(source: Path | io.BytesIO) -> list[str]:
    with suppress(KeyError, TypeError, ValueError):  # only pandas writes this entry
        columns = json.loads(pl.read_parquet_metadata(source)["pandas"])["columns"]
        return [c["field_name"] for c in columns if c["pandas_type"] == "categorical"]
    return []


class ParquetFiles:
    """One table from a file, or from all those under a folder in the order of their names."""

    def __init__(self, path: Path) -> None:
        files = _files_under(path) if path.is_dir() else [path]
        self._scans = [_scan(file, file.relative_to(path).parts[:-1]) for file in files]
        names = set(self._scans[0].collect_schema())
        for file, scan in zip(files, self._scans, strict=True):
            if odd := names ^ set(scan.collect_schema()):
                raise NeurotabError(
                    f"Of the files {quoted(files[0].name)} and {quoted(file.name)}, only one has "
                    f"the column {quoted(min(odd))}."
                )
        self._schema = pl.concat(self._scans, how="diagonal_relaxed").collect_schema()
        self._heights: list[int] = [scan.select(pl.len()).collect().item() for scan in self._scans]
        with files[0].open("rb") as first:  # by its name, Polars would take [ and * for a pattern
            self._coded = _pandas_categories(first)  # type: ignore[arg-type]
        self.cells = sum(self._heights) * len(names)

    def chunks(self, cells: int) -> Iterator[pl.DataFrame]:
        """Of about this many cells each, and at least one chunk."""
        size = max(1, cells // max(len(self._schema), 1))
        waiting, room = [pl.DataFrame(schema=self._schema)], size
        for scan, height in zip(self._scans, self._heights, strict=True):
            start = 0
            while start < height:
                if not room:
                    yield self._joined(waiting)
                    waiting, room = waiting[:1], size
                count = min(room, height - start)
                waiting.append(scan.slice(start, count).collect())
                start, room = start + count, room - count
        yield self._joined(waiting)

    def _joined(self, frames: list[pl.DataFrame]) -> pl.DataFrame:
        return with_categories(pl.concat(frames, how="diagonal_relaxed"), self._coded)


def _files_under(folder: Path) -> list[Path]:
    """Names that start with _ or . are the writer's own records, such as _SUCCESS."""
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file() and not any(p[0] in "._" for p in file.relative_to(folder).parts)
    ]
    if not files:
        raise NeurotabError("It is a directory with no Parquet files.")
    for file in files:
        with file.open("rb") as opened:
            if opened.read(len(SIGNATURE)) != SIGNATURE:
                raise NeurotabError(
                    f"A directory must hold only Parquet files, and {quoted(file.name)} is not one."
                )
    return files


def _scan(file: Path, folders: tuple[str, ...]) -> pl.LazyFrame:
    """A folder named like year=2024 gives a column."""
    scan = pl.scan_parquet(file, glob=False, hive_partitioning=False)
    for name, equals, value in (map(unquote, folder.partition("=")) for folder in folders):
        if equals and name not in scan.collect_schema():
            scan = scan.with_columns(
                pl.lit(None if value == _NO_VALUE else value, pl.String).alias(name)
            )
    return scan
