"""One hidden layer learns a continuous surface, and two a discontinuous one. Wider does better."""

import matplotlib.pyplot as plt
import numpy as np

from neurotab import Net, TableRegressor, plot


def waves(points):
    return np.sin(4 * points[:, 0]) * np.cos(3 * points[:, 1])


def terraces(points):
    disc = np.hypot(*(points - 0.35).T) < 0.45
    square = np.abs(points + 0.45).max(axis=1) < 0.35
    return 1.0 * disc - square


def run(widths=(1, 2, 4, 8, 16, 32), count=6000, epochs=300):
    points, fresh = np.random.default_rng(0).uniform(-1, 1, (2, count, 2))
    figure, axes = plt.subplots(1, 3, figsize=(15, 4.4), layout="constrained")
    errors = {}
    for ax, surface, depth in zip(axes, (waves, terraces), (1, 2), strict=False):
        name = surface.__name__
        errors[name] = []
        for width in widths:
            net = Net((width,) * depth, activation="sigmoid", learning_rate=0.05, weight_decay=0)
            model = TableRegressor(net.set_params(epochs=epochs)).fit(points, surface(points))
            errors[name].append(np.sqrt(np.mean((model.predict(fresh) - surface(fresh)) ** 2)))
        plot.decision_surface(model, points, ax=ax)
        ax.set(title=f"{name}, learned by hidden={net.hidden}", xlabel="x₁", ylabel="x₂")
        axes[2].loglog(widths, errors[name], "o-", label=f"{name}, depth {depth}")
    axes[2].set(xlabel="units in each hidden layer", ylabel="RMS error on fresh points")
    axes[2].set_xticks(widths, map(str, widths))
    axes[2].legend()
    return figure, errors


if __name__ == "__main__":
    figure, errors = run()
    for name, found in errors.items():
        print(f"{name}, as the width doubles:", *(f"{error:.3f}" for error in found))
    figure.savefig("expressiveness.png")
