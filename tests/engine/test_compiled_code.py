"""The machine code itself: other register widths, stray double precision, and the disk cache."""

import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numba
import numpy as np
import pytest

from neurotab import __file__ as package_file
from neurotab.engine.cpu import compiler, tickets, walk
from neurotab.engine.cpu.memory import pointer_to
from neurotab.engine.cpu.vectors import FEATURES
from neurotab.engine.pipeline import OPTIONS, Pipeline

PREDICT = """
import numpy as np
from neurotab.engine.predictor import Predictor
from neurotab.network.graph import Graph
from neurotab.network.nodes import Input
print(Predictor(Graph({"x": Input((), 1, activation="relu")}, ["x"]))(np.array([[-1], [2]])).sum())
"""

# Goes through the cache like an entry point, and compiles far sooner.
SQUARE = """
import numba
from neurotab.engine.cpu.compiler import compiled
print(compiled(lambda x: x * x, numba.int64(numba.int64), "square")(7))
"""
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"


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
    code = numba.njit(signature, pipeline_class=Pipeline, **OPTIONS)(walk.train)
    code = code.inspect_llvm(signature.args)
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


def test_a_second_process_compiles_the_smaller_entry_points(tmp_path):
    script = """
import time, numpy as np
from neurotab.engine import precompile
from neurotab.engine.cpu.compiler import is_compiled
precompile.thread_count = lambda n_jobs: 2
with precompile.others_meanwhile("float32", False):
    end = time.time() + 300
    while not is_compiled("predict", np.dtype("float32")) and time.time() < end:
        time.sleep(0.1)
"""
    output, errors = python("-c", script + PREDICT, NEUROTAB_CACHE=str(tmp_path)).communicate()
    assert output == "2.0\n" and "compiling" not in errors


def compiles(cache, script=SQUARE, **environment):
    """Whether a new process had to compile. Its answer must be right either way."""
    output, errors = python("-c", script, NEUROTAB_CACHE=str(cache), **environment).communicate()
    assert output == "49\n", errors
    return "compiling" in errors


def test_with_nowhere_to_write_it_compiles_and_carries_on(tmp_path):
    (tmp_path / "file").touch()
    output, errors = python("-c", SQUARE, NEUROTAB_CACHE=str(tmp_path / "file/cache")).communicate()
    assert output == "49\n"
    assert "No cache folder is writable" in errors


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_leaves_no_part_of_a_cache(tmp_path):
    assert compiles(tmp_path, FULL_DISK + SQUARE)
    assert not list(tmp_path.glob("*.nbc"))


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:2000] + bytes([content[2000] ^ 1]) + content[2001:],
        lambda content: content[:-100],
        lambda content: b"",
    ],
    ids=["one bit", "cut short", "empty"],
)
def test_a_damaged_cache_is_rebuilt(damage, tmp_path):
    assert compiles(tmp_path)
    (file,) = tmp_path.glob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert compiles(tmp_path)
    assert not compiles(tmp_path)


def test_a_cache_goes_by_content_and_is_only_read(tmp_path):
    """As in an image: the files have other paths and times, and nothing may be written."""
    assert compiles(tmp_path / "built")
    with tarfile.open(tmp_path / "layer.tar", "w", format=tarfile.USTAR_FORMAT) as layer:
        for file in (tmp_path / "built").glob("*.nbc"):
            layer.add(file, f"cache/{file.name}")
        layer.add(Path(package_file).parent, "site/neurotab")
    shutil.unpack_archive(tmp_path / "layer.tar", tmp_path, filter="data")
    cache, site = tmp_path / "cache", str(tmp_path / "site")
    for file in tmp_path.rglob("*.py"):
        os.utime(file, (1e9, 1e9))
    before = [(path, path.stat().st_mtime_ns) for path in (cache, *cache.iterdir())]
    assert not compiles(cache, PYTHONPATH=site)
    assert [(path, path.stat().st_mtime_ns) for path in (cache, *cache.iterdir())] == before

    with Path(site, "neurotab/network/primitives.py").open("a") as formulas:
        formulas.write("# changed")
    assert compiles(cache, PYTHONPATH=site)


def test_the_command_leaves_nothing_to_compile(neurotab):
    assert "The compiled code is in" in neurotab("compile").err
    script = """
import numpy as np, neurotab
X, y = np.arange(60.0).reshape(30, 2), np.arange(30) % 2
neurotab.TableClassifier("fast").fit(X, y).predict(X)
for dtype in (np.float32, np.float64):
    neurotab.MLPClassifier(max_iter=2).fit(X.astype(dtype), y).predict(X.astype(dtype))
"""
    process = python("-c", script)
    assert "compiling" not in process.communicate()[1] and process.returncode == 0


def test_the_command_fails_if_nothing_can_be_kept(neurotab, monkeypatch):
    monkeypatch.setattr(compiler, "unsaved", ["float32 train"])
    assert "could not be kept" in neurotab("compile", status=2).err


def test_the_spin_loop_has_a_pause():
    def wait(counters):
        tickets.wait_for(pointer_to(counters), 1)

    signature = numba.void(numba.int64[::1])
    code = numba.njit(signature, **OPTIONS)(wait).inspect_asm(signature.args)
    assert re.search(r"^\s+(pause|isb)\b", code, re.MULTILINE)
