"""Training beside JAX, scikit-learn and PyTorch, on the cores that this process may use."""

from scipy.stats import gmean

from benchmarks.markdown import print_table
from benchmarks.speed.timing import best_seconds, peak_flops
from benchmarks.speed.trainers import MIXED, TRAINERS, Shape, random_shapes
from neurotab.engine.runner import has_bfloat16

LARGE = Shape((784, 1024, 1024, 10), 256)
WIDE = [Shape((64, *[width] * 3, 1), 256) for width in (128, 200, 256, 512)]
EQUAL_LOSS = 1.1  # a run in bfloat16 counts if its loss is at most this times its own in float32


def compare(shapes: list[Shape], names: list[str], cores: int) -> list[dict]:
    """For each shape: our share of the peak, and each run's time over ours in float32."""
    peak, results = cores * peak_flops(), []
    for shape in shapes:
        x, y = shape.data()
        trainers = {name: (TRAINERS | MIXED)[name](shape, x, y, cores) for name in names}
        losses, seconds = {}, {}

        def recorded(name, trainers=trainers, losses=losses):
            return lambda: losses.update({name: trainers[name]()})

        close = [name for name in names if name.startswith(("neurotab", "JAX"))]
        for group, rounds in ((close, 4), ([name for name in names if name not in close], 2)):
            times = best_seconds(*map(recorded, group), rounds=rounds)
            seconds |= dict(zip(group, times, strict=True))
        flops = shape.epochs * shape.epoch_flops / seconds["neurotab"]
        times = {name: seconds[name] / seconds["neurotab"] for name in names}
        results.append(
            {"shape": shape, "flops": flops, "share": flops / peak, "losses": losses} | times
        )
    head = [
        f"Network, batch ({cores} cores, peak {peak / 1e9:.0f} GFLOP/s)",
        "GFLOP/s",
        "Of peak",
        *names[1:],
        "Losses",
    ]
    rows = [
        [r["shape"], f"{r['flops'] / 1e9:.0f}", f"{r['share']:.0%}"]
        + [f"{r[name]:.2f}×" for name in names[1:]]
        + [" ".join(f"{r['losses'][name]:.3f}" for name in names)]
        for r in results
    ]
    print_table(head, rows)
    return results


def _best_time(result: dict, name: str) -> float:
    """Of a library that may use bfloat16, if that reaches the same loss."""
    mixed, losses = f"{name}, bfloat16", result["losses"]
    equal = losses[mixed] <= EQUAL_LOSS * losses[name]
    return min(result[name], result[mixed]) if equal else result[name]


def against_peers(cores: int, seed: int) -> list[tuple[str, str]]:
    # Without the instruction, the peers emulate bfloat16 many times more slowly than float32.
    names = [*TRAINERS, *(MIXED if has_bfloat16("float32") else ())]
    results = compare([*random_shapes(seed), LARGE], names, cores)
    exact = [min(r["JAX"], r["PyTorch"]) for r in results]
    what = "Training against the better of JAX and PyTorch"
    rows = [(f"{what}, geometric mean", f"{gmean(exact):.2f}× (at least {min(exact):.2f}×)")]
    if has_bfloat16("float32"):
        free = [
            min(_best_time(r, "JAX"), _best_time(r, "PyTorch")) / _best_time(r, "neurotab")
            for r in results
        ]
        rows += [
            (
                "The same, each free to use bfloat16",
                f"{gmean(free):.2f}× (at least {min(free):.2f}×)",
            ),
            (f"The same, on {LARGE}", f"{free[-1]:.2f}×"),
        ]
    for name in list(TRAINERS)[1:]:
        rows.append((f"Training against {name}", f"{gmean([r[name] for r in results]):.2f}×"))
    return rows


def against_peak(cores: int, seed: int) -> list[tuple[str, str]]:
    shares = [r["share"] for r in compare([*WIDE, LARGE], ["neurotab"], cores)]
    return [
        (
            "Training at widths of 128 and more, batch 256",
            f"{min(shares):.0%} to {max(shares):.0%} of peak",
        )
    ]
