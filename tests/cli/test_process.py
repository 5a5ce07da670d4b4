"""What shows only in a process of its own: imports, signals and pipes."""

import signal
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pandas as pd
import pytest

COMMAND = [sys.executable, "-m", "neurotab"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]
    lines = subprocess.run(command, check=True, **PIPES).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_loads_no_heavy_library():
    modules = imported("--help")
    assert "typer" in modules and not modules & {"numba", "sklearn", "polars", "numpy"}


def test_predict_loads_no_scikit_learn(fit):
    fit("--target churn")
    modules = imported("predict", "m.ntab", "train.csv")
    assert "numba" in modules and not modules & {"sklearn", "pandas", "joblib"}


def test_version_and_demo(neurotab):
    assert neurotab("--version").out == f"neurotab {metadata.version('neurotab')}\n"
    accuracies = [line for line in neurotab("demo").out.splitlines() if "accuracy" in line]
    assert [float(line.split()[1]) > 0.93 for line in accuracies] == [True, True]


def test_a_closed_pipe_ends_quietly(fit, customers):
    fit("--target churn")
    pd.concat([customers] * 40).to_csv("many.csv", index=False)
    with subprocess.Popen([*COMMAND, "predict", "m.ntab", "many.csv"], **PIPES) as process:
        assert process.stdout.readline() == "prediction,p_no,p_yes\n"
        process.stdout.close()
        assert process.stderr.read() == ""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_quietly_and_leaves_no_file():
    with Path("train.csv").open("a") as file:
        file.write("1,2024-01-01,Oslo,30,1,100,\n")  # its note shows that the command has begun
    fit = "fit train.csv -t churn -o m.ntab --model bagging --set epochs=1e7"
    with subprocess.Popen([*COMMAND, *fit.split()], **PIPES) as process:
        try:
            assert "Skipped 1 row" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert [path.name for path in Path().iterdir()] == ["train.csv"]
