"""A compact model's error and speed, beside its ensemble's and CatBoost's."""

import argparse
import time
from functools import partial

import pandas as pd
from scipy.stats import gmean

from benchmarks.accuracy.suite import load_split, tables, timed_fit
from benchmarks.decisions.quantiles import CLEAN_ROWS
from benchmarks.field.peers import build_peer
from benchmarks.field.suite import FieldSplit
from benchmarks.markdown import print_table
from benchmarks.speed.timing import best_seconds
from neurotab import TableClassifier, TableRegressor
from neurotab.engine.threads import thread_count

BATCH_ROWS = 100_000


def run(options: argparse.Namespace) -> None:
    """On the clean tables. Prediction is timed where all the columns are numbers."""
    rows, cores = [], thread_count(-1)
    for table in tables(options.clean):
        split = load_split(options.clean, table, CLEAN_ROWS)
        regression = split.task == "regression"
        model = (TableRegressor if regression else TableClassifier)(options.model)
        fitting, began = timed_fit(model, split, None), time.process_time()
        small = model.compact(split.x_train)
        row = [
            split.name,
            split.error(small) / split.error(model),
            (time.process_time() - began) / fitting,
        ]
        if all(map(pd.api.types.is_numeric_dtype, split.x_train.dtypes)):
            peer = build_peer("catboost", FieldSplit(**vars(split), text=[], time=None))[-1]
            peer.set_params(thread_count=cores).fit(split.x_train, split.y_train)
            batch = split.x_test.sample(BATCH_ROWS, replace=True, random_state=0)
            calls = [partial(each.predict, batch) for each in (model, small)]
            *ours, theirs = best_seconds(
                *calls, partial(peer.predict, batch, thread_count=cores), rounds=5
            )
            row += [theirs / seconds for seconds in ours]
        rows.append(row)
    means = [gmean([row[k] for row in rows if k < len(row)]) for k in range(1, 5)]
    head = [
        "Table",
        "Error over the ensemble's",
        "Time over the fit's",
        "The ensemble's rate over CatBoost's",
        "Compact's",
    ]
    print_table(head, [[*row, "", ""][:5] for row in [*rows, ["geometric mean", *means]]])
