"""The default preset on a long generated table, in memory and from disk, beside LightGBM.

python -m benchmarks.long_table [--rows 2000000]
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.field.peers import LightBag
from benchmarks.markdown import print_table
from benchmarks.speed.tables import mixed_table
from neurotab import TableClassifier
from neurotab.engine.threads import thread_count

TEST_ROWS = 100_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    count, cores = parser.parse_args().rows, thread_count(-1)
    warnings.simplefilter("ignore")
    frame, labels = mixed_table(count + TEST_ROWS)
    x, y = frame[:count], pd.Series(labels[:count])
    TableClassifier().fit(x[:2000], y[:2000])  # loads the code
    with tempfile.TemporaryDirectory() as folder:
        x.assign(y=y).to_parquet(path := Path(folder) / "table.parquet")
        fits: dict[str, Callable[[], object]] = {
            "In memory": lambda: TableClassifier().fit(x, y),
            "From disk": lambda: TableClassifier(memory="10MB").fit(path, "y"),
            "Five LightGBM folds": lambda: LightBag(False, {"n_jobs": cores}).fit(x, y),
        }
        rows = []
        for name, fit in fits.items():
            began, busy = time.perf_counter(), time.process_time()
            model = fit()
            seconds, busy = time.perf_counter() - began, time.process_time() - busy
            error = 1 - roc_auc_score(labels[count:], model.predict_proba(frame[count:])[:, 1])
            # If one core works alone for s seconds, busy = s + cores·(seconds − s).
            alone = (cores * seconds - busy) / max(cores - 1, 1) / busy
            rows.append([name, f"{seconds:.1f}", f"{error:.5f}", f"{alone:.1%}"])
    print_table(["Fit", "Seconds", "1 − AUC", "Share of the work that one core did alone"], rows)


if __name__ == "__main__":
    main()
