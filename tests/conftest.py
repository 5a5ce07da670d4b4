import io
import shlex
from types import SimpleNamespace

import pandas as pd
import pytest

from neurotab.cli.app import run


@pytest.fixture
def neurotab(capsys):
    """Runs a command line in this process, and checks its exit status."""

    def call(line, status=0):
        code = run(shlex.split(line))
        out, err = capsys.readouterr()
        assert code == status, err
        return SimpleNamespace(out=out, err=err, table=lambda: pd.read_csv(io.StringIO(out)))

    return call
