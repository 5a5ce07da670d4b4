"""Each example, at a small size, shows what it says it shows and draws it."""

import io
import runpy
from pathlib import Path

import matplotlib
import numpy as np
import polars as pl

matplotlib.use("Agg")

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, *arguments, **sizes):
    figure, result = runpy.run_path(str(EXAMPLES / f"{name}.py"))["run"](*arguments, **sizes)
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert all(ax.has_data() or ax.texts for ax in figure.axes)
    matplotlib.pyplot.close(figure)
    return result


def test_xor():
    assert run("xor").tolist() == [-1, 1, 1, -1]


def test_vowels(tmp_path):
    vowel, random = np.arange(400) % 10, np.random.default_rng(0)
    columns = {
        "speaker": np.arange(400) // 20,
        "vowel": np.array(list("iIeEaAoOuU"))[vowel],
        "f1": random.normal(300 + 150 * (vowel % 5), 20),
        "f2": random.normal(900 + 1000 * (vowel // 5), 90),
    }
    pl.DataFrame(columns).write_csv(tmp_path / "vowels.csv")
    assert run("vowels", tmp_path / "vowels.csv") > 0.9


def test_steering():
    assert run("steering", count=400, epochs=60) < 1.5  # always straight on is off by over 4


def test_descent():
    losses, gaps = run("descent", epochs=30)
    assert losses[0.8] < losses[0.5] < losses[0]
    assert 1.8 < gaps[-2] / gaps[-1] < 2.2  # the gap is of first order in the step size


def test_restarts():
    losses = run("restarts", restarts=6)
    assert losses[5][-1] > 1.2 * losses[5][0]
    assert losses[12][0] < losses[3][0] / 100


def test_expressiveness():
    for narrow, wide in run("expressiveness", widths=(2, 16), count=1500, epochs=150).values():
        assert wide < 0.6 * narrow
