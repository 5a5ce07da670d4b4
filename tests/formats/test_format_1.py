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
