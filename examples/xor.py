"""No single unit computes XOR, but two sign units feeding a third do. Nothing is trained."""

import matplotlib.pyplot as plt
import numpy as np

from neurotab import graph, plot

CORNERS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])


def run():
    wiring = graph.Builder()
    x = wiring.input("x", 2)
    either = wiring.layer("either", x, 1, "sign", weight=[1, 1], bias=1)
    both = wiring.layer("both", x, 1, "sign", weight=[1, 1], bias=-1)
    wiring.layer("xor", [either, both], 1, "sign", weight=[1, -1], bias=-1)
    network = wiring.build()

    figure, axes = plt.subplots(1, 4, figsize=(14, 3.6), layout="constrained")
    plot.diagram(network, ax=axes[0])
    across, up = np.meshgrid(*[np.linspace(-2, 2, 200)] * 2)
    plane = graph.trace(network, np.column_stack([across.ravel(), up.ravel()])).outputs
    corners = graph.trace(network, CORNERS).outputs
    for ax, name in zip(axes[1:], ("either", "both", "xor"), strict=True):
        ax.pcolormesh(across, up, plane[name].reshape(up.shape), cmap="RdBu_r", alpha=0.35)
        ax.scatter(*CORNERS.T, c=corners[name], cmap="RdBu_r", s=90, edgecolors="black")
        ax.set(title=f"{name}: red is +1", xlabel="x₁", ylabel="x₂", aspect="equal")
    return figure, corners["xor"][:, 0]


if __name__ == "__main__":
    figure, outputs = run()
    for corner, output in zip(CORNERS, outputs, strict=True):
        print(corner, "->", output)
    figure.savefig("xor.png")
