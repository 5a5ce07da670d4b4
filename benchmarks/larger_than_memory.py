"""Fits and predicts a generated table from disk and in memory, and compares the two. Linux only.

    python -m benchmarks.larger_than_memory [--rows 20000000] [--columns 64] [--memory-gb 2.5]

No limit is set in the kernel. A command's memory is taken as its own, plus the pages that the
system has cached of the table and of the command's temporary files. When that nears the allowance,
those cached pages are dropped, as they would be on a small machine. The peak seen is reported.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.markdown import print_table
from neurotab.formats.model_file import load_model

FILE_ROWS = 500_000
WATCH_SECONDS = 0.1
DROP_AT = 0.7  # of the allowance
PREDICT_WHOLE = """
import sys
from neurotab.report.predictions import Extras, answers
from neurotab.engine.threads import thread_count
from neurotab.formats.model_file import load_model
from neurotab.tables import read_table, write_table
model = load_model(sys.argv[1])
frame = read_table(sys.argv[2], like=model)
model.encoding.notes(frame)
write_table(answers(model, frame, Extras(), thread_count(-1)), sys.argv[3])
"""


@dataclass
class Run:
    seconds: float
    peak: int  # bytes
    read: int  # bytes that came from the disk


def generate(folder: Path, rows: int, columns: int) -> None:
    """Sorted by the target, which is the worst order for reading in blocks."""
    random = np.random.default_rng(0)
    folder.mkdir()
    for start in range(0, rows, FILE_ROWS):
        y = np.arange(start, min(start + FILE_ROWS, rows)) >= rows // 2
        x = random.random((columns, len(y)), np.float32)
        x[0] += 0.2 * y
        x[1] += 0.5 * np.where(y, x[2], 1 - x[2])
        frame = pl.DataFrame({f"c{i}": values for i, values in enumerate(x)} | {"y": y})
        frame.write_parquet(folder / f"{start:012}.parquet", compression="uncompressed")
    os.sync()


def cached_bytes(files: list[str]) -> int:
    listing = subprocess.run(["fincore", "-bno", "RES", *files], capture_output=True, text=True)
    return sum(map(int, listing.stdout.split()))


def drop_cached(files: list[str]) -> None:
    for name in files:
        with suppress(OSError), Path(name).open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def run(arguments: list[object], folder: Path, allowed: float) -> Run:
    """From a cold cache. With an infinite allowance, only the command's own memory is counted."""
    table = [str(file) for file in folder.glob("table/*")]
    drop_cached(table)
    began, peak, read = time.perf_counter(), 0, 0
    child = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while child.poll() is None:
        with suppress(psutil.Error, OSError):
            links = Path(f"/proc/{child.pid}/fd").iterdir()
            unnamed = {link.readlink(): str(link) for link in links}
            files = table + [link for to, link in unnamed.items() if to.parent == folder]
            cached = cached_bytes(files) if np.isfinite(allowed) else 0
            memory = child.memory_info()
            used = memory.rss - memory.shared + cached
            peak, read = max(peak, used), child.io_counters().read_bytes
            if used > DROP_AT * allowed:
                drop_cached(files)
        time.sleep(WATCH_SECONDS)
    if child.returncode:
        sys.exit(f"{arguments} failed")
    return Run(time.perf_counter() - began, peak, read)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--columns", type=int, default=64)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--hidden", default="64,64")
    parser.add_argument("--memory-gb", type=float, default=2.5)
    parser.add_argument("--folder", help="On a disk with room for twice the table.")
    options = parser.parse_args()
    rows, allowed = options.rows, options.memory_gb * 1e9
    print(f"Encoded: {rows * options.columns * 4 / 1e9:.2f} GB. Allowed: {allowed / 1e9:.2f} GB.\n")
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name).resolve()
        table, model, output = folder / "table", folder / "model.ntab", folder / "out.parquet"
        fit = ["-m", "neurotab", "fit", "-t", "y", "-o", model, "--model", "net"]
        fit += ["--set", f"epochs={options.epochs}", "--set", f"hidden={options.hidden}"]
        generate(folder / "few", 1000, options.columns)
        run([*fit, folder / "few"], folder, np.inf)  # compiles
        generate(table, rows, options.columns)
        predict = {
            "disk": ["-m", "neurotab", "predict", model, table, "-o", output],
            "memory": ["-c", PREDICT_WHOLE, model, table, output],
        }
        for where, limit, flag in (
            ("disk", allowed, f"{allowed / 1e9}GB"),
            ("memory", np.inf, "9TB"),
        ):
            fitting = run([*fit, table, "--memory", flag], folder, limit)
            summary = load_model(model).summary
            predicting = run(predict[where], folder, limit)
            assert pl.scan_parquet(output).select(pl.len()).collect().item() == rows
            trained = 0.8 * rows * options.epochs / summary.leaderboard[0]["seconds"]
            lines = [
                [name, f"{rows / r.seconds:,.0f}", r.seconds, r.peak / 1e9, r.read / 1e9]
                for name, r in (("fit", fitting), ("predict", predicting))
            ]
            lines.insert(1, ["its epochs alone", f"{trained:,.0f}", "", "", ""])
            print(f"From {where}: held-out log loss {summary.cv_score['log_loss']:.5f}\n")
            print_table(["command", "rows a second", "seconds", "peak GB", "GB read"], lines)


if __name__ == "__main__":
    main()
