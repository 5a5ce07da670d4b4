"""Small tables with a known answer, and small learners of every kind."""

import numpy as np
import pandas as pd

from neurotab import Bagging, Boosting, Net, Stacking, Trees

SMALL = Net(16, epochs=40, batch_size=32)
LEARNERS = {
    "net": SMALL,
    "linear": Net(hidden=()),
    "bagging": Bagging(SMALL, n=3, folds=3),
    "boosting": Boosting(Net(8, epochs=15, batch_size=32), rounds=8),
    "stacking": Stacking([Bagging(SMALL, n=2, folds=2), Bagging(Net(hidden=()), n=2, folds=2)]),
    "trees": Trees(4),
    "preset": "fast",
}


def sample(rows=300, seed=0):
    """A table and y = 2a − b + 2·[colour is red] + noise of size 0.3."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 2)), columns=["a", "b"])
    X["colour"] = random.choice(["red", "green", "blue"], rows)
    y = 2 * X.a - X.b + 2 * (X.colour == "red") + random.normal(0, 0.3, rows)
    return X, y.to_numpy()


def error(model, X, y):
    """The root mean squared error, over that of guessing the mean."""
    return np.sqrt(np.mean((model.predict(X) - y) ** 2)) / np.std(y)
