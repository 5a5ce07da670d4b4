"""Seconds for each call that users make, on a table of a usual size and on ten times that.

python -m benchmarks.features [--rows 10000]
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.markdown import print_table
from benchmarks.speed.tables import mixed_table
from neurotab import TableClassifier, TableRegressor, load


def calls(rows: int, folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    frame, ranks = mixed_table(rows, classes=100)
    random, labels = np.random.default_rng(0), ranks >= 70
    words = np.array([f"word{n}" for n in range(2000)])[random.zipf(1.3, (rows, 12)) % 2000]
    day = pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(900, size=rows), "D")
    years = random.uniform(0.1, 1, rows)
    claims = random.gamma(random.poisson(years * ranks / 200), 1000)
    frame.assign(y=labels).to_csv(table := folder / "table.csv", index=False)
    classes, numbers = TableClassifier(), TableRegressor()
    yield "`fit`, two classes", lambda: classes.fit(frame, labels)
    yield "`fit` on a CSV file", lambda: TableClassifier().fit(table, "y")
    yield (
        "`fit` with a text column",
        lambda: TableClassifier().fit(frame.assign(text=list(map(" ".join, words))), labels),
    )
    yield "`fit` with `monotone`", lambda: TableClassifier(monotone={"x0": 1}).fit(frame, labels)
    yield (
        "`fit` with `metric`",
        lambda: TableClassifier(metric="average_precision").fit(frame, labels),
    )
    yield (
        "`fit` with `time` and `gap`",
        lambda: TableClassifier(time="day", gap="7d").fit(frame.assign(day=day), labels),
    )
    yield "`fit`, a number", lambda: numbers.fit(frame, ranks)
    yield (
        "`fit` with Tweedie's loss and `exposure`",
        lambda: TableRegressor(loss="tweedie", exposure="years").fit(
            frame.assign(years=years), claims
        ),
    )
    yield "`predict_proba`", lambda: classes.predict_proba(frame)
    yield "`predict_quantiles`", lambda: numbers.predict_quantiles(frame)
    yield "`evaluate` on the file", lambda: classes.evaluate(table)
    yield "`choose_threshold`", lambda: classes.choose_threshold(recall=0.8)
    yield "`feature_importances_`", lambda: classes.feature_importances_
    yield "`explain`, a tenth of the rows", lambda: classes.explain(frame[: rows // 10])
    yield (
        "Reasons for as many",
        lambda: classes.write_predictions(frame[: rows // 10], folder / "out.csv", explain=True),
    )
    yield "`report`", lambda: classes.report(frame, labels, folder / "report.html")
    yield "`compact`", lambda: classes.compact(frame)
    yield "`save` and `load`", lambda: (classes.save(folder / "m.ntab"), load(folder / "m.ntab"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    rows, seconds = parser.parse_args().rows, dict[str, list[float]]()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        for count in (2_000, rows, 10 * rows):  # the first only loads the code
            for name, call in calls(count, Path(folder)):
                began = time.perf_counter()
                call()
                seconds.setdefault(name, []).append(time.perf_counter() - began)
    print_table(
        ["Call", f"{rows:,} rows", f"{10 * rows:,} rows"],
        [[name, *own[1:]] for name, own in seconds.items()],
    )


if __name__ == "__main__":
    main()
