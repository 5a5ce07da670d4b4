import pandas as pd
import polars as pl
import pytest

from neurotab.tables import Encoding, read_table


@pytest.fixture
def european(tmp_path):
    (tmp_path / "a.csv").write_text("x;day;y\n1,5;13/02/2024;1\n-9;14/02/2024;0\n2,5;1/3/2024;1\n")
    return read_table(tmp_path / "a.csv", missing=-9)


def test_a_frame_keeps_its_own_files_reading_after_other_files_are_read(european, tmp_path):
    (tmp_path / "b.csv").write_text("x,day,y\n7.5,02/20/2024,1\n8.5,02/21/2024,0\n")
    read_table(tmp_path / "b.csv")
    reading = Encoding.fit(european.drop("y").to_pandas()[1:]).reading
    assert reading.missing == ("-9",)
    assert (reading.spellings["x"].decimal, reading.spellings["day"].date_order) == (",", "dmy")


def test_another_table_with_the_same_names_takes_nothing_from_the_file(european):
    encoding = Encoding.fit(pd.DataFrame({"x": ["1.234", "2.500"]}))
    assert encoding.reading is None
    assert encoding.columns[0].high == 2.5


def test_numbers_turned_back_into_text_are_not_read_as_the_file_spelt_them(european):
    frame = european.with_columns((pl.col("x") + 0.001).cast(pl.String))
    assert Encoding.fit(frame).columns[0].high == 2.501
