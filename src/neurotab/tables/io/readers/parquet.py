"""A Parquet file or a folder of them, whole or in chunks."""

import base64
import io
import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import IO, Any

import polars as pl

from neurotab.errors import NeurotabError
from neurotab.messages import quoted
from neurotab.tables.frames.table import with_categories

_SIGNATURE = b"PAR1"
# In Arrow's schema, a time zone that is an offset of no whole number of hours.
_ODD_OFFSET = re.compile(rb"\x06\0\0\0([+-]\d\d:(?!00)\d\d)\0")
_NANOSECONDS = pl.Datetime("ns")
_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}


def is_parquet(head: bytes) -> bool:
    return head.startswith(_SIGNATURE) and b"\x00" in head


class ParquetFiles:
    """One table from a file, or from all those under a folder in the order of their numbers."""

    def __init__(self, path: Path | bytes) -> None:
        folder = path if isinstance(path, Path) and path.is_dir() else None
        files = [] if folder is None else _files_under(folder)
        metadata = _metadata(files[0] if files else path)
        self._coded, self.index = _pandas_roles(metadata)
        scans = _folder_scans(folder, files) if folder else [_scan(path, hive_partitioning=False)]
        self._scans = [(scan, scan.select(pl.len()).collect().item()) for scan in scans]
        whole = scans[0] if len(scans) == 1 else pl.concat(scans, how="diagonal_relaxed")
        self._schema = whole.collect_schema()
        self.cells: int = sum(height for _, height in self._scans) * len(self._schema)

    def chunks(self, cells: int) -> Iterator[pl.DataFrame]:
        """Of at most this many cells each."""
        size = max(1, cells // max(len(self._schema), 1))
        for scan, height in self._scans:
            for start in range(0, max(height, 1), size):
                rows = scan.slice(start, min(size, height - start)).collect()
                if len(self._scans) > 1:
                    rows = pl.concat([self._schema.to_frame(), rows], how="diagonal_relaxed")
                yield with_categories(rows, self._coded) if self._coded else rows


def read_parquet(path: Path | bytes) -> pl.DataFrame:
    return pl.concat(ParquetFiles(path).chunks(sys.maxsize))


def _metadata(path: Path | bytes) -> dict[str, str]:
    # By its name, Polars would take [ and * for a pattern.
    file: IO[bytes] = io.BytesIO(path) if isinstance(path, bytes) else path.open("rb")
    with file:
        try:
            metadata = pl.read_parquet_metadata(file)
            arrow_schema = base64.b64decode(metadata.get("ARROW:schema", ""))
        except (pl.exceptions.PolarsError, ValueError):
            raise NeurotabError("The Parquet file is damaged or cut short.") from None
    if offset := _ODD_OFFSET.search(arrow_schema):
        raise NeurotabError(
            f"Polars cannot read times with the offset {offset[1].decode()} from Parquet: save "
            "them with the name of their zone, such as Asia/Kolkata, or without a zone."
        )
    return metadata


def _pandas_roles(metadata: dict[str, str]) -> tuple[list[str], list[str]]:
    """The columns that hold categories, and those that were the index."""
    with suppress(KeyError, TypeError, ValueError):  # only pandas writes this entry
        saved = json.loads(metadata["pandas"])
        coded = [c["field_name"] for c in saved["columns"] if c["pandas_type"] == "categorical"]
        return coded, [name for name in saved["index_columns"] if isinstance(name, str)]
    return [], []


def _scan(files: Any, **options: Any) -> pl.LazyFrame:
    scan = pl.scan_parquet(files, glob=False, **options)
    schema = scan.collect_schema()
    for name, dtype in schema.items():
        if isinstance(dtype, pl.Decimal) and (dtype.precision or 0) > 38:
            raise NeurotabError(
                f"Column {quoted(name)} has decimals of {dtype.precision} digits, and Polars reads "
                "at most 38: save it as floating-point numbers."
            )
    times = [name for name, dtype in schema.items() if dtype == _NANOSECONDS]
    if not times or "ARROW:schema" in _metadata(files[0] if isinstance(files, list) else files):
        return scan
    if not (garbled := [name for name in times if _has_overflowed(scan, name)]):
        return scan
    schema.update(dict.fromkeys(times, pl.Datetime("us")))
    cast = pl.ScanCastOptions(datetime_cast="nanosecond-downcast")
    scan = pl.scan_parquet(files, glob=False, schema=schema, cast_options=cast, **options)
    for name in garbled:
        if not _holds(
            scan, (pl.selectors.by_name(name).dt.epoch("us").abs() > 2**63 // 1000).any()
        ):
            raise NeurotabError(
                f"Column {quoted(name)} has INT96 times outside the years 1678 to 2261, which this "
                "version of Polars cannot read: upgrade it, or save them in microseconds."
            )
    return scan


def _has_overflowed(scan: pl.LazyFrame, name: str) -> bool:
    """Spark's INT96 times are whole microseconds, and reach further than nanoseconds can.

    Polars clamps those to 2^63 - 1, or in older versions wraps them by a multiple of 2^64.
    """
    ticks = pl.selectors.by_name(name).dt.epoch("ns")
    is_wrapped = (ticks % 1000 != 0).any() & (ticks % 8 == 0).all()
    return _holds(scan, (ticks == 2**63 - 1).any() | is_wrapped)


def _holds(scan: pl.LazyFrame, claim: pl.Expr) -> bool:
    return bool(scan.select(claim).collect(engine="streaming").item())


def _files_under(folder: Path) -> list[Path]:
    """Names that start with _ or . are the writer's own records, such as _SUCCESS."""

    def by_number(file: Path) -> list[str]:
        return [re.sub(r"[0-9]+", lambda n: n[0].zfill(40), part) for part in file.parts]

    paths = sorted(folder.rglob("*"), key=by_number)
    if kind := next((_LOGS[path.name] for path in paths if path.name in _LOGS), None):
        raise NeurotabError(
            f"It is a {kind} table, whose folder also holds rows that were deleted or replaced: "
            "export the table to plain Parquet."
        )
    files = [
        file
        for file in paths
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
        scan = _scan(run, hive_partitioning=True, hive_schema=hive)
        scans.append(scan.drop(set(keys(folder)) - set(schema)))
        if odd := set(scans[0].collect_schema()) ^ set(scans[-1].collect_schema()):
            raise NeurotabError(
                f"Of the files {quoted(files[0].name)} and {quoted(run[0].name)}, only one has "
                f"the column {quoted(min(odd))}."
            )
    return scans
