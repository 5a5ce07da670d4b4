"""Each case is read from a file and from a frame of text, which must agree."""

import datetime as dt

import pytest
from numpy.testing import assert_allclose

from neurotab.errors import NeurotabError
from neurotab.tables import Encoding

DAYS = [dt.date(2024, 1, 31), dt.date(2024, 2, 1)]
MOMENTS = [dt.datetime(2024, 1, 31, 15, 5), dt.datetime(2024, 2, 1, 0, 30)]
CASES = [
    (["1,5", "2", "-0,25"], [1.5, 2, -0.25]),
    (["1.234,5", "1.000", "7"], [1234.5, 1000, 7]),
    (["1,234.5", "1,000", "12,34,567"], [1234.5, 1000, 1234567]),
    (["1\u00a0234,5", "1'000"], [1234.5, 1000]),
    (["850"] + [f"{i},000" for i in range(1, 6)], [850, 1000, 2000, 3000, 4000, 5000]),
    (["1.234", "2.500"], [1.234, 2.5]),
    (["$1,200.50", "-$3", "($4)", "0"], [1200.5, -3, -4, 0]),
    (["12,5 €", "3 €"], [12.5, 3]),
    (["12%", "0.5 %"], [0.12, 0.005]),
    (["−2", "3-", "(4)", "1E3", "１２"], [-2, -3, -4, 1000, 12]),
    ([f"{i} kg" for i in range(15)], list(range(15))),
    (["1", "NA", "n/a", "-", "?", "#DIV/0!", "2"], [1, None, None, None, None, None, 2]),
    (["1.5", "2", "3", "4", "broken"], [1.5, 2, 3, 4, None]),
    (["TRUE", "false", "True"], [True, False, True]),
    (["2024-01-31", "2024-02-01"], DAYS),
    (["31/1/2024", "1/2/2024"], DAYS),
    (["01/31/24", "02/01/24"], DAYS),
    (["2024/1/31", "2024.02.01"], DAYS),
    (["31 Jan 2024", "Thursday, February 1st, 2024"], DAYS),
    (["31-JAN-24", "01FEB2024"], DAYS),
    (["01.02.2024", "02.01.2024"], [dt.date(2024, 2, 1), dt.date(2024, 1, 2)]),
    (["2024-02", "Mar 2024"], [dt.date(2024, 2, 1), dt.date(2024, 3, 1)]),
    (["1/31/2024 3:05 PM", "2/1/2024 12:30 AM"], MOMENTS),
    (["2024-01-31T15:05:00Z", "2024-02-01T00:30:00-03:30"], MOMENTS),
    (["18.00.00", "07.30.00"], [dt.time(18), dt.time(7, 30)]),
    (["6 pm", "07:30"], [dt.time(18), dt.time(7, 30)]),
    (["NA", "None", "?", "US"], ["NA", "None", None, "US"]),
    (["Oslo", "Oslo ", "OSLO", "Rome"], ["Oslo", "Oslo", "Oslo", "Rome"]),
    (["e\u0301a", "éa", "b"], ["éa", "éa", "b"]),
]
LEFT_AS_TEXT = [
    ["00123", "10001"],
    ["hid", "hId", "hod", "hOd"],
    ["a", "A", "u"],
    ["AA", "Aa", "aa"],
    ["0", "1", "2", "3+"] * 3,
    ["3G", "4G", "5G"],
    ["1.2.10", "1.3.11"],
    ["10-19", "20-29"],
    ["12345678901234567891", "12345678901234567892"],
]


@pytest.mark.parametrize(("written", "expected"), CASES + [(x, x) for x in LEFT_AS_TEXT], ids=str)
def test_text_is_given_its_meaning(read, written, expected):
    file = read("".join(f"{cell}\tk\n" for cell in ["x", *written]), header=True)
    assert file.frame["x"].to_list() == expected
    from_text, from_values = Encoding.fit({"x": written}), Encoding.fit({"x": expected})
    assert from_text.layout.parts == from_values.layout.parts != ()
    assert_allclose(from_text.encode({"x": written}), from_values.encode({"x": expected}))


@pytest.mark.parametrize(
    ("cells", "option", "expected"),
    [
        (["1,234", "2,500"], {"decimal": ","}, 1.234),
        (["1,234", "2,500"], {"decimal": "."}, 1234),
        (["1/2/2024", "3/4/2024"], {"date_order": "mdy"}, dt.date(2024, 1, 2)),
        (["1/2/2024", "13/4/2024", "4/13/2024"] * 40, None, None),
    ],
)
def test_ambiguous_text_names_the_option_that_settles_it(read, cells, option, expected):
    content = "".join(f"{cell};k\n" for cell in ["x", *cells])
    with pytest.raises(NeurotabError, match=r"column 'x'.*--(decimal|date-order)"):
        read(content, header=True)
    if option:
        assert read(content, header=True, **option).frame["x"][0] == expected


def test_a_point_that_could_mark_thousands_is_noted(read):
    assert "--decimal" in read("a;b\n1.234;7\n").notes[0]
    assert read("a;b\n1.234;7\n", decimal=",").frame["a"][0] == 1234
    assert read("a;b\n1.234;7.5\n").notes == read("a,b\n1.234,7\n").notes == []


def test_one_column_settles_another(read):
    frame = read("a;b;c;d\n1.234;0,5;1/2/2024;13/2/2024\n").frame
    assert frame.row(0) == (1234, 0.5, dt.date(2024, 2, 1), dt.date(2024, 2, 13))


@pytest.mark.parametrize("words", [("Yes", "no"), ("Y", "N"), ("t", "f"), ("WAHR", "FALSCH")])
def test_booleans_in_any_spelling(words):
    encoding = Encoding.fit({"x": list(words)})
    for asked in (list(words), [True, False], [1, 0], ["true", "FALSE"]):
        assert encoding.encode({"x": asked}).tolist() == [[1], [0]]


def test_eight_digit_dates_are_dates():
    assert Encoding.fit({"d": [20240129 + i for i in (0, 1, 2, 72, 73)]}).columns[0].kind == "date"
    assert Encoding.fit({"d": [20240129 + i for i in range(5)]}).columns[0].kind == "number"


def test_percent_signs_follow_the_scale_of_training():
    for trained in ([10, 20, 30], [0.1, 0.2, 0.3], ["10%", "20%", "30%"]):
        assert_allclose(Encoding.fit({"x": trained}).encode({"x": ["30%"]}), [[1]])
