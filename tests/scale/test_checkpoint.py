import os
from pathlib import Path

import polars as pl
import pytest

from neurotab.learners.net.job import NetJob

FIT = "fit train.csv --threads 1 --set epochs=3"
BAG = f"{FIT} -t churn --model bagging"


@pytest.fixture
def jobs(monkeypatch):
    """Counts the networks trained, and presses Ctrl-C once `most` have been."""
    run = NetJob.run

    def counted(job, watch):
        if counted.count == counted.most:
            raise KeyboardInterrupt
        counted.count += 1
        return run(job, watch)

    counted.count, counted.most = 0, None
    monkeypatch.setattr(NetJob, "run", counted)
    return counted


@pytest.mark.parametrize(
    "command",
    [
        BAG,
        f"{BAG} --memory 100kB",
        f"{BAG} --time day",  # trains again under the same names
        f"{FIT} -t spend --model boosting --set rounds=3",  # and the noise network follows
        "fit train.csv --threads 1 -t churn --model fast",
    ],
)
def test_a_resumed_fit_gives_the_same_model(table, neurotab, contents, jobs, command):
    neurotab(f"{command} -o whole.ntab")
    total, jobs.count, jobs.most = jobs.count, 0, jobs.count - 2
    neurotab(f"{command} -o resumed.ntab --checkpoint kept", status=130)
    assert not Path("resumed.ntab").exists()
    jobs.most = None
    neurotab(f"{command} -o resumed.ntab --checkpoint kept")
    assert jobs.count == total
    assert contents("resumed.ntab") == contents("whole.ntab")


def test_a_damaged_member_is_trained_again(table, neurotab, contents, jobs):
    neurotab(f"{BAG} -o first.ntab --checkpoint kept")
    os.truncate(min(Path("kept").glob("*.member")), 500)
    neurotab(f"{BAG} -o second.ntab --checkpoint kept --threads 2")
    assert jobs.count == 6
    assert contents("first.ntab") == contents("second.ntab")


def test_other_data_or_settings_are_refused(table, neurotab):
    command = f"{BAG} -o m.ntab --checkpoint kept"
    neurotab(command)
    for change, named in {
        "--seed 1": "seed",
        "--set hidden=8": "model",
        "--ignore city": "data",
        "--class-weight balanced": "weights",
        "--cv 3": "splits",
        "--time-limit 100": "time limit",
    }.items():
        assert named in neurotab(f"{command} {change}", status=2).err
    table.with_columns(pl.col("age").shift(1, fill_value=30.0)).write_csv("train.csv")
    assert "differs in its data" in neurotab(command, status=2).err


def test_a_folder_of_other_files_is_refused(table, neurotab):
    assert "holds other files" in neurotab(f"{BAG} -o m.ntab --checkpoint .", status=2).err
    assert "Cannot keep" in neurotab(f"{BAG} -o m.ntab --checkpoint train.csv", status=2).err
