"""Test error as a ratio to the better peer's on each table, and time to bagged LightGBM's.

python -m benchmarks.field FOLDER [--models fast,default] [--seeds 3]

LightGBM always runs, as the clock. CatBoost is slow, so its errors are taken from the folder's
peers.json, {table: {peer: {"error": ...}}}, if there is one and the split is the usual one.
"""

import argparse
import json
import warnings
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import gmean

from benchmarks.accuracy.ours import build_ours, honesty
from benchmarks.accuracy.suite import tables, timed_fit
from benchmarks.accuracy.summary import by_table
from benchmarks.field.peers import PEERS, build_peer
from benchmarks.field.suite import load_split
from benchmarks.markdown import print_table
from neurotab.scheduling.worker import compile_for

CLOCK = "lightgbm_bagged"


def run(options: argparse.Namespace, table: dict, models: list[str]) -> list[dict]:
    warnings.simplefilter("ignore")
    split, records = load_split(options.folder, table, options.split), []
    compile_for("float32")  # loading compiled code is not timed
    for name in models:
        for seed in range(1 if name in PEERS else options.seeds):
            if name in PEERS:
                model = build_peer(name, split)
            else:
                model = build_ours(name, split, seed).set_params(time=split.time)
            seconds = timed_fit(model, split, seed if options.shuffle_labels else None)
            record = {"table": split.name, "model": name, "seconds": seconds}
            record["error"] = split.error(model)
            records.append(record if name in PEERS else record | honesty(model, split))
    return records


def print_tables(records: pd.DataFrame, known: dict, groups: dict[str, str]) -> None:
    errors, seconds = by_table(records, "error"), by_table(records, "seconds")
    best = errors.filter(PEERS).min(axis=1)
    for table in best.index.intersection(known):
        best[table] = min(best[table], *(peer["error"] for peer in known[table].values()))
    ours = [model for model in errors if model not in PEERS]
    errors, times = errors[ours].div(best, axis=0), seconds[ours].div(seconds[CLOCK], axis=0)
    by_group, rows = errors.groupby(groups).agg(gmean), []
    for model in ours:
        fits, own = records[records.model == model], errors[model]
        honest = gmean(fits.cv_over_test), gmean(fits.cv_over_baseline)
        overall = gmean(own), own.max(), int((own < 1).sum()), gmean(times[model])
        rows.append([model, *overall, *by_group[model], *honest])
    head = ["Model", "Error", "Worst table", "Wins", "Time", *by_group.index]
    print_table([*head, "cv_score_ / test", "cv_score_ / baseline"], rows)
    rows = [
        [table, groups[table], f"{best[table]:.4g}", f"{seconds[CLOCK][table]:.2f}"]
        + [f"{errors[model][table]:.3f} ({times[model][table]:.2f})" for model in ours]
        for table in errors.index
    ]
    print_table(["Table", "Group", "The better peer's error", "LightGBM's seconds", *ours], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", default="fast,default")
    parser.add_argument("--seeds", type=int, default=3, help="of neurotab; a peer runs once")
    parser.add_argument("--only", help="names of tables or groups, with commas between")
    parser.add_argument("--split", type=int, default=0, help="another draw of the test rows")
    parser.add_argument("--shuffle-labels", action="store_true")
    parser.add_argument("--jobs", type=int, default=1, help="processes, each using one core")
    parser.add_argument("--save", type=Path, help="a CSV file for every fit's figures")
    options = parser.parse_args()
    file, only = options.folder / "peers.json", set((options.only or "").split(","))
    known = json.loads(file.read_text()) if file.exists() and not options.split else {}
    models = [*([CLOCK] if known else PEERS), *options.models.split(",")]
    chosen = [
        t for t in tables(options.folder) if not options.only or only & {t["name"], t["group"]}
    ]
    results = Parallel(options.jobs, batch_size=1)(delayed(run)(options, t, models) for t in chosen)
    records = pd.DataFrame([record for result in results for record in result])
    if options.save:
        records.to_csv(options.save, index=False)
    print_tables(records, known, {table["name"]: table["group"] for table in chosen})


if __name__ == "__main__":
    main()
