"""Any bytes give a table or a NeurotabError. NEUROTAB_FUZZ=100 runs a hundred times as long."""

import csv
import io
import os
import random
from contextlib import suppress

import pandas as pd
import pytest

from neurotab.errors import NeurotabError
from neurotab.tables.io.extent import cut_table
from neurotab.tables.io.grid import Grid
from neurotab.tables.io.readers.delimited import split_text
from neurotab.tables.io.readers.dialect import Dialect
from neurotab.tables.io.readers.sources import open_source

ROUNDS = range(int(os.environ.get("NEUROTAB_FUZZ", "1")) * 100)
PIECES = [*",,;\t \n\n\"'#%{}[]:?\\\r\x00-é", "Total", "1e999", "1/2/2024", "0", "12", "a", "\n\n"]
ROWS = "".join(f"r{i},{i},{i * 1.5},{'xy'[i % 2]}\n" for i in range(8))
ARFF = "@relation r\n@attribute a {x,'y z'}\n@attribute 'b c' real\n@data\n"
TEXTS = {
    "plain": "name,n,x,kind\n" + ROWS,
    "short": "a,b\n1,2\n",
    "report": f"# a\nB\n\n,in,,out\nname,a,a,kind\n,kg,m,\n{ROWS}\nTotal,28,42,\nMax,7,,\nEnd\n",
    "joined": f"a,b,c,d\n{ROWS}\nSouth\na,b,c,d\n{ROWS}".replace(",", "\t"),
    "spaces": "Some prose above\n# a b c d\n" + ROWS.replace(",", "  ").replace("x", "'x x'"),
    "beside": "a,b,,c,d\n1,2,,3,4\n5,6,,7,8\n9,1,,,\n",
    "arff": ARFF + "x,1\n'y z',? % c\n",
    "sparse arff": ARFF + "{0 'y z', 1 2}\n{}\n",
    "libsvm": "+1 qid:1 1:0.5 3:-2e3 # c\n-1 2:1\n0\n",
    "json": '{"a": 1, "b": {"c": [1, NaN]}}\n{"a": "x\\""}\n',
    "json list": '[{"a": 1, "b": "x"}, {"a": 2.5}]',
}


def parse(content, chance):
    layouts = chance.choice([[], [], [["name", "n", "x", "kind"]], [["a", "b"], ["a"]]])
    header, separator = (
        chance.choices([None] * 4 + [True, False])[0],
        chance.choice(" ,^" + "?" * 9),
    )
    with suppress(NeurotabError):
        source = open_source(
            content, [], sheet=None, separator=separator.strip("?") or None, encoding=None
        )
        if isinstance(source, Grid):
            had_header = not layouts or chance.random() < 0.7
            table, _ = cut_table(
                source, [], header=header, known_names=layouts, had_header=had_header
            )
            assert table.height and table.width, content


@pytest.mark.parametrize("kind", TEXTS)
def test_damaged_text(kind):
    for seed in ROUNDS:
        chance, text = random.Random(seed), TEXTS[kind]
        for _ in range(chance.randint(1, 6)):
            at, other = chance.randrange(len(text) + 1), chance.randrange(len(text) + 1)
            new = chance.choice([*PIECES, "", "", "", text[other : other + 30]])
            text = text[:at] + new + text[at + chance.choice([0, 0, 1, 1, 4, 40]) :]
        parse(text.encode(), chance)


@pytest.mark.parametrize("form", ["excel", "stata", "sav", "xport"])
def test_damaged_bytes(tmp_path, form):
    frame = pd.DataFrame({"a": [1.5, None, 3], "b": ["x", "y", "x"], "c": pd.Timestamp(2024, 1, 2)})
    path = tmp_path / "t.xlsx"
    if form in ("sav", "xport"):
        getattr(pytest.importorskip("pyreadstat"), f"write_{form}")(frame, path)
    else:
        getattr(frame, f"to_{form}")(path)
    for seed in ROUNDS:
        chance, content = random.Random(seed), bytearray(path.read_bytes())
        for _ in range(chance.randint(1, 3)):
            content[chance.randrange(len(content))] = chance.choice(
                [0, 1, 255, chance.randrange(256)]
            )
        parse(
            bytes(content[: chance.choice([None, None, None, chance.randrange(len(content))])]),
            chance,
        )


def test_fields_are_cut_as_the_csv_module_writes_them():
    for seed in ROUNDS:
        chance, text = random.Random(seed), io.StringIO()
        separator, widths = chance.choice(",\t;"), chance.choice([[3], [2, 3, 4]])
        rows = [
            ["".join(chance.choices('ab 1,;\t"\n', k=chance.randint(0, 4))) for _ in range(width)]
            for width in chance.choices(widths, k=6)
        ]
        quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        csv.writer(text, delimiter=separator, lineterminator="\n", quoting=quoting).writerows(rows)
        try:
            cells = split_text(text.getvalue(), Dialect(separator), 1).cells
        except NeurotabError as error:
            assert "stray quotation mark" in str(error)
            continue
        for row, found in zip(rows, cells.rows(), strict=True):
            assert {i: x.strip() for i, x in enumerate(row) if x.strip()} == {
                i: x for i, x in enumerate(found) if x
            }, text.getvalue()
