"""Training beside JAX, scikit-learn and PyTorch, on the cores that this process may use."""

from scipy.stats import gmean

from benchmarks.markdown import print_table
from benchmarks.speed.timing import best_seconds, peak_flops
from benchmarks.speed.trainers import TRAINERS, Shape, random_shapes

LARGE = Shape((784, 1024, 1024, 10), 256)
WIDE = [Shape((64, *[width] * 3, 1), 256) for width in (128, 200, 256, 512)]


def compare(shapes: list[Shape], names: list[str], cores: int) -> list[dict]:
    """For each shape: our share of the peak, and each peer's time and loss over ours."""
    peak, results = cores * peak_flops(), []
    for shape in shapes:
        x, y = shape.data()
        trainers = {name: TRAINERS[name](shape, x, y, cores) for name in names}
        losses, seconds = {}, {}

        def recorded(name, trainers=trainers, losses=losses):
            return lambda: losses.update({name: trainers[name]()})

        for group, rounds in ((names[:2], 4), (names[2:], 2)):  # the close race gets more rounds
            times = best_seconds(*map(recorded, group), rounds=rounds)
            seconds |= dict(zip(group, times, strict=True))
        flops = shape.epochs * shape.epoch_flops / seconds["neurotab"]
        speedups = {name: seconds[name] / seconds["neurotab"] for name in names[1:]}
        results.append(
            {"shape": shape, "flops": flops, "share": flops / peak, "losses": losses} | speedups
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


def against_peers(cores: int, seed: int) -> list[tuple[str, str]]:
    results = compare([*random_shapes(seed), LARGE], list(TRAINERS), cores)
    unfinished = [r for r in results if r["share"] < 0.7]
    rows = [("Training, the shape closest to JAX", f"{min(r['JAX'] for r in results):.2f}×")]
    for name in list(TRAINERS)[1:]:
        figure = f"{gmean([r[name] for r in results]):.2f}×"
        if unfinished:
            rest = gmean([r[name] for r in unfinished])
            figure += f"; {rest:.2f}× on the {len(unfinished)} shapes under 70% of peak"
        rows.append((f"Training against {name}, geometric mean", figure))
    return rows


def against_peak(cores: int, seed: int) -> list[tuple[str, str]]:
    shares = [r["share"] for r in compare([*WIDE, LARGE], ["neurotab"], cores)]
    return [
        (
            "Training at widths of 128 and more, batch 256",
            f"{min(shares):.0%} to {max(shares):.0%} of peak",
        )
    ]
