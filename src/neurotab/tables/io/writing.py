"""Writing a table, chunk by chunk, to a file or to standard output."""

import gzip
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from neurotab.errors import NeurotabError
from neurotab.files import FilePath, atomic_write, check_writable
from neurotab.messages import terminal_safe
from neurotab.tables.frames.cells import without_pattern

# A spreadsheet runs text that begins so as a formula. A signed number is harmless.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_HARMLESS = r"^[+-]?([0-9][0-9.,]*([eE][+-]?[0-9]+)?%?|\.[0-9]+)?$"
_NOT_WRITTEN = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".zip", ".bz2", ".xz")


def check_output(path: FilePath | None, inputs: Iterable[FilePath] = ()) -> None:
    """Refuse, before any long work, a destination that `write_table` could not write."""
    if path is None or os.fspath(path) == "-":
        return
    if Path(path).suffix.lower() in _NOT_WRITTEN:
        raise NeurotabError(f"Cannot write {path}: name a .csv, .tsv, .csv.gz or .parquet file.")
    check_writable(path, inputs)


def write_table(
    frames: pl.DataFrame | Iterable[pl.DataFrame],
    path: FilePath | None = None,
    *,
    inputs: Iterable[FilePath] = (),
) -> None:
    """Write CSV, TSV or Parquet by extension, or CSV to standard output for None or "-".

    The file appears whole or not at all, and never replaces one of `inputs`.
    """
    chunks = [frames] if isinstance(frames, pl.DataFrame) else frames
    if path is None or os.fspath(path) == "-":
        _write_text(chunks, _to_standard_output, ",", on_terminal=sys.stdout.isatty())
        return
    check_output(path, inputs)
    name = Path(path).name.lower()
    with atomic_write(path) as temporary:
        if name.endswith((".parquet", ".pq")):
            _write_parquet(chunks, temporary)
            return
        separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
        with gzip.open(temporary, "wb") if name.endswith(".gz") else temporary.open("wb") as file:
            _write_text(
                chunks, lambda text: file.write(text.encode()), separator, on_terminal=False
            )


def _to_standard_output(text: str) -> None:
    """As UTF-8 whatever the locale, like a file."""
    sys.stdout.flush()
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.write(text.encode())
    else:
        sys.stdout.write(text)
    sys.stdout.flush()


def _write_text(
    chunks: Iterable[pl.DataFrame],
    write: Callable[[str], object],
    separator: str,
    on_terminal: bool,
) -> None:
    for number, chunk in enumerate(chunks):
        if number == 0:
            names = [
                _inert(pl.Series(str(i), [n]), on_terminal) for i, n in enumerate(chunk.columns)
            ]
            write(pl.DataFrame(names).write_csv(separator=separator, include_header=False))
        safe = pl.DataFrame([_inert(without_pattern(series), on_terminal) for series in chunk])
        write(safe.write_csv(separator=separator, include_header=False))


def _inert(series: pl.Series, on_terminal: bool) -> pl.Series:
    """Text that a spreadsheet, and if need be a terminal, will only display."""
    if series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Object, pl.Duration):
        texts = [None if value is None else str(value) for value in series.to_list()]
        series = pl.Series(series.name, texts, pl.String)
    if series.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return series
    text = series.cast(pl.String)
    if on_terminal:
        text = text.map_elements(terminal_safe, return_dtype=pl.String)
    risky = (text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)).fill_null(False)
    return ("'" + text).zip_with(risky, text).alias(series.name)


def _write_parquet(chunks: Iterable[pl.DataFrame], path: Path) -> None:
    """Polars cannot append to a Parquet file, so chunks wait on disk and are then joined."""
    # Windows keeps a file while Polars has it mapped, which must not cost the finished result.
    scratch = tempfile.TemporaryDirectory("", ".parts", path.parent, ignore_cleanup_errors=True)
    with scratch as folder, _system_errors():
        parts: list[Path] = []
        for chunk in chunks:
            parts.append(Path(folder, f"{len(parts)}.parquet"))
            chunk.write_parquet(parts[-1])
        if len(parts) == 1 and path.is_file():  # and not a pipe
            parts[0].replace(path)
        else:
            scans = [pl.scan_parquet(part, glob=False, hive_partitioning=False) for part in parts]
            pl.concat(scans or [pl.LazyFrame()], how="vertical_relaxed").sink_parquet(path)


@contextmanager
def _system_errors() -> Iterator[None]:
    """Polars tells of a full disk inside an error of its own."""
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        if cause := re.search(r"(\w[^:]*?)\.? \(os error \d+\)", str(error)):
            raise OSError(cause[1]) from error
        raise
