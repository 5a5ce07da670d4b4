import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize

from neurotab import NeurotabError, TableRegressor

UNITS = np.array([0.01, 1000.0])  # of the simulator's two inputs
OPTIMUM = np.array([0.3, -0.2]) * UNITS


def simulator(rows):
    a, b = (rows / UNITS).T
    bowl = 1 + (a - 0.3) ** 2 + 2 * (b + 0.2) ** 2
    return np.column_stack([1e-3 * np.sin(2 * a + b), a * b, 1e6 * bowl])


def test_a_model_stands_in_for_a_simulator_inside_an_optimiser():
    rows, fresh = np.split(np.random.default_rng(0).uniform(-1, 1, (3500, 2)) * UNITS, [3000])
    model = TableRegressor(n_jobs=1).fit(rows, simulator(rows))
    errors = np.sqrt(np.mean((model.predict(fresh) - simulator(fresh)) ** 2, axis=0))
    assert (errors < 0.01 * simulator(fresh).std(axis=0)).all()

    def cost(point):
        row = [point * UNITS]
        return model.predict(row)[0, 2] / 1e6, model.jacobian(row)[0, 2] * UNITS / 1e6

    best = minimize(cost, [-0.7, 0.7], jac=True, bounds=[(-1, 1)] * 2)
    np.testing.assert_allclose(best.x, OPTIMUM / UNITS, atol=0.03)


@pytest.mark.parametrize("task", ["regression", "outputs", "binary", "multiclass", "multilabel"])
def test_the_jacobian_is_the_slope_of_the_answers(task, planted, fitted):
    rows, model = planted[0][:200], fitted(task)
    answer = getattr(model, "predict_proba", model.predict)
    found = model.jacobian(rows)
    assert found.shape[::2] == (200, 4) and not found[:, :, 3].any()  # the constant column
    for place, (name, step) in enumerate([("line", 0.02), ("bend", 0.002)]):
        above, below = (answer(rows.with_columns(pl.col(name) + d)) for d in (step, -step))
        slopes = (above - below).reshape(200, -1) / (2 * step)
        # The few rows that straddle the corner of a ramp differ.
        misses = np.quantile(np.abs(found[:, :, place] - slopes), 0.95, axis=0)
        assert (misses <= 0.005 * np.abs(slopes).max(axis=0)).all()
    np.testing.assert_array_equal(model.jacobian(rows, ["bend", "line"]), found[:, :, [1, 0]])


def test_only_numbers_have_slopes(planted, fitted):
    with pytest.raises(NeurotabError, match="'shop' is not numbers"):
        fitted("regression").jacobian(planted[0], ["shop"])
    assert fitted("regression").jacobian(planted[0][:0]).shape == (0, 1, 4)
