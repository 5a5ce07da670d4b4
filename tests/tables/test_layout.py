"""Which lines of a file are the table: nothing vanishes, and nothing else gets in."""

import io

import numpy as np
import pandas as pd
import pytest

from neurotab.errors import NeurotabError
from neurotab.tables import Encoding


def lines(*rows):
    return "".join(f"{row}\n" for row in rows)


@pytest.fixture
def firms():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "firm": [f"Firm {chr(65 + i % 26)}{i}" for i in range(30)],
            "sales": random.uniform(10, 900, 30).round(2),
            "staff": random.integers(3, 60, 30),
            "margin": random.normal(0, 3, 30).round(3),
        }
    )


def csv(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def summary(frame, statistic, label=""):
    return ",".join([label, *(f"{x:.3f}" for x in frame.iloc[:, 1:].agg(statistic))])


SUMMARIES = {
    "total": lambda f: [summary(f, "sum", "Total")],
    "in other words": lambda f: [summary(f, "sum", "All firms")],
    "of one column": lambda f: [f"Grand total,{f.sales.sum():.2f},,"],
    "beside ratios": lambda f: [f"Total,{f.sales.sum():.2f},31,0.5"],
    "with a currency": lambda f: [f'Total,"${f.sales.sum():,.0f}",{f.staff.sum()},'],
    "unlabelled sum": lambda f: [summary(f, "sum")],
    "unlabelled mean": lambda f: [summary(f, "mean")],
    "average": lambda f: [summary(f, "mean", "Average")],
    "block": lambda f: [summary(f, s, s.title()) for s in ("min", "median", "max", "mean", "std")],
    "unlabelled block": lambda f: ["", *(summary(f, s) for s in ("min", "max", "mean"))],
    "a few cells": lambda f: [",,,", f",{f.sales.max()},{f.staff.max()},", ",17,,"],
    "above a note": lambda f: [summary(f, "sum", "Total"), "", "Source: accounts"],
}


@pytest.mark.parametrize("below", SUMMARIES.values(), ids=SUMMARIES)
def test_summaries_of_the_rows_above_are_skipped(read, firms, below):
    file = read(csv(firms) + lines(*below(firms)))
    assert file.frame.rows() == list(firms.itertuples(index=False))
    assert "below the table" in file.notes[-1]


def test_a_total_with_decimal_commas_is_skipped(read, firms):
    total = f"Summe;{firms.sales.sum():_.2f};;".replace(".", ",").replace("_", ".")
    assert read(csv(firms, sep=";", decimal=",") + total).frame.height == 30


@pytest.mark.parametrize("rows", [1, 2, 6, 30])
@pytest.mark.parametrize(
    "last",
    ["Total,90000,41,2.5", "Total,,,2.5", "Average,20,4,1", "Max,5,59,1", ",30,5,1", "\nZed,1,2,3"],
)
def test_a_record_that_only_looks_like_a_summary_is_kept(read, firms, rows, last):
    assert read(csv(firms[:rows]) + last).frame.height == rows + 1


def test_a_total_that_is_kept_is_noted(read, firms):
    assert "not the sum" in read(csv(firms) + "Total,90000,41,").notes[0]


def test_sums_by_chance_are_kept(read):
    assert read(lines("n", *(2**i for i in range(20)))).frame.height == 20
    assert read(lines("a,b", "1,2", "3,4", "4,6")).frame.height == 3
    assert read(lines("firm,sales,age", "Acme,10,30", "Total,390,30")).frame.height == 2


def test_subtotals_are_refused(read, firms):
    parts = {"North": firms[:15], "South total": firms[15:]}
    rows = [csv(part, header=False) + summary(part, "sum", name) for name, part in parts.items()]
    with pytest.raises(NeurotabError, match="subtotals"):
        read(lines(",".join(firms), *rows, summary(firms, "sum", "Total")))


@pytest.mark.parametrize(
    ("content", "shape"),
    [
        ("name,x\nAda,1\nBo,2\nCy,\nname,x\nDi,3\n", (4, 2)),
        ("name,x,y\n\nAda,1,2\n\nBo,2,3\n\nCy,3,4\n\nDi,,\n", (4, 3)),
        ("name,x,y\nAda,1,2\nBo\nCy,3,4\nEd,3,4\nDi\n", (5, 3)),
        (
            lines("name,x,y", "Ada,sick,sick", "Bo,sick,2", *(f"P{i},{i},1" for i in range(9))),
            (11, 3),
        ),
        ("#ff0000,1\n#00ff00,2\n#0000ff,3\n", (3, 2)),
        ("tag,n\n#sun,1\n# 2,2\nrain,3\nfog,4\nhail,5\n", (5, 2)),
        ("1,2,+\n3,4,-\n5,6,+\n", (3, 3)),
        ("a,b\n" + "x\0\0\0,1\n" * 9, (9, 2)),
        ("x y\n" + "1,5 2,5\n" * 9, (9, 2)),
        ("%,a,b\n+,1,2\n-,3,4\n", (2, 3)),
        ("a,b,\n1,2,*\n3,4,\n5,6,\n", (3, 3)),
    ],
)
def test_no_record_or_filled_column_vanishes(read, content, shape):
    assert read(content).frame.shape == shape


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("column", range(3))
@pytest.mark.parametrize(("opening", "closing"), [('"', '"'), ('"big', '32"')])
@pytest.mark.parametrize("apart", [1, 20])
def test_stray_quotes_do_not_join_lines(read, separator, column, opening, closing, apart):
    rows = [["tv", "large", str(i)] for i in range(40)]
    rows[10][column], rows[10 + apart][column] = opening, closing
    with pytest.raises(NeurotabError, match=r"row 12 has a .*quotation mark"):
        read(lines(*map(separator.join, [["item", "size", "price"], *rows])))


def test_text_of_several_lines_is_one_cell(read):
    texts = ["Flat 2, High St\nLondon, UK", "one\ntwo\n\nthree", 'a,"b"\nc,d', "plain"]
    frame = pd.DataFrame({"n": range(4), "text": texts, "x": [1.5] * 4})
    assert read(csv(frame), text="text").frame["text"].to_list() == texts
    assert read(csv(frame[:1]), text="text").frame["text"].to_list() == texts[:1]


PREAMBLES = {
    "comments": ["# From the north tank", "# Cite the lab, the year, the run, and us", "#"] * 4,
    "many comments": [f"# line {i}: a, b; c" for i in range(300)],
    "per cent signs": ["% Readings", "%", '% in "raw form, 3 a day'],
    "prose": ["Readings from the north tank, taken by hand, in 2020.", "Do not share"] * 6,
    "prose of the table's width": ["Taken by hand, in the north, in the year 2020, by us."],
    "much prose": ["Readings were taken by hand"] * 70,
}


@pytest.mark.parametrize("above", PREAMBLES.values(), ids=PREAMBLES)
@pytest.mark.parametrize("separator", [",", "\t", ";", " "])
def test_comments_and_prose_above_the_table(read, firms, above, separator):
    firms = pd.concat([firms] * 4)
    frame = read(lines(*above) + csv(firms, sep=separator)).frame
    assert frame.columns == list(firms) and frame.rows() == list(firms.itertuples(index=False))


@pytest.mark.parametrize("separator", [",", " "])
def test_names_in_a_comment_and_comments_among_the_rows(read, separator):
    values, text = np.random.default_rng(0).normal(size=(20, 3)), io.StringIO()
    header = "Run of Monday morning, by hand\n" + separator.join("xyz")
    np.savetxt(
        text, values[:10], delimiter=separator, header=header, footer="lamp, fan and pump on"
    )
    np.savetxt(text, values[10:], delimiter=separator, footer="the end of it")
    frame = read(text.getvalue()).frame
    assert frame.columns == ["x", "y", "z"] and (frame.to_numpy() == values).all()
    assert read(text.getvalue().split("\n", 2)[2]).frame.shape == (20, 3)


@pytest.mark.parametrize(
    ("row", "first"),
    [
        ('1.5   {}  2\t"a b"', (1.5, 0, 2, "a b")),
        ("1.5 {}\t2.5\t3", (1.5, 0, 2.5, 3)),
        ("  1.5\t {}   2 \t3  ", (1.5, 0, 2, 3)),
        ("New York\t{}\t\t2", ("New York", 0, None, 2)),
        ("'a, b',{},'it''s',c", ("a, b", 0, "it's", "c")),
        ("'a b' {} 'it\\'s' 2", ("a b", 0, "it's", 2)),
        ("'t Hooft,{},O'Neil,the 'best' one", ("'t Hooft", 0, "O'Neil", "the 'best' one")),
        ("Room {}", ("Room 0",)),
    ],
)
def test_spaces_tabs_and_single_quotes(read, row, first):
    head = ["place"] if len(first) == 1 else []
    frame = read(lines(*head, *map(row.format, range(12)))).frame
    assert frame.height == 12 and frame.row(0) == first


@pytest.mark.parametrize("form", ["csv", "excel"])
@pytest.mark.parametrize("levels", [[[1, 2], "lr"], [["in", "out"], "lr"], ["ab", [1, 2]]])
@pytest.mark.parametrize("index", [None, "row"])
def test_a_header_of_two_rows_gives_joined_names(read, form, levels, index):
    columns = pd.MultiIndex.from_product(list(map(list, levels)), names=["probe", "side"])
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4)).round(3), columns=columns)
    getattr(frame.rename_axis(index), f"to_{form}")(saved := io.BytesIO())
    table = read(saved.getvalue()).frame
    assert table.columns == ["column_0", *(f"{group} {side}" for group, side in columns)]
    assert (table[:, 1:].to_numpy() == frame.to_numpy()).all()
    assert read(saved.getvalue(), like=Encoding.fit(table)).frame.equals(table)


def test_a_model_keeps_the_names_that_it_knows(read):
    model = Encoding.fit(pd.DataFrame({"a": [1, 3, 4], "b": [2, 4, 4], "a_2": [5, 6, 6]}))
    content = "in,,out\na,b,a\n1,2,5\n3,4,6\n"
    assert read(content).frame.columns == ["in a", "in b", "out a"]
    assert read(content, like=model).frame.columns == ["a", "b", "a_2"]


def test_details_above_an_unnamed_index_are_not_names(read):
    assert read("Saved,2024-05-01\n,a,b\n7,1,2\n3,3,4\n").frame.columns == ["column_0", "a", "b"]


def test_question_texts_under_the_names(read):
    head = [
        "Who,Q1,Q2",
        "Who,How old are you?,Rate the park",
        "{'id': 'w'},{'id': 'a'},{'id': 'b'}",
    ]
    frame = read(lines(*head, *(f"R_{i}z,{20 + i},{i % 5}" for i in range(30)))).frame
    assert (frame.columns, frame.height) == (["Who", "Q1", "Q2"], 30)


@pytest.mark.parametrize(
    "place", [{"startrow": 33}, {"startcol": 6}, {"startcol": 6, "startrow": 9}]
)
@pytest.mark.parametrize("rows", [4, 12])
def test_two_tables_on_one_sheet_are_refused(read, firms, place, rows):
    other = pd.DataFrame({"year": range(2000, 2000 + rows), "rate": 0.5, "bank": "central"})
    with pd.ExcelWriter(saved := io.BytesIO()) as book:
        firms.to_excel(book, index=False)
        other.to_excel(book, index=False, **place)
    with pytest.raises(NeurotabError, match="sheet or file of its own"):
        read(saved.getvalue())


def test_joined_files_must_have_their_columns_in_one_order(read, firms):
    with pytest.raises(NeurotabError, match="row 32 starts a second table"):
        read(csv(firms) + csv(firms[["firm", "staff", "sales", "margin"]]))


def test_an_empty_column_may_part_the_columns_of_one_table(read, firms):
    spaced = firms.copy()
    spaced.insert(2, "", None)
    assert read(csv(spaced)).frame.rows() == list(firms.itertuples(index=False))
