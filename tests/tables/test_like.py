"""Reading a file as a model's training file was read."""

import datetime as dt
from types import SimpleNamespace

import pytest

from neurotab.errors import NeurotabError
from neurotab.tables import Encoding, TableFile, read_file

TRAINING = """day;size;zip;y
13/02/2024;1,5;01234;a
01/03/2024;-200,0;10001;b
05/04/2024;2,25;10001;a
"""


@pytest.fixture
def model(tmp_path):
    (tmp_path / "training.csv").write_text(TRAINING)
    file = read_file(TableFile(tmp_path / "training.csv", missing=-200))
    encoding = Encoding.fit(file.frame.drop("y"), reading=file.reading)
    return SimpleNamespace(model_=SimpleNamespace(encoding=encoding))


@pytest.mark.parametrize(
    ("content", "size"),
    [
        ("day;size;zip\n01/02/2024;1,234;10001\n", 1.234),
        ("ZIP\tsize\tday\tnew\n10001\t1,234\t01/02/2024\t03/04/2024\n", 1.234),
        ("size,zip,day\n1.25,10001,1/2/2024\n", 1.25),
        ("day;size;zip\n01/02/2024;-200;10001\n", None),
        ("day;size;zip\n01/02/2024;;10001\n", None),
        ("01/02/2024;1,234;10001\n", 1.234),
    ],
)
def test_one_row_is_read_as_the_training_file_was(read, model, content, size):
    frame = read(content, like=model).frame
    assert frame.select("day", "size", "zip").rows() == [(dt.date(2024, 2, 1), size, "10001")]


def test_an_unreadable_number_column_is_an_error(read, model):
    with pytest.raises(NeurotabError, match=r"'size' should hold numbers.*'big'.*--missing"):
        read("day;size;zip\n01/02/2024;big;10001\n", like=model)


def test_a_headerless_file_goes_by_position_with_or_without_its_target(read):
    file = read("1.5, yes, a\n2.5, no, b\n3.5, no, a\n")
    encoding = Encoding.fit(file.frame.drop("column_1"), reading=file.reading)
    for content in ("2.5,no,b\n", "2.5,b\n"):
        assert read(content, like=encoding).frame.select("column_0", "column_2").row(0) == (
            2.5,
            "b",
        )
    assert read(",no,b\n", like=encoding).frame.row(0) == (None, "no", "b")
    with pytest.raises(NeurotabError, match="it has 4 and the model expects 3 or 2"):
        read("1,2,3,4\n", like=encoding)


@pytest.mark.parametrize(
    ("rows", "option", "expected"),
    [
        ("01/02/2024;2\n", {"date_order": "dmy"}, (dt.date(2024, 2, 1), 2)),
        ("2024-02-01;1,234\n", {"decimal": ","}, (dt.date(2024, 2, 1), 1.234)),
        ("2024-02-01;-200\n" * 2, {"missing": -200}, (dt.date(2024, 2, 1), None)),
        ("2024-02-01;-200\n" * 2, {"missing": ""}, (dt.date(2024, 2, 1), -200)),
    ],
)
def test_a_model_of_a_frame_refuses_what_only_the_file_showed(read, rows, option, expected):
    encoding = Encoding.fit(read(TRAINING, missing=-200).frame.select("day", "size"))
    with pytest.raises(NeurotabError, match=f"{next(iter(option))}="):
        read("day;size\n" + rows, like=encoding)
    assert read("day;size\n" + rows, like=encoding, **option).frame.row(0) == expected
