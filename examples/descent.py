"""Momentum hurries along a narrow valley, and incremental descent nears batch descent."""

import matplotlib.pyplot as plt
import numpy as np

from neurotab import graph


def run(epochs=80):
    random = np.random.default_rng(0)
    X = random.normal(0, [1, 0.2], (40, 2))  # unequal scales make the valley narrow
    y = X @ [1, 2] + random.normal(0, 0.5, 40)
    wiring = graph.Builder()
    wiring.layer("unit", wiring.input("x", 2), 1, weight=[-1, -1], bias=False)
    start = wiring.build()

    def train(**settings):
        descent = graph.Descent(optimizer="sgd", reduction="sum", shuffle=False, **settings)
        return graph.train(start, X, y, descent)

    def weights(**settings):
        return train(**settings).graph.nodes["unit"].weight[:, 0]

    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
    losses = {}
    for momentum in (0, 0.5, 0.8):
        history = train(learning_rate=0.01, momentum=momentum, epochs=epochs).history
        left.semilogy(history.epochs, history.training_loss, label=f"momentum {momentum}")
        losses[momentum] = history.loss
    left.set(xlabel="epoch", ylabel="loss", title="Batch descent at one step size")
    left.legend()

    # Each halving of the step gets twice the epochs, so all runs travel equally far.
    rates, gaps = 0.02 / 2 ** np.arange(7), []
    for rate in rates:
        journey = {"learning_rate": rate, "epochs": round(0.2 / rate)}
        gaps.append(np.linalg.norm(weights(batch_size=1, **journey) - weights(**journey)))
    right.loglog(rates, gaps, "o-")
    right.set(xlabel="step size", ylabel="distance between their weights")
    right.set_title("Incremental against batch descent")
    return figure, (losses, gaps)


if __name__ == "__main__":
    figure, (losses, gaps) = run()
    for momentum, loss in losses.items():
        print(f"Momentum {momentum}: final loss {loss:.4f}")
    print("Incremental to batch, as the step halves:", *(f"{gap:.1e}" for gap in gaps))
    figure.savefig("descent.png")
