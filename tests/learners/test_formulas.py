import numpy as np
import pandas as pd
import pytest

from neurotab import TableRegressor, Trees

pytestmark = pytest.mark.filterwarnings("ignore::neurotab.NeurotabWarning")

SIGNALS = {
    "debt / income": lambda t: (t.debt / t.income > 0.5) * 1.0,
    "start − end": lambda t: np.minimum(t.end - t.start, 8) / 4,
}


def table(seed):
    random = np.random.default_rng(seed)
    income, start = random.lognormal(10, 1.5, 3000), random.normal(0, 100, 3000)
    frame = pd.DataFrame({"debt": income * random.uniform(0, 1, 3000), "income": income})
    frame = frame.assign(start=start, end=start + random.uniform(0, 10, 3000))
    return frame.assign(other=random.normal(size=3000)), random.normal(0, 0.1, 3000)


@pytest.mark.parametrize("name", SIGNALS)
def test_trees_follow_a_ratio_or_a_difference_that_was_found(name):
    (frame, noise), new = table(0), table(1)[0]
    y, truth = SIGNALS[name](frame) + noise, SIGNALS[name](new)
    model = TableRegressor(Trees(crosses=True)).fit(frame, y)
    assert model.formulas_[0] == name and f"Added as columns: {name}" in model.model_.overview()[-1]
    assert (
        model.score(new, truth)
        > 0.97
        > 0.9
        > TableRegressor(Trees()).fit(frame, y).score(new, truth)
    )
    shares = dict(zip(frame, model.feature_importances_, strict=True))
    assert shares[name.split()[0]] + shares[name.split()[2]] > 0.9


def test_noise_has_no_formula_and_a_monotone_column_is_in_none():
    found = [TableRegressor(Trees(crosses=True)).fit(*table(seed)).formulas_ for seed in range(5)]
    assert not any(found)
    frame, noise = table(0)
    model = TableRegressor(Trees(crosses=True), monotone={"debt": 1})
    assert "debt" not in str(model.fit(frame, SIGNALS["debt / income"](frame) + noise).formulas_)
