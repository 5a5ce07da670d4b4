"""The precision on test rows of a threshold that was chosen for 60%."""

import argparse

import numpy as np

from benchmarks.decisions.quantiles import splits
from benchmarks.markdown import print_table
from neurotab import NeurotabError, TableClassifier

PRECISION = 0.6
FEWEST_FLAGGED = 200  # test rows: with fewer, chance alone moves a precision by over 0.035


def run(options: argparse.Namespace) -> None:
    rows = []
    for split in splits(options, "binary"):
        rarer = split.y_train.value_counts().index[-1]
        model = TableClassifier(options.model, positive=rarer, time=split.time)
        try:
            expected = model.fit(split.x_train, split.y_train).choose_threshold(precision=PRECISION)
        except NeurotabError as refusal:
            print(f"{split.name}: {refusal}")
            continue
        flagged = model.predict(split.x_test) == rarer
        found = np.mean(split.y_test[flagged] == rarer)
        rows.append([split.name, int(flagged.sum()), expected["precision"], found])
    print_table(["Table", "Test rows flagged", "Expected precision", "On the test rows"], rows)
    judged = [row[3] for row in rows if row[1] >= FEWEST_FLAGGED]
    print(f"With {FEWEST_FLAGGED} rows flagged or more: {min(judged):.3f} to {max(judged):.3f}")
