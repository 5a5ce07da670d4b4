"""A Parquet file or a folder of them, whole or in chunks."""

import io
import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import IO

import polars as pl

from neurotab.errors import NeurotabError
from neurotab.messages import quoted
from neurotab.tables.frames.table import with_categories

_SIGNATURE = b"PAR1"


def is_parquet(head: bytes) -> bool:
    return head.startswith(_SIGNATURE) and b"\x00" in head


class ParquetFiles:
    """One table from a file, or from all those under a folder in the order of their names."""

    def __init__(self, path: Path | bytes) -> None:
        if isinstance(path, Path) and path.is_dir():
            files = _files_under(path)
            scans, path = _folder_scans(path, files), files[0]
        else:
            scans = [pl.scan_parquet(path, glob=False, hive_partitioning=False)]
        # By its name, Polars would take [ and * for a pattern.
        with io.BytesIO(path) if isinstance(path, bytes) else path.open("rb") as first:
            self._coded = _pandas_categories(first)
        schema = pl.concat(scans, how="diagonal_relaxed").collect_schema()
        self._empty = pl.DataFrame(schema=schema)
        self._scans = [(scan, scan.select(pl.len()).collect().item()) for scan in scans]
        self.cells: int = sum(height for _, height in self._scans) * len(schema)

    def chunks(self, cells: int) -> Iterator[pl.DataFrame]:
        """Of at most this many cells each."""
        size = max(1, cells // max(self._empty.width, 1))
        for scan, height in self._scans:
            for start in range(0, max(height, 1), size):
                rows = [self._empty, scan.slice(start, min(size, height - start)).collect()]
                yield with_categories(pl.concat(rows, how="diagonal_relaxed"), self._coded)


def read_parquet(path: Path | bytes) -> pl.DataFrame:
    return pl.concat(ParquetFiles(path).chunks(sys.maxsize))


def _pandas_categories(file: IO[bytes]) -> list[str]:
    with suppress(KeyError, TypeError, ValueError):  # only pandas writes this entry
        columns = json.loads(pl.read_parquet_metadata(file)["pandas"])["columns"]
        return [c["field_name"] for c in columns if c["pandas_type"] == "categorical"]
    return []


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
            if opened.read(len(_SIGNATURE)) != _SIGNATURE:
                raise NeurotabError(
                    f"A directory must hold only Parquet files, and {quoted(file.name)} is not one."
                )
    return files


def _folder_scans(folder: Path, files: list[Path]) -> list[pl.LazyFrame]:
    """One for each run of files with the same types. A folder named like year=2024 is a column."""

    def keys(path: Path) -> list[str]:
        return [part.partition("=")[0] for part in path.parts if "=" in part]

    def layout(file: Path) -> tuple[pl.Schema, list[str]]:
        scan = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        return scan.collect_schema(), keys(file.parent)

    scans: list[pl.LazyFrame] = []
    for (schema, names), group in groupby(files, layout):
        run = list(group)
        hive = {name: schema.get(name, pl.String()) for name in names}
        scan = pl.scan_parquet(run, glob=False, hive_partitioning=True, hive_schema=hive)
        scans.append(scan.drop(set(keys(folder)) - set(schema)))
        if odd := set(scans[0].collect_schema()) ^ set(scans[-1].collect_schema()):
            raise NeurotabError(
                f"Of the files {quoted(files[0].name)} and {quoted(run[0].name)}, only one has "
                f"the column {quoted(min(odd))}."
            )
    return scans
