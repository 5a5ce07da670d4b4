"""Learns to steer from a 30×32 image of a simulated road, and shows what each hidden unit does.

Four hidden units feed 30 outputs that run from sharp left to sharp right. The target is a hill of
activity around the right direction.
"""

import matplotlib.pyplot as plt
import numpy as np

from neurotab import graph, plot

IMAGE, DIRECTIONS, HIDDEN = (30, 32), 30, 4


def roads(count, random):
    """Noisy images, (count, 960), and for each the position of the right steering output."""
    far = np.linspace(1, 0, IMAGE[0])[:, None]  # the top of the image is far away
    across = np.linspace(-1, 1, IMAGE[1])
    offset, bend = random.uniform(-0.45, 0.45, (2, count, 1, 1))
    centre, half_width = offset + bend * far**2, 0.45 - 0.33 * far
    images = (np.abs(across - centre) < half_width) + random.normal(-0.3, 0.2, (count, *IMAGE))
    aim = (offset + 0.5 * bend).ravel() / 0.75  # the road's centre some way ahead, within ±1
    return images.reshape(count, -1), (aim + 1) / 2 * (DIRECTIONS - 1)


def run(count=2000, epochs=100):
    random = np.random.default_rng(0)
    images, directions = roads(count, random)
    hills = np.exp(-((np.arange(DIRECTIONS) - directions[:, None]) ** 2) / 10)

    wiring = graph.Builder(init="small")
    hidden = wiring.layer("hidden", wiring.input("camera", images.shape[1]), HIDDEN, "sigmoid")
    wiring.layer("steering", hidden, DIRECTIONS, "sigmoid")
    descent = graph.Descent(
        optimizer="sgd", learning_rate=0.1, momentum=0.9, batch_size=16, epochs=epochs, l2=1e-4
    )
    network = graph.train(wiring.build(), images, hills, descent).graph

    fresh, wanted = roads(500, random)
    outputs = graph.predict(network, fresh)
    figure, axes = plt.subplots(2, HIDDEN + 1, figsize=(13, 3.8), height_ratios=(1, 6))
    axes[0, 0].imshow(outputs[:1], cmap="gray")
    axes[1, 0].imshow(fresh[0].reshape(IMAGE), cmap="gray")
    axes[0, 0].set(title="steering outputs", xticks=[], yticks=[])
    axes[1, 0].set(xlabel="a fresh road", xticks=[], yticks=[])
    for unit, (top, bottom) in enumerate(axes.T[1:]):
        plot.unit_weights(network.nodes["steering"].weight[unit], (1, DIRECTIONS), ax=top)
        plot.unit_weights(network.nodes["hidden"].weight[:, unit], IMAGE, ax=bottom)
        top.set_title(f"unit {unit + 1}, to the outputs")
        bottom.set_xlabel("from the pixels")
    figure.tight_layout()
    return figure, np.abs(outputs.argmax(axis=1) - wanted).mean()


if __name__ == "__main__":
    figure, error = run()
    print(f"On fresh roads, the steering is off by {error:.2f} of {DIRECTIONS} positions")
    figure.savefig("steering.png")
