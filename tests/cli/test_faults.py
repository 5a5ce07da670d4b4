"""A full disk, a signal, and the ways of Windows."""

import errno
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from neurotab.cli import app

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
MAIN = "from neurotab.cli import main; main()"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and signals")


@pytest.fixture
def model(fit, neurotab):
    fit("--target churn")
    neurotab("predict m.ntab train.csv")  # so that nothing is left to compile
    Path("out").mkdir()


@posix_only
@pytest.mark.parametrize(
    ("command", "room"),
    [
        ("predict m.ntab train.csv -o out/o.csv", 300),
        ("predict m.ntab train.csv -o out/o.csv.gz", 300),
        ("predict m.ntab train.csv -o out/o.parquet", 300),
        ("predict m.ntab train.csv -o out/o.parquet --memory 50kB", 300),
        ("predict m.ntab train.csv -o out/o.parquet --memory 50kB", 3000),  # each chunk fits
        ("fit train.csv -t churn --model logistic -o out/o.ntab", 300),
        ("export m.ntab -o out/o.onnx", 300),
        ("report m.ntab train.csv -o out/o.html", 300),
    ],
)
def test_a_full_disk_is_one_line_and_leaves_nothing(model, command, room):
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    done = subprocess.run([sys.executable, "-Bc", f"{limit}; {MAIN}", *command.split()], **PIPES)
    name = command.split(" -o ")[1].split()[0]
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1] == f"Error: Cannot write {name}: File too large."
    assert not list(Path("out").iterdir())


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("command", ["predict m.ntab train.csv", "--version"])
def test_a_full_disk_behind_standard_output(model, command):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [sys.executable, "-c", MAIN, *command.split()], **PIPES | {"stdout": full}
        )
    assert (done.returncode, done.stderr) == (1, "Error: No space left on device.\n")


def has_begun_to_write():
    with suppress(FileNotFoundError):  # the check of the path makes a file, and removes it
        return any(path.stat().st_size for path in Path("out").iterdir())


@posix_only
@pytest.mark.parametrize(("name", "output"), [("SIGTERM", "o.csv"), ("SIGHUP", "o.parquet")])
def test_a_signal_cleans_up_as_ctrl_c_does(model, customers, name, output):
    pd.concat([customers] * 100).to_csv("many.csv", index=False)
    unmasked = f"import signal; signal.signal(signal.{name}, signal.SIG_DFL); {MAIN}"
    words = f"predict m.ntab many.csv -o out/{output} --memory 20kB".split()
    with subprocess.Popen([sys.executable, "-c", unmasked, *words], **PIPES) as process:
        try:
            while process.poll() is None and not has_begun_to_write():
                time.sleep(0.01)
            process.send_signal(getattr(signal, name))
            assert "Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 128 + getattr(signal, name)
    assert not list(Path("out").iterdir())


def test_on_windows_a_closed_pipe_ends_quietly(model, neurotab, monkeypatch):
    def closed(text):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(app, "WINDOWS", True)
    monkeypatch.setattr("neurotab.tables.io.writing._to_standard_output", closed)
    assert neurotab("predict m.ntab train.csv", status=1).err == ""


def test_on_windows_a_question_mark_is_no_wildcard(monkeypatch):
    """Typer's own behaviour, under a stand-in for the `os` that it asks."""
    seen = []
    monkeypatch.setattr("typer.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["neurotab", "inspect", "?"])
    monkeypatch.setattr(app, "note", seen.extend)
    Path("a").write_text("x,y\n1,2\n3,4\n")
    assert app.run() == 2 and "?" in seen[0]
