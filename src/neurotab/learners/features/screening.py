"""The columns of a wide table that matter, found by forward stagewise fitting of one-cut steps."""

import numpy as np

from neurotab.data.problem import Problem
from neurotab.learners.features.derived import Fold
from neurotab.network.nodes import Array

WIDE = 80  # numbers and flags, from which a table is screened
FEWEST, MOST = 40, 80  # columns kept; if more than the most matter, all are kept
SAMPLE_ROWS, SAMPLE_VALUES = 20_000, 8_000_000
CANDIDATES = 600  # steps, the best by themselves, that the stagewise fit chooses among
CUTS = (0.25, 0.5, 0.75)
STEP_SIZE = 0.3
LEAST_GAIN = 0.1  # as a χ²: what is left after that is of no use


def screened_columns(problem: Problem, fold: Fold) -> Array:
    """Among the numbers and flags, in order."""
    columns = problem.layout.plain
    if len(columns) <= WIDE:
        return columns
    ranked, all_matter = ranked_columns(problem, fold)
    return columns if all_matter else np.sort(ranked)


def ranked_columns(problem: Problem, fold: Fold) -> tuple[Array, bool]:
    """Those that matter most, in the order found, and whether many more would still help."""
    return fold.once("screening", lambda: _stagewise(problem, fold.sample))


def _stagewise(problem: Problem, rows: Array) -> tuple[Array, bool]:
    plain, width = problem.layout.plain, problem.layout.numbers + problem.layout.flags
    rows = problem.store.sample(rows, int(np.clip(SAMPLE_VALUES / width, 1000, SAMPLE_ROWS)))
    sample, targets = problem.store.matrix[rows, :width], problem.standard_targets(rows)
    sample = sample if len(plain) == width else sample[:, plain]
    targets = targets.clip(-8, 8).astype(np.float32)
    targets -= targets.mean(axis=0)
    ordered = np.sort(sample[:: len(rows) // 1000 + 1], axis=0)
    cuts = ordered[(np.array(CUTS) * len(ordered)).astype(int)]
    cuts = np.where(cuts < ordered[-1], cuts, ordered[0])
    cuts[1:][cuts[1:] == cuts[:-1]] = np.inf
    which, owners = np.nonzero(np.isfinite(cuts))
    steps = sample[:, owners] > cuts[which, owners]  # (rows, steps)
    shares = steps.mean(axis=0, dtype=np.float32)
    norms = np.sqrt(len(rows) * shares * (1 - shares) + 5)
    fits = np.einsum("rt,rs->st", targets, steps, dtype=np.float32) / norms[:, None]
    best = np.argsort(-(fits**2).sum(axis=1), kind="stable")[:CANDIDATES]
    chosen = steps[:, best].astype(np.float32)
    # Sums of zeros and ones are exact, so they do not depend on BLAS's threads.
    overlaps = chosen.T @ chosen - len(rows) * np.outer(shares[best], shares[best])
    overlaps /= np.outer(norms[best], norms[best])
    fits, owners, found = fits[best], owners[best], dict[int, bool]()
    left, outputs = float((targets**2).sum()), targets.shape[1]
    # The largest χ² of as many useless steps, with a degree of freedom for each output.
    chance = 2 * np.log(len(shares)) + 2 * (outputs - 1)
    for _ in range(40 * MOST):
        gains = (fits**2).sum(axis=1)
        step = int(gains.argmax())
        found.setdefault(int(owners[step]), gains[step] > chance * left / targets.size)
        left -= STEP_SIZE * (2 - STEP_SIZE) * float(gains[step])
        fits -= STEP_SIZE * overlaps[step, :, None] * fits[step]
        if gains[step] <= LEAST_GAIN * left / targets.size or len(found) >= min(
            width, MOST, max(FEWEST, 2 * sum(found.values()))
        ):
            break
    return plain[list(found)], sum(found.values()) > 0.75 * MOST
