"""A narrow network ends in different local minima from different starts."""

import matplotlib.pyplot as plt
import numpy as np

from neurotab import Net, TableRegressor


def run(restarts=40):
    x = np.linspace(-3, 3, 200)[:, None]
    y = np.sin(3 * x[:, 0] + 1) + 0.3 * x[:, 0]
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
    right.plot(x, y, color="0.8", linewidth=6, label="target")
    losses = {}
    for width in (3, 5, 12):
        net = Net(width, activation="tanh", restarts=restarts, early_stopping=False)
        net.set_params(learning_rate=0.03, weight_decay=0, batch_size="full", epochs=4000)
        model = TableRegressor(net).fit(x, y)
        losses[width] = np.sort(model.start_losses_)
        left.semilogy(losses[width], "o", label=f"{width} hidden units")
        right.plot(x, model.predict(x), label=f"{width} hidden units")
    left.set(xlabel="starts, from best to worst", ylabel="final loss", title="Every start")
    right.set(xlabel="x", title="The best start")
    left.legend()
    right.legend()
    return figure, losses


if __name__ == "__main__":
    figure, losses = run()
    for width, found in losses.items():
        print(f"{width} hidden units: losses from {found[0]:.1e} to {found[-1]:.1e}")
    figure.savefig("restarts.png")
