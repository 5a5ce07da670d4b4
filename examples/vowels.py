"""Tells ten vowels apart by their first two formants, and draws the decision surface.

The file needs the columns f1, f2, vowel and speaker, as Peterson and Barney's (1952) data has.
"""

import argparse

import matplotlib.pyplot as plt

from neurotab import Net, TableClassifier, plot, read_table


def run(path, epochs=300):
    table = read_table(path)
    formants, vowels = table.select("f1", "f2"), table["vowel"]
    model = TableClassifier(Net(hidden=(16,), activation="sigmoid", epochs=epochs))
    model.fit(formants, vowels, groups=table["speaker"])  # so it is scored on unheard speakers

    figure, axes = plt.subplots(1, 2, figsize=(12, 5.5), width_ratios=(2, 1), layout="constrained")
    plot.decision_surface(model, formants, vowels, columns=("f1", "f2"), ax=axes[0])
    plot.learning_curves(model, ax=axes[1])
    return figure, model.cv_score_["accuracy"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="such as peterson_barney.csv")
    figure, accuracy = run(parser.parse_args().path)
    print(f"Accuracy on held-out speakers: {accuracy:.1%}")
    figure.savefig("vowels.png")
