"""`report`, `export` and `predict --explain`."""

import numpy as np
import polars as pl
import pytest

from neurotab.cli.app import run
from neurotab.report.contributions import reasons


@pytest.fixture
def model(planted, targets, fitted, tmp_path, monkeypatch):
    """Saved as model.ntab, beside rows.csv, in which row 0 has no target and row 7 a wild one."""
    monkeypatch.chdir(tmp_path)
    estimator, y = fitted("regression"), targets["regression"][:60].copy()
    y[0], y[7] = np.nan, 1000
    planted[0][:60].with_columns(pl.Series(estimator.model_.target.names[0], y)).write_csv(
        "rows.csv"
    )
    estimator.save("model.ntab")
    return estimator


def test_report_numbers_rows_as_the_file_does(model, tmp_path):
    assert run(["report", "model.ntab", "rows.csv"]) == 0
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "these 59 rows" in page
    assert '<tr><td class="number">7</td><td class="number">1,000</td>' in page


def test_export_writes_what_to_onnx_does(model, tmp_path):
    assert run(["export", "model.ntab", "-o", "command.onnx"]) == 0
    model.to_onnx("method.onnx")
    assert (tmp_path / "command.onnx").read_bytes() == (tmp_path / "method.onnx").read_bytes()


def test_predict_adds_each_row_s_reasons(model, planted):
    assert run(["predict", "model.ntab", "rows.csv", "--explain", "-o", "out.parquet"]) == 0
    expected = reasons(model.model_, planted[0][:60])
    assert pl.read_parquet("out.parquet").drop("prediction").equals(expected)


@pytest.mark.parametrize(
    "command", [["export", "model.ntab"], ["report", "model.ntab", "rows.csv"]]
)
def test_an_input_is_never_overwritten(command, model, capsys):
    assert run([*command, "-o", "model.ntab"]) == 2
    assert "it is also an input" in capsys.readouterr().err
