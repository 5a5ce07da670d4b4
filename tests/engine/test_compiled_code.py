"""The machine code itself: other register widths, stray double precision, and the disk cache."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from neurotab.engine.cpu import compiler, walk
from neurotab.engine.cpu.vectors import FEATURES, OPTIONS

PREDICT = """
import numpy as np
from neurotab.engine.predictor import Predictor
from neurotab.network.graph import Graph
from neurotab.network.nodes import Input
print(Predictor(Graph({"x": Input((), 1, activation="relu")}, ["x"]))(np.array([[-1], [2]])).sum())
"""


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.Popen(
        command,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.mark.skipif("+avx2" not in FEATURES, reason=f"{platform.machine()} cannot run AVX2 code")
@pytest.mark.parametrize(
    ("name", "features", "layout"),
    [
        ("haswell", "+sse2,+avx,+avx2,+fma", "32 16"),
        # x86 code with NEON's layout, which is what is assumed where SSE2 is not named.
        ("x86-64", "+sse4.2", "16 32"),
    ],
)
def test_tiles_at_the_register_widths_of_other_processors(name, features, layout):
    tests = str(Path(__file__).with_name("test_kernels.py"))
    script = (
        "import pytest, neurotab.engine.cpu.vectors as v; print(v.REGISTER_BYTES, v.REGISTERS);"
        f"raise SystemExit(pytest.main([{tests!r}, '-q', '-k', 'test_tile']))"
    )
    process = python("-c", script, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features)
    output, errors = process.communicate()
    assert process.returncode == 0, output + errors
    assert output.startswith(layout)
    assert "2 passed" in output


def test_float32_code_has_no_float64_vectors():
    """Scalar settings are float64, but nothing that runs over rows or weights may be."""
    signature = compiler._signature("train", np.dtype(np.float32))
    code = numba.njit(signature, **OPTIONS)(walk.train).inspect_llvm(signature.args)
    assert re.search(r"fmul contract <\d+ x float>", code)
    assert not re.search(r"(fadd|fsub|fmul|fdiv|fpext)[^\n]*<\d+ x double>", code)
    assert not re.search(r"call [^\n]*@(llvm\.)?(exp|log|cos|sin)f?[.(]", code)


def test_compiling_happens_once_and_is_announced(tmp_path):
    racing = [python("-c", PREDICT, NEUROTAB_CACHE=str(tmp_path)) for _ in range(2)]
    results = [process.communicate() for process in racing]
    results.append(python("-c", PREDICT, NEUROTAB_CACHE=str(tmp_path)).communicate())
    assert [output for output, _ in results] == ["2.0\n"] * 3
    assert sum("compiling" in errors for _, errors in results) == 1
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


def test_with_nowhere_to_write_it_compiles_and_carries_on(tmp_path):
    (tmp_path / "file").touch()
    output, errors = python(
        "-c", PREDICT, NEUROTAB_CACHE=str(tmp_path / "file/cache")
    ).communicate()
    assert output == "2.0\n"
    assert "No cache folder is writable" in errors
