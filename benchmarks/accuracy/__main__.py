"""Test error and processor time on one core, as ratios to CatBoost, over a folder of tables.

python -m benchmarks.accuracy FOLDER [--models default,lightgbm] [--seeds 3] [--plot FILE]
"""

import argparse
import warnings
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from benchmarks.accuracy.ours import build_ours, honesty
from benchmarks.accuracy.peers import PEERS, build_peer
from benchmarks.accuracy.suite import load_split, tables, timed_fit
from benchmarks.accuracy.summary import plot, print_tables
from neurotab.scheduling.worker import compile_for


def run(options: argparse.Namespace, table: dict, name: str) -> list[dict]:
    warnings.simplefilter("ignore")
    split, records = load_split(options.folder, table, options.rows), []
    compile_for("float32")  # loading compiled code is not timed
    for seed in range(1 if name in PEERS else options.seeds):
        model = build_peer(name, split) if name in PEERS else build_ours(name, split, seed)
        seconds = timed_fit(model, split, seed if options.shuffle_labels else None)
        record = {"table": split.name, "task": split.task, "model": name, "seconds": seconds}
        record["error"] = split.error(model)
        records.append(record if name in PEERS else record | honesty(model, split))
    return records


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", default="catboost,fast,default", help="the first is the base")
    parser.add_argument("--seeds", type=int, default=3, help="of neurotab; a peer runs once")
    parser.add_argument("--rows", type=int, default=8_000, help="the most training rows")
    parser.add_argument("--only", help="names of tables or tasks, with commas between")
    parser.add_argument("--shuffle-labels", action="store_true")
    parser.add_argument("--jobs", type=int, default=1, help="processes, each using one core")
    parser.add_argument("--save", type=Path, help="a CSV file for every fit's figures")
    parser.add_argument("--plot", type=Path, help="a picture of error against time")
    options = parser.parse_args()
    models, only = options.models.split(","), set((options.only or "").split(","))
    chosen = [
        t for t in tables(options.folder) if not options.only or only & {t["name"], t["task"]}
    ]
    jobs = [delayed(run)(options, table, name) for name in models for table in chosen]
    results = Parallel(options.jobs, batch_size=1)(jobs)
    records = pd.DataFrame([record for result in results for record in result])
    if options.save:
        records.to_csv(options.save, index=False)
    print_tables(records, models[0])
    if options.plot:
        plot(records, models[0], options.plot)


if __name__ == "__main__":
    main()
