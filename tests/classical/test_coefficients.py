"""Linear models against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse, special

from neurotab import Bagging, Net, NeurotabError, TableClassifier, TableRegressor
from neurotab.model.coefficients import coefficients

NAMES = ("income", "age", "member", "town=Bath", "town=Cork")


@pytest.fixture
def people():
    """A table, its design matrix with a leading constant, and a linear signal."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "town": random.choice(["Ayr", "Bath", "Cork"], 600, p=[0.5, 0.3, 0.2]),
            "member": random.random(600) < 0.4,
            "income": random.normal(52_000, 9_000, 600),
            "age": random.uniform(18, 80, 600),
        }
    )
    columns = [table.income, table.age, table.member, table.town == "Bath", table.town == "Cork"]
    design = np.column_stack([np.ones(600), *columns]).astype(float)
    return table, design, design @ [-3.5, 8e-5, -0.02, 0.7, 0.5, -0.6], random


def stacked(model):
    found = coefficients(model.model_)
    return np.vstack([found.intercept, found.weights])


def test_binary_logistic_regression_matches_logit(people):
    table, design, signal, random = people
    y = random.random(600) < special.expit(signal)
    model = TableClassifier(Net(hidden=())).fit(table, np.where(y, "yes", "no"))
    found = coefficients(model.model_)
    assert (found.names, found.outputs, found.link) == (NAMES, ("yes",), "logit")
    expected = sm.Logit(y, design).fit(disp=False).params
    np.testing.assert_allclose(stacked(model)[:, 0], expected, rtol=1e-5)


def test_multinomial_logistic_regression_matches_mnlogit(people):
    table, design, signal, random = people
    y = (np.outer(signal, [0, 1, -1]) + random.gumbel(size=(600, 3))).argmax(axis=1)
    found = stacked(TableClassifier(Net(hidden=())).fit(table, y))
    expected = sm.MNLogit(y, design).fit(disp=False).params
    np.testing.assert_allclose(found[:, 1:] - found[:, :1], expected, rtol=1e-5)


def test_row_weights_count_as_frequencies(people):
    table, design, signal, random = people
    y, weights = random.random(600) < special.expit(signal), random.integers(1, 5, 600)
    model = TableClassifier(Net(hidden=())).fit(table, y, weights)
    expected = sm.GLM(y * 1.0, design, sm.families.Binomial(), freq_weights=weights).fit().params
    np.testing.assert_allclose(stacked(model)[:, 0], expected, rtol=1e-5)


@pytest.mark.parametrize("scaling", ["standard", "range"])
def test_several_outputs_match_least_squares(people, scaling):
    table, design, signal, random = people
    y = pd.DataFrame({"a": 1e4 * signal + random.normal(0, 3e3, 600), "b": random.normal(size=600)})
    model = TableRegressor(Net(hidden=(), scaling=scaling)).fit(table, y)
    assert coefficients(model.model_).outputs == ("a", "b")
    np.testing.assert_allclose(stacked(model), np.linalg.lstsq(design, y)[0], rtol=1e-4)


def test_poisson_regression_has_coefficients_of_the_log_mean(people):
    table, design, signal, random = people
    y = random.poisson(np.exp(signal + 1))
    model = TableRegressor(Net(hidden=(), loss="poisson")).fit(table, y)
    assert coefficients(model.model_).link == "log"
    expected = sm.GLM(y, design, sm.families.Poisson()).fit().params
    np.testing.assert_allclose(stacked(model)[:, 0], expected, rtol=1e-5)


def test_sparse_columns_keep_their_units():
    random = np.random.default_rng(1)
    X = random.uniform(0, [1, 50, 900], (200, 3)) * (random.random((200, 3)) < 0.5)
    model = TableRegressor(Net(hidden=())).fit(sparse.csr_matrix(X), X @ [2, -0.3, 0.01] - 4)
    np.testing.assert_allclose(stacked(model)[:, 0], [-4, 2, -0.3, 0.01], rtol=1e-5)


def test_a_bag_of_linear_models_with_many_levels_gives_its_own_scores():
    random = np.random.default_rng(2)
    shops = [f"s{number}" for number in random.permutation(np.arange(2100) % 210)]
    table = pd.DataFrame({"x": random.normal(5, 2, 2100), "shop": shops})
    y = table.x + random.normal(size=2100) > 5
    bag = Bagging(Net(hidden=(), l2=1e-3, epochs=10), n=2, combine="logits")
    model = TableClassifier(bag, n_jobs=1).fit(table, y).model_
    found = coefficients(model)
    values = pd.get_dummies(table, prefix_sep="=")[list(found.names)].to_numpy(float)
    np.testing.assert_allclose(values @ found.weights + found.intercept, model.scores(table))


@pytest.mark.parametrize("net", [Net(4, epochs=1), Net((), scaling="robust"), Net((), ramps=3)])
def test_a_curved_model_is_refused(people, net):
    table, _, signal, random = people
    model = TableRegressor(net).fit(table, signal + random.normal(size=600))
    with pytest.raises(NeurotabError, match="not linear"):
        coefficients(model.model_)
