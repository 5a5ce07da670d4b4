"""Any frame ends in a finite prediction or a clear error."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from edge_cases.support import LEARNERS
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from neurotab import NeurotabError, TableClassifier, TableRegressor, load

CELLS = [
    st.floats(),
    st.floats(-5, 5),
    st.integers(-3, 3),
    st.integers(-(2**70), 2**70),
    st.booleans(),
    st.text(max_size=4),
    st.sampled_from(["a", "A", " b", "NA", "", "1,5", "12%", "007", "2024-01-31", "yes", "no"]),
    st.datetimes(dt.datetime(1700, 1, 1), dt.datetime(2200, 1, 1)),
    st.times(),
]
TARGETS = [st.floats(-1e300, 1e300), st.floats(0, 1), st.integers(0, 2), st.sampled_from("xyz")]


@st.composite
def problems(draw):
    rows, width = draw(st.integers(1, 30)), draw(st.integers(1, 4))

    def column(cells):
        return draw(st.lists(cells, min_size=rows, max_size=rows))

    kinds = [draw(st.sampled_from(CELLS)) for _ in range(width)]
    kinds = [kind | draw(st.sampled_from([kind, kind, st.none(), *CELLS[:6]])) for kind in kinds]
    frames = [pd.DataFrame({f"c{i}": column(kind) for i, kind in enumerate(kinds)}) for _ in "ab"]
    target = draw(st.integers(0, 3))
    return *frames, column(TARGETS[target]), TableRegressor if target < 2 else TableClassifier


@pytest.mark.filterwarnings("ignore::neurotab.NeurotabWarning")
@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(problem=problems(), name=st.sampled_from([name for name in LEARNERS if name != "preset"]))
def test_random_frames(tmp_path_factory, problem, name):
    table, new, y, estimator = problem
    try:
        model = estimator(LEARNERS[name], n_jobs=1).fit(table, y)
    except NeurotabError:
        return
    path = tmp_path_factory.getbasetemp() / "random.ntab"
    model.save(path)
    method = "predict" if estimator is TableRegressor else "predict_proba"
    answers = getattr(model, method)(table)
    assert np.isfinite(answers).all()
    assert_array_equal(getattr(load(path), method)(table), answers)
    try:
        assert np.isfinite(getattr(model, method)(new)).all()
    except NeurotabError as error:
        assert "Column" in str(error) or "column" in str(error)
