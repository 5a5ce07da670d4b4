"""Every speed figure, on one core and on all. It needs Linux, and a quiet machine.

python -m benchmarks.speed [--seed N] [--only against_peers,one_row]
"""

import argparse
import json
import os
import subprocess
import sys
import warnings
from importlib import import_module

from benchmarks.markdown import print_table

ONE, ALL, AVX2 = "One core", "All cores", "One core, AVX2"
SECTIONS = {
    "against_peers": ("training", ONE, ALL, AVX2),
    "against_peak": ("training", ONE, ALL, AVX2),
    "classical_fits": ("calls", ONE, ALL),
    "all_cores_against_one": ("calls", ALL),
    "large_batches": ("calls", ONE, ALL),
    "against_catboost": ("calls", ONE, ALL, AVX2),
    "one_row": ("calls", ONE, ALL),
    "encoding_share": ("calls", ONE, ALL),
    "first_run": ("processes", ONE, ALL, AVX2),
    "later_runs": ("processes", ALL),
    "growth": ("processes", ONE),
    "memory": ("processes", ALL),
}
AS_AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+sse2,+avx,+avx2,+fma,+bmi,+bmi2",
    # The peers are asked to keep to it too, though JAX still passes the AVX2 peak on wide layers.
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}


def measure(section: str, setting: str, seed: int) -> list[list[str]]:
    """In a new process, held to its cores before any library counts them."""
    cores = sorted(os.sched_getaffinity(0))[: None if setting == ALL else 1]
    *tables, figures = subprocess.run(
        [sys.executable, "-m", "benchmarks.speed", "--here", section, "--seed", str(seed)],
        env=os.environ | (AS_AVX2 if setting == AVX2 else {}),
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
        check=True,
        stdout=subprocess.PIPE,
        text=True,
    ).stdout.splitlines()
    if tables:
        print(f"{setting}:\n", *tables, sep="\n", flush=True)
    return json.loads(figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="draws the twelve shapes")
    parser.add_argument("--only", default=",".join(SECTIONS))
    parser.add_argument("--here", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        warnings.simplefilter("ignore")
        section = getattr(
            import_module(f"benchmarks.speed.{SECTIONS[options.here][0]}"), options.here
        )
        print(json.dumps(section(len(os.sched_getaffinity(0)), options.seed)))
        return
    figures: dict[str, dict[str, str]] = {}
    for name in options.only.split(","):
        for setting in SECTIONS[name][1:]:
            for what, figure in measure(name, setting, options.seed):
                figures.setdefault(what, {})[setting] = figure
    rows = [
        [what, *(found.get(s, "") for s in (ONE, ALL, AVX2))] for what, found in figures.items()
    ]
    print_table(["What", ONE, ALL, AVX2], rows)


if __name__ == "__main__":
    main()
