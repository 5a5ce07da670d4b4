"""Monotone models, claims, thresholds, quantiles and compact models, beside their peers.

python -m benchmarks.decisions FIELD_FOLDER CLEAN_FOLDER [--only monotone,claims] [--model fast]
"""

import argparse
import warnings
from pathlib import Path

from benchmarks.decisions import claims, compact, monotone, quantiles, thresholds

PARTS = {
    "monotone": monotone,
    "claims": claims,
    "thresholds": thresholds,
    "quantiles": quantiles,
    "compact": compact,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("field", type=Path)
    parser.add_argument("clean", type=Path)
    parser.add_argument("--only", default=",".join(PARTS))
    parser.add_argument("--model", default="default")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.only.split(","):
        PARTS[name].run(options)


if __name__ == "__main__":
    main()
