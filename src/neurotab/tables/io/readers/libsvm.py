"""LIBSVM's format: on each line a label, then index:value for each feature that is not zero."""

import re

import numpy as np
import polars as pl

from neurotab.errors import NeurotabError
from neurotab.messages import quoted
from neurotab.tables.io.grid import SparseGrid
from neurotab.tables.io.readers.dialect import sample_lines
from neurotab.tables.limits import MAX_COLUMNS, check_extent

_NUMBER = r"[+-]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:nan|inf))"
_PAIRS = rf"(?:[ \t]+qid:[0-9]{{1,15}})?(?:[ \t]+[0-9]{{1,15}}:{_NUMBER})*"
_LINE = rf"^[ \t]*{_NUMBER}(?:,[0-9]+)*{_PAIRS}[ \t]*$"
_CLOCK = re.compile(r"(0\d|[12]?\d):[0-5]\d")


def is_libsvm(text: str) -> bool:
    if ":" not in text[:10_000]:
        return False
    lines = [line.partition("#")[0].split()[:50] for line in sample_lines(text)[:20]]
    pairs = [pair for line in lines for pair in line[1:]]
    counts_up = [pair[:2] for pair in pairs[:2]] == ["1:", "2:"]
    are_times = all(map(_CLOCK.fullmatch, pairs)) and not counts_up
    return not are_times and all(re.match(_LINE, " ".join(line)) for line in lines if line)


def read_libsvm(text: str) -> SparseGrid:
    """The columns are label, qid if there is one, and feature_1 and so on."""
    lines = pl.Series(text.split("\n")).str.replace("#.*", "").str.strip_chars()
    if (wrong := ((lines != "") & ~lines.str.contains(_LINE)).arg_true()).len():
        raise NeurotabError(
            f"Line {wrong[0] + 1:,} is not a label and index:value pairs, as LIBSVM's format has "
            f"them: {quoted(lines[wrong[0]])}."
        )
    lines = lines.filter(lines != "")
    found = lines.str.extract_all(r"[ \t][0-9]+:\S+")
    rows = np.repeat(np.arange(len(lines)), found.list.len().to_numpy())
    pairs = found.explode().drop_nulls().str.slice(1).str.split_exact(":", 1).struct.unnest()
    indices = pairs[:, 0].cast(pl.Int64).to_numpy()
    first, last = int(indices.min(initial=1)), int(indices.max(initial=0))
    advice = "load it with scikit-learn's load_svmlight_file, and fit on that sparse matrix"
    if last - first >= MAX_COLUMNS:
        raise NeurotabError(f"It has over {MAX_COLUMNS:,} features, which is the limit: {advice}.")
    check_extent(len(lines), last - first + 1, len(indices), advice)
    values = np.zeros((last - first + 1, len(lines)))
    values[indices - first, rows] = pairs[:, 1].cast(pl.Float64).to_numpy()
    columns = [lines.str.extract(r"^\+?(\S+)").alias("label")]
    if "qid:" in text:
        columns.append(lines.str.extract(r"qid:([0-9]+)").cast(pl.Int64).alias("qid"))
    if columns[0].str.contains(",", literal=True).any():
        raise NeurotabError("Its rows have several labels each: save one column for each label.")
    columns += [pl.Series(f"feature_{i}", column) for i, column in enumerate(values, first)]
    return SparseGrid(pl.DataFrame(columns))
