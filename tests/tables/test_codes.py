import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from neurotab.tables import Encoding, read_table

RANDOM = np.random.default_rng(0)
ROWS = 600
POSTCODES = RANDOM.choice(RANDOM.integers(10_000, 99_999, 40), ROWS)
DEPARTMENTS = RANDOM.integers(1, 30, ROWS)
AMOUNTS = RANDOM.normal(size=ROWS)


def kind(table):
    return Encoding.fit(table).columns[0].kind


def through_parquet(frame, folder):
    frame.to_parquet(folder / "table.parquet")
    return read_table(folder / "table.parquet")


def test_a_categorical_type_makes_categories_in_every_library(tmp_path):
    frame = pd.DataFrame({"x": pd.Categorical(DEPARTMENTS)})
    assert kind(frame) == kind(pa.table(frame)) == "category"
    assert kind(through_parquet(frame, tmp_path)) == "category"
    assert kind(pl.DataFrame({"x": DEPARTMENTS.astype(str)}, {"x": pl.Categorical})) == "category"


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"x": POSTCODES.astype(str)}, "category"),
        ({"x": DEPARTMENTS.astype(str), "y": AMOUNTS}, "category"),
        ({"store_id": DEPARTMENTS.astype(str)}, "category"),
        ({"x": POSTCODES}, "number"),
        ({"x": DEPARTMENTS.astype(str), "y": AMOUNTS.astype(str)}, "number"),
        ({"x": ["?", *DEPARTMENTS.astype(str)[1:]], "y": AMOUNTS}, "number"),
        ({"x": (1990 + DEPARTMENTS).astype(str), "y": AMOUNTS}, "number"),
        ({"x": (20_000 + 500 * DEPARTMENTS).astype(str)}, "number"),
        ({"x": (20_000 + DEPARTMENTS).astype(str)}, "number"),
        ({"x": RANDOM.integers(10**6, size=ROWS).astype(str), "y": AMOUNTS}, "number"),
    ],
)
def test_digits_typed_as_text_get_their_likelier_meaning(tmp_path, columns, expected):
    frame = pd.DataFrame(columns)
    assert kind(frame) == kind(through_parquet(frame, tmp_path)) == expected
