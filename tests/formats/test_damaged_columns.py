"""Whatever a model's file says of its columns, a table gets an answer or a clear error."""

import random

import numpy as np
import pandas as pd
import pytest

from neurotab import Net, NeurotabError, TableClassifier, TableFile, load
from neurotab.formats.model_file import pack, unpack

ODD = [None, True, -1, 0, 3, 2**62, 0.5, -1e308, 1e308, 1e-320, "", [], ["1"], {}, "\0", "../x"]
ODD += [",", "ymd", "mdy", "h:m", "%", "date", "time", "boolean", "+23:59", "Asia", "Asia/Tokyo"]
ODD += ["datetime64[ns]", ["x", "y"], [1, 2]]
FIELDS = ["zone", "last_year", "unit", "decimal", "odd_cells", "markers", "dates", "separator"]


def fitted(folder):
    days = pd.date_range("2024", periods=40, freq="99h", tz="Europe/Oslo")
    columns = {"at": days.astype(str) + " Europe/Oslo", "born": days.strftime("%d/%m/%y")}
    columns |= {"wait": [f"{k}:30" for k in range(40)], "cost": [f"{k},5 €" for k in range(40)]}
    table = pd.DataFrame(columns).assign(c=["a", "-9"] * 20, y=["2024-01-01", "2024-02-01"] * 20)
    table.to_csv(folder / "t.csv", sep=";", index=False)
    model = TableClassifier(Net(2, epochs=1)).fit(TableFile(folder / "t.csv", missing=-9), "y")
    model.save(folder / "m.ntab")
    return (folder / "m.ntab").read_bytes(), table


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    return [place for key in keys for place in [(value, key), *places(value[key])]]


def answers_when_damaged(chance, content, table, folder):
    description, arrays = unpack(content)
    for _ in range(chance.randint(1, 2)):
        container, key = chance.choice(places([description["encoding"], description["target"]]))
        is_new = isinstance(container, dict) and chance.random() < 0.4
        container[chance.choice(FIELDS) if is_new else key] = chance.choice(ODD)
    (folder / "m.ntab").write_bytes(pack(description, arrays))
    try:
        model = load(folder / "m.ntab")
        for X in (table, folder / "t.csv"):
            assert np.isfinite(model.predict_proba(X)).all() and len(model.predict(X)) == 40
    except NeurotabError:
        return False
    return True


@pytest.mark.filterwarnings("ignore::neurotab.NeurotabWarning", "ignore::RuntimeWarning")
def test_a_damaged_description_of_the_columns(tmp_path):
    model, chance = fitted(tmp_path), random.Random(0)
    assert 10 < sum(answers_when_damaged(chance, *model, tmp_path) for _ in range(400)) < 200
