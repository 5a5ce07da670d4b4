"""Deterding's vowels on their official split, beside Robinson's published single trials."""

import argparse
from statistics import median

from benchmarks.markdown import print_table
from neurotab import Net, TableClassifier, read_table

FEATURES = [f"x{number}" for number in range(1, 11)]
# Correct of 462, as given in the documentation of vowel.train in the R package ElemStatLearn.
PUBLISHED = {
    "single-layer perceptron": 154,
    "11 hidden units": 203,
    "22 hidden units": 206,
    "88 hidden units": 234,
    "nearest neighbour": 260,
}
# The classical recipe: one-of-K targets, squared error and incremental descent with momentum.
CLASSICAL = Net(
    88,
    activation="sigmoid",
    output_activation="sigmoid",
    loss="squared",
    init="fan_in",
    scaling="none",
    optimizer="sgd",
    learning_rate=0.1,
    momentum=0.9,
    batch_size=1,
    epochs=200,
    early_stopping=False,
)
MODELS = {
    "default": "default",
    "88 sigmoid units, other settings at their defaults": Net(88, activation="sigmoid"),
    "88 sigmoid units, classical backpropagation": CLASSICAL,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="deterding_vowel.csv")
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    table = read_table(arguments.path)
    train, test = (table.filter(split=split) for split in ("train", "test"))

    rows = [(f"published: {name}", correct, "") for name, correct in PUBLISHED.items()]
    for name, model in MODELS.items():
        counts = []
        for seed in range(arguments.seeds):
            fitted = TableClassifier(model, random_state=seed).fit(train[FEATURES], train["vowel"])
            counts.append(int((fitted.predict(test[FEATURES]) == test["vowel"].to_numpy()).sum()))
        rows.append((f"neurotab: {name}", median(counts), f"{min(counts)} to {max(counts)}"))
    print_table(
        ["Model", f"Correct of {len(test)}", "Percent", f"Range over {arguments.seeds} seeds"],
        [
            (name, f"{count:g}", f"{100 * count / len(test):.0f}", ends)
            for name, count, ends in rows
        ],
    )


if __name__ == "__main__":
    main()
