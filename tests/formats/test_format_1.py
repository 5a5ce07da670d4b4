"""The first release wrote the models in format1/ and their answers. They never change."""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from neurotab import load, read_table

FOLDER = Path(__file__).with_name("format1")
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
ROWS = pd.read_parquet(FOLDER / "rows.parquet")  # dates as text, with a zone and with an offset


@pytest.mark.filterwarnings("ignore::neurotab.NeurotabWarning")
@pytest.mark.parametrize("name", ANSWERS)
def test_it_answers_as_it_did_also_when_saved_again(name, tmp_path):
    old = load(FOLDER / f"{name}.ntab")
    old.save(tmp_path / "again.ntab")
    for model in (old, load(tmp_path / "again.ntab")):
        rows = read_table(FOLDER / "later.csv", like=model) if name == "from_a_file" else ROWS
        for method, expected in ANSWERS[name].items():
            found = getattr(model, method)(rows)
            if found.dtype.kind == "f":
                assert_allclose(found, expected, rtol=1e-4, atol=1e-5)
            else:
                assert_array_equal(found, expected)


@pytest.mark.filterwarnings("ignore::neurotab.NeurotabWarning")
def test_a_refit_keeps_the_loss_the_ignored_columns_and_the_kinds():
    model = load(FOLDER / "quantile.ntab").set_params(model="fast")
    assert (model.loss, model.ignore) == ("quantile:0.9", ["protected"])
    kinds = {c.name: c.kind for c in model.fit(ROWS, range(len(ROWS))).model_.encoding.used}
    assert kinds["floor"] == "category" and "protected" not in kinds


def test_the_threshold_is_among_the_settings():
    model = load(FOLDER / "binary.ntab")
    assert (model.threshold, model.positive) == (0.3, "no")
