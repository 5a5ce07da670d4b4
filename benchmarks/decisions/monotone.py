"""1 − AUC with the constraints that a lender or an insurer would ask for."""

import argparse

import numpy as np

from benchmarks.accuracy.suite import tables, timed_fit
from benchmarks.field.peers import build_peer
from benchmarks.field.suite import load_split
from benchmarks.markdown import print_table
from neurotab import TableClassifier

# Of the chance of the second class, which is a default, a good record and a claim.
LATE = dict.fromkeys(["PAY_0", "PAY_2", "PAY_3", "PAY_4", "PAY_5", "PAY_6"], 1)
RECORD = {"ExternalRiskEstimate": 1, "PercentTradesNeverDelq": 1, "NetFractionRevolvingBurden": -1}
CASES = [
    ("credit_card_default", LATE | {"LIMIT_BAL": -1}),
    ("credit_card_default", LATE | {"LIMIT_BAL": -1} | {f"PAY_AMT{i}": -1 for i in range(1, 7)}),
    ("heloc", RECORD),
    (
        "heloc",
        RECORD
        | dict.fromkeys(["MSinceOldestTradeOpen", "AverageMInFile", "NumSatisfactoryTrades"], 1)
        | dict.fromkeys(["NumTrades60Ever/DerogPubRec", "NumTrades90Ever/DerogPubRec"], -1)
        | dict.fromkeys(["NumInqLast6M", "NumBank/NatlTradesWHighUtilization"], -1),
    ),
    ("fremtpl2", {"BonusMalus": 1, "Exposure": 1, "Density": 1}),
]


def run(options: argparse.Namespace) -> None:
    known, rows = {table["name"]: table for table in tables(options.field)}, []
    for name, monotone in CASES:
        split = load_split(options.field, known[name])
        signs = [monotone.get(column, 0) for column in split.x_train]
        peer = build_peer("lightgbm_bagged", split, monotone_constraints=signs)
        figures = []
        for models in (
            [peer],
            *(
                [
                    TableClassifier(options.model, monotone=own, random_state=seed, n_jobs=1)
                    for seed in range(options.seeds)
                ]
                for own in (monotone, None)
            ),
        ):
            runs = [(timed_fit(model, split, None), split.error(model)) for model in models]
            seconds, error = np.mean(runs, axis=0)
            figures.append(f"{error:.4f} ({seconds:.1f} s)")
        rows.append([name, len(monotone), *figures])
    print_table(["Table", "Constraints", "LightGBM", "neurotab", "neurotab without them"], rows)
