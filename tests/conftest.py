import io
import shlex
import signal
from types import SimpleNamespace

import pandas as pd
import pytest

from neurotab.cli.app import run


@pytest.fixture(autouse=True, scope="session")
def interruptible():
    """A shell starts a background job with Ctrl-C ignored, and some tests send it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def neurotab(capsys):
    """Runs a command line in this process, and checks its exit status."""

    def call(line, status=0):
        code = run(shlex.split(line))
        out, err = capsys.readouterr()
        assert code == status, err
        return SimpleNamespace(out=out, err=err, table=lambda: pd.read_csv(io.StringIO(out)))

    return call
