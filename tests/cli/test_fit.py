import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from neurotab import Net, TableRegressor, load, read_table
from neurotab.cli.settings import make_learner


def used():
    return [column.name for column in load("m.ntab").model_.encoding.used]


def test_fit_says_what_it_did(fit):
    result = fit("--target CHURN --model fast")
    assert "Classification of 'churn' from 300 rows, into 2 classes: 'no', 'yes'." in result.out
    assert "Left out 'id'" in result.out
    model = load("m.ntab")
    assert all(row["member"] in result.out for row in model.leaderboard_)
    ours, guess = re.search(r"accuracy +(\S+) +(\S+)", result.out).groups()
    assert float(ours) == pytest.approx(model.cv_score_["accuracy"], abs=1e-4)
    assert float(ours) > 0.8 > float(guess)
    assert "--time 'day'" in result.err


def test_the_command_line_and_python_fit_the_same_model(fit):
    assert "Training stopped after epoch 60: " in fit("--target spend --seed 3").out
    frame = read_table("train.csv")
    model = TableRegressor(Net(16, epochs=60), random_state=3)
    model.fit(frame.drop("spend"), frame["spend"])
    assert_array_equal(load("m.ntab").predict(frame), model.predict(frame))


def test_logistic_prints_coefficients_in_the_columns_own_units(fit):
    result = fit("--target spend --model logistic --ignore day --ignore churn")
    assert float(re.search(r"\nage +(\S+)", result.out)[1]) == pytest.approx(3, abs=0.1)
    assert "--cv 5" in result.out
    assert "rmse" in fit("--target spend --model logistic --cv 5").out


def test_settings_reach_the_ensemble_or_its_networks():
    settings = ["n=3", "hidden=32,32", "activation=sigmoid", "bias=false", "learning-rate=1e-3"]
    bag = make_learner("bagging", [*settings, "scaling=none", "patience=none"])
    assert (bag.n, bag.model.hidden, bag.model.activation) == (3, (32, 32), "sigmoid")
    assert (bag.model.bias, bag.model.learning_rate) == (False, 0.001)
    assert (bag.model.scaling, bag.model.patience) == ("none", None)
    boost = make_learner("boosting", ["patience=2", "model__patience=9", "hidden="])
    assert (boost.patience, boost.model.patience, boost.model.hidden) == (2, 9, ())


def test_group_and_weight_columns_are_not_inputs(fit, neurotab, customers):
    customers.assign(w=np.arange(300) % 3).to_csv("weighted.csv", index=False)
    assert "200 rows" in fit("--target spend --group shop --weight w", "weighted.csv").out
    assert used() == ["day", "city", "age", "churn"]
    customers[used()].to_csv("new.csv", index=False)
    assert len(neurotab("predict m.ntab new.csv").table()) == 300


def test_categorical_ignore_and_time(fit):
    result = fit("--target spend --categorical shop --ignore churn --time day")
    assert "shuffled" not in result.err
    assert used() == ["day", "city", "age", "shop"]
    assert load("m.ntab").model_.encoding.used[-1].kind == "category"


def test_a_validation_file_is_read_like_the_training_file(fit, customers):
    customers[:200].to_csv("early.csv", index=False)
    customers[200:].iloc[:, ::-1].to_csv("late.csv", index=False, sep=";", decimal=",")
    fit("--target spend --validation late.csv", "early.csv")
    model = load("m.ntab")
    assert model.cv_score_["r2"] == pytest.approx(
        model.score(customers[200:], customers.spend[200:])
    )


def test_gaps_and_gap_markers_in_the_target(fit, customers):
    customers.loc[:4, "spend"], customers.loc[5:6, "spend"] = -999, np.nan
    customers.to_csv("train.csv", index=False)
    assert "--missing=-999" in fit("--target spend", status=2).err
    assert "Skipped 7 rows with a gap in the target" in fit("--target spend --missing -999").err
    assert "from 298 rows" in fit("--target spend --keep-outliers").out


def test_doubts_about_the_target_are_noted(fit, customers):
    customers["stars"] = customers.age // 15
    customers["left"] = customers.churn == "yes"
    customers["answer"] = customers.churn.mask(customers.index < 9, "NA")
    customers.to_csv("train.csv", index=False)
    assert "--task classification" in fit("--target stars").err
    assert "4 classes: '1', '2', '3', '4'" in fit("--target stars --task classification").out
    assert "'left' alone predicts" in fit("--target churn --ignore answer").err
    assert "a class 'NA'" in fit("--target answer").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit train.csv --target chrun -o m.ntab", "nearest names are 'churn'"),
        ("fit absent.csv --target churn -o m.ntab", "Cannot read absent.csv"),
        ("fit absent.csv --target churn -o nowhere/m.ntab", "no folder nowhere"),
        ("fit train.csv --target churn -o train.csv", "also an input"),
        ("fit train.csv -o m.ntab", "--target"),
        ("fit train.csv -t churn -o m.ntab --model forest", "'forest' is not one of"),
        ("fit train.csv -t churn -o m.ntab --set hidden=4", "--model net"),
        ("fit train.csv -t churn -o m.ntab --model net --set hiden=4", "nearest are 'hidden'"),
        ("fit train.csv -t churn -o m.ntab --model net --set hidden", "NAME=VALUE"),
        ("fit train.csv -t churn -o m.ntab --model net --set hidden=big", "whole number"),
        ("fit train.csv -t churn -o m.ntab --group churn", "is the target"),
        ("fit train.csv -t churn -o m.ntab --weight city", "must be numbers"),
        ("fit train.csv -t city -o m.ntab --task regression", "holds text"),
        ("fit train.csv -t spend -o m.ntab --threshold 0.3", "applies to classes"),
        ("fit train.csv -t spend -o m.ntab --time day --group shop", "not both"),
        ("predict train.csv train.csv", "not a neurotab model"),
        ("evaluate m.ntab train.csv", "Cannot load m.ntab"),
        ("inspect train.csv --sheet 2", "no sheets"),
        ("train", "No such command"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(neurotab, line, message):
    result = neurotab(line, status=2)
    assert (result.out, result.err.count("\n")) == ("", 1)
    assert message in result.err
    assert [path.name for path in Path().iterdir()] == ["train.csv"]
