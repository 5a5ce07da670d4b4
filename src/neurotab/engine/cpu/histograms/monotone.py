"""Makes a tree's table monotone in some bits of its leaves' numbers."""

from neurotab.engine.cpu.vectors import Pointer, kernel

SWEEPS = 6


@kernel
def order_steps(
    steps: Pointer, mass: Pointer, spare: Pointer, size: int, ordered: int, falling: int
) -> None:
    """Setting one of the `ordered` bits never lowers a step or, if it is `falling`, raises one.

    Pooling neighbours that are out of order, by their `mass`, comes near the isotonic regression.
    The mean of the upper and the lower envelope of that is exactly in order.
    """
    for sweep in range(SWEEPS + 1):
        for leaf in range(size):
            spare[leaf] = steps[leaf]
        bit = 1
        while bit < size:
            for leaf in range(size if ordered & bit else 0):
                if leaf & bit:
                    continue
                low = leaf | (bit & falling)
                high = low ^ bit
                if sweep == SWEEPS:
                    steps[high], spare[low] = (
                        max(steps[low], steps[high]),
                        min(spare[low], spare[high]),
                    )
                elif steps[low] > steps[high]:
                    share = (mass[low] + 1e-9) / (mass[low] + mass[high] + 2e-9)
                    steps[low] = steps[high] = steps[high] + share * (steps[low] - steps[high])
            bit *= 2
    for leaf in range(size):
        steps[leaf] = (steps[leaf] + spare[leaf]) / 2
