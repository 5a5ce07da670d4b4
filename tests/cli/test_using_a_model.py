"""predict, evaluate and inspect."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

from neurotab import load


def test_classes_come_with_their_probabilities(fit, neurotab, customers):
    fit("--target churn --threshold 0.9 --positive no")
    table = neurotab("predict m.ntab train.csv").table()
    assert list(table) == ["prediction", "p_no", "p_yes"]
    assert_allclose(table[["p_no", "p_yes"]], load("m.ntab").predict_proba(customers), atol=1e-6)
    assert_array_equal(table.prediction == "no", table.p_no >= 0.9)
    assert "for regression" in neurotab("predict m.ntab train.csv --interval 0.9", 2).err


def test_kept_columns_and_intervals_in_a_parquet_file(fit, neurotab, customers):
    fit("--target spend")
    assert not neurotab("predict m.ntab train.csv --keep id --interval 0.8 -o out.parquet").out
    table = pd.read_parquet("out.parquet")
    assert list(table) == ["id", "prediction", "lower", "upper"]
    assert table.id.tolist() == customers.id.tolist()
    assert_allclose(table[["lower", "upper"]], load("m.ntab").predict_interval(customers, 0.8))
    assert "also an input" in neurotab("predict m.ntab train.csv -o train.csv", 2).err


def test_several_targets(fit, neurotab, customers):
    fit("--target spend --target age")
    table = neurotab("predict m.ntab train.csv --interval 0.9").table()
    assert list(table)[:4] == ["prediction_spend", "lower_spend", "upper_spend", "prediction_age"]
    assert_allclose(table.iloc[:, ::3], load("m.ntab").predict(customers))
    assert "age rmse" in neurotab("evaluate m.ntab train.csv").out
    customers.assign(rich=customers.spend > 150).to_csv("train.csv", index=False)
    fit("--target churn --target rich")
    table = neurotab("predict m.ntab train.csv").table()
    assert list(table) == ["prediction_churn", "prediction_rich", "p_churn", "p_rich"]
    assert_array_equal(table.prediction_churn == "yes", table.p_churn > 0.5)
    assert np.mean(table.prediction_rich == (customers.spend > 150)) > 0.85


def test_one_row_is_read_as_the_training_file_was(fit, neurotab, customers, monkeypatch):
    dates = pd.to_datetime(customers.day).dt.strftime("%d/%m/%Y")
    customers.assign(day=dates).to_csv("train.csv", index=False, sep=";", decimal=",")
    fit("--target spend --missing -1")
    text = "churn\tshop\tage\tcity\tday\nno\t-1\t41,250\tOslo\t01/02/2024\n"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    row = {"churn": "no", "shop": None, "age": 41.25, "city": "Oslo", "day": "2024-02-01"}
    table = neurotab("predict m.ntab - --keep age").table()
    assert_allclose(table, [[41.25, *load("m.ntab").predict([row])]])


def test_a_headerless_file_goes_by_position(fit, neurotab, customers):
    customers.to_csv("train.csv", index=False, header=False)
    fit("--target 5 --group 4")
    whole = neurotab("predict m.ntab train.csv").out
    customers.drop(columns="spend").to_csv("new.csv", index=False, header=False)
    assert neurotab("predict m.ntab new.csv").out == whole


def test_predict_notes_what_training_never_saw(fit, neurotab, customers):
    fit("--target spend")
    customers.loc[:1, "city"], customers.loc[:2, "age"] = "Rome", 5000
    customers.loc[9, "shop"] = None
    customers.to_csv("new.csv", index=False)
    result = neurotab("predict m.ntab new.csv")
    assert np.isfinite(result.table().prediction).sum() == 300
    for note in ("2 rows with a category unseen", "3 rows far outside", "'shop' has 1 gap"):
        assert note in result.err
    customers.drop(columns="age").to_csv("new.csv", index=False)
    assert "lacks the column 'age'" in neurotab("predict m.ntab new.csv -o out.csv", 2).err
    assert not Path("out.csv").exists()


def test_evaluate_agrees_with_scikit_learn(fit, neurotab, customers):
    fit("--target churn")
    customers.assign(churn=customers.churn.mask(customers.index < 3)).to_csv("new.csv", index=False)
    result, rest = neurotab("evaluate m.ntab new.csv --json --weight shop"), customers[3:]
    scores, shares = json.loads(result.out), load("m.ntab").predict_proba(rest)
    assert scores["rows"] == 297 and "Skipped 3 rows" in result.err
    assert scores["log_loss"] == pytest.approx(
        metrics.log_loss(rest.churn, shares, sample_weight=rest.shop)
    )
    commonest = np.average(rest.churn == "no", weights=rest.shop)
    assert scores["baseline"]["accuracy"] == pytest.approx(commonest)
    customers.drop(columns="churn").to_csv("new.csv", index=False)
    assert "no column 'churn'" in neurotab("evaluate m.ntab new.csv", 2).err


def test_inspect_shows_each_column(neurotab):
    lines = neurotab("inspect train.csv --categorical shop --ignore age").out.splitlines()
    assert lines[0] == "300 rows, 7 columns."
    found = {line.split()[0]: " ".join(line.split()[1:]) for line in lines[3:]}
    assert found["id"].startswith("category 0 left out: an id")
    assert found["day"].startswith("date 0 2024-01-01 to 2024-05-29 2024-01-01 | 2024-01-02")
    assert found["shop"].startswith("category 0 24 levels")
    assert "ignored on request" in found["age"]


def test_the_users_text_stays_text(fit, neurotab, customers):
    odd = {"city": "[bold]:smile:[/x]", "age": "^a.*$", "shop": "\x1b[2Jshop", "churn": "*"}
    labels = np.where(customers.churn == "yes", "=1+1", "[red]\x1b[31m")
    customers.assign(churn=labels).rename(columns=odd).to_csv("train.csv", index=False)
    results = [neurotab("inspect train.csv"), fit("--target * --model logistic")]
    for result in results:
        assert "[bold]:smile:[/x]" in result.out and "\\x1b[2Jshop" in result.out
        assert "\x1b" not in result.out + result.err
    assert "\n'=1+1," in neurotab("predict m.ntab train.csv").out
    assert neurotab("predict m.ntab train.csv --keep ^a.*$").out.startswith("^a.*$,prediction,")
    assert "accuracy" in neurotab("evaluate m.ntab train.csv").out
