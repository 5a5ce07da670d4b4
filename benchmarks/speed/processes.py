"""What must be measured in a fresh process: compiling, starting up, growth and memory."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.speed.tables import mixed_table
from benchmarks.speed.timing import best_seconds

FIRST_FITS = {
    "the default preset": "TableRegressor().fit(x, x[:, 0] * x[:, 1])",
    "a float64 MLP and its prediction": "MLPRegressor(max_iter=1).fit(x, x[:, 0]).predict(x)",
}
FIRST_RUN = """
import numpy as np, neurotab
x = np.random.default_rng(0).normal(size=(300, 5))
neurotab.{}
"""
GROWTH = """
import time, tracemalloc, neurotab
from benchmarks.speed.tables import mixed_table
neurotab.TableClassifier("fast").fit(*mixed_table(99))
table = mixed_table(**{})
tracemalloc.start()
began = time.process_time()
neurotab.TableClassifier("fast", n_jobs=1).fit(*table)
print(time.process_time() - began, tracemalloc.get_traced_memory()[1])
"""
MEMORY = """
import resource, numpy as np, neurotab
x = np.random.default_rng(0).standard_normal((1_000_000, 100), np.float32)
model = neurotab.TableRegressor("fast").fit(x, x[:, 0] * x[:, 1])
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3)
import tracemalloc
tracemalloc.start()
model.predict(x)
print(tracemalloc.get_traced_memory()[1] / 1e6)
"""


def python(*arguments: object, **environment: str) -> str:
    command, environment = [sys.executable, *map(str, arguments)], os.environ | environment
    return subprocess.run(
        command, env=environment, check=True, capture_output=True, text=True
    ).stdout


def first_run(cores: int, seed: int) -> list[tuple[str, str]]:
    rows = []
    for name, fit in FIRST_FITS.items():
        with tempfile.TemporaryDirectory() as cache:
            run = partial(python, "-c", FIRST_RUN.format(fit), NEUROTAB_CACHE=cache)
            cold, warm = best_seconds(run, run, rounds=1)
        rows.append((f"Compiling on the first run, {name}", f"{cold - warm:.1f} s"))
    return rows


def later_runs(cores: int, seed: int) -> list[tuple[str, str]]:
    frame, labels = mixed_table(1_000)
    with tempfile.TemporaryDirectory() as folder:
        table, model = Path(folder) / "table.csv", Path(folder) / "model.ntab"
        frame.assign(y=labels).to_csv(table, index=False)
        python("-m", "neurotab", "fit", table, "--target", "y", "-o", model)
        predict = partial(python, "-m", "neurotab", "predict", model, table)
        imports = partial(python, "-c", "import sklearn.neural_network, pandas")
        ours, theirs = best_seconds(predict, imports, rounds=7)
    figure = f"{ours:.2f} s against {theirs:.2f} s"
    return [("`neurotab predict` on 1,000 rows, against importing scikit-learn and pandas", figure)]


def growth(cores: int, seed: int) -> list[tuple[str, str]]:
    rows, base = [], {"rows": 20_000, "numbers": 12, "levels": 500, "classes": 5}
    seconds, memory = map(float, python("-c", GROWTH.format(base)).split())
    for name in base:
        more = list(map(float, python("-c", GROWTH.format(base | {name: 10 * base[name]})).split()))
        rows.append(
            (f"10× the {name}", f"{more[0] / seconds:.1f}× time, {more[1] / memory:.1f}× memory")
        )
    return rows


def memory(cores: int, seed: int) -> list[tuple[str, str]]:
    fitting, predicting = map(float, python("-c", MEMORY).split())
    return [
        ("Peak memory of `fit` on 1,000,000 × 100 (400 MB, included)", f"{fitting:,.0f} MB"),
        ("Memory that `predict` on it allocates", f"{predicting:,.0f} MB"),
    ]
