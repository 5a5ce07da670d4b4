"""The default preset on Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017), as a table of 784 numbers.

    python -m benchmarks.fashion FOLDER

FOLDER holds the four idx.gz files, as Debian's dataset-fashion-mnist installs them.
"""

import gzip
import sys
import time
from pathlib import Path

import numpy as np

from neurotab import TableClassifier


def read(folder: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    images, labels = (
        np.frombuffer(gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8)
        for name in ("images-idx3", "labels-idx1")
    )
    return images[16:].reshape(-1, 784), labels[8:]  # after each file's header


def main() -> None:
    folder = Path(sys.argv[1])
    training, began = read(folder, "train"), time.process_time()
    model = TableClassifier().fit(*training)
    seconds = time.process_time() - began
    print(*model.leaderboard_, sep="\n")
    print(f"{model.score(*read(folder, 't10k')):.2%} correct, in {seconds:.0f} processor seconds")


if __name__ == "__main__":
    main()
