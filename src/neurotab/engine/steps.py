"""The contract between the planner and an executor: what a step says, and what each one does.

Rows are processed a strip at a time. A strip's working memory is a matrix of *slots*: one slot
holds one unit's value for each of the strip's rows, so a vector lane or a GPU thread is a row.
"""

from enum import IntEnum

import numpy as np

STRIP = 64  # rows
ALIGNMENT = 16  # weight arrays start on a multiple of this many values
NONE = -1


def copy_stride(words: int) -> int:
    """Between the rows of a bfloat16 copy. An odd number of cache lines spreads them over sets."""
    return (words + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT | ALIGNMENT


class Finish(IntEnum):
    """What a dense step does to its sums before it stores them."""

    none = 0
    relu = 1
    slope = 2  # times `other`
    relu_slope = 3  # times the slope of the ReLU units whose outputs are at `other`


class Op(IntEnum):
    """`source`, `other` and `target` are first slots; `weight` and `bias` are weight offsets."""

    # Forward, and reused backward where the arithmetic is the same. With `add`, target += result.
    GATHER = 0  # target = `width` columns from column `offset` of data matrix `code`
    EMIT = 1  # `width` columns of the result from column `offset` = source
    FILL = 2  # target = value
    COPY = 3  # target = value * source
    SCALE = 4  # target = weight * source + bias
    DENSE = 5  # target (width) = source (inputs) @ weight + bias, then the Finish `code`
    SPARSE_DENSE = 6  # the same, from the sparse data matrix; `other` is working space
    ACTIVATE = 7  # target, other = activation `code` of source, and its slope
    SOFTMAX = 8
    HARDMAX = 9
    ONE_HOT = 10  # target[i] = (source == offset + i)
    LOOKUP = 11  # target = row `source` of the (inputs, width) table at weight
    CURVES = 12  # `width` numbers, `inputs` functions, basis at bias, mix at weight; waves if code
    MULTIPLY = 13  # target = source * other, or as the Finish `code` says

    # Only with a loss.
    # With `add`, other holds slopes, and is multiplied by the mask.
    DROPOUT = 14  # target, other = source * mask, mask; at rate value, rescaled if code
    LOSS = 15  # target = ∂/∂source of loss `code` against other; row weights at slot `inputs`,
    SOFTMAX_LOSS = 16  # and each row's loss is added to slot `offset`
    DENSE_BACK = 17  # target (inputs) = source (width) @ weightᵀ, then the Finish `code`
    SOFTMAX_BACK = 18  # target = source through the Jacobian of the outputs at other
    CURVES_BACK = 19  # target = source through the slopes of the curves at other
    TRANSPOSE = 20  # target = source, laid out as the executor's next two gradients want it

    # Tasks: sums over all of a batch's strips, from inputs at source and deltas at other. Each
    # gives the gradient of `size` weights from `first`, then applies its update `rule` to them.
    # If `floored`, none of them ends below 0.
    DENSE_GRADIENT = 21  # with code, as in TRANSPOSE, the layer reads sparse rows
    SPARSE_GRADIENT = 22
    UNIT_GRADIENT = 23  # of one weight for each unit: a scale or, with code, a shift
    LOOKUP_GRADIENT = 24  # with marks at bias, only the rows that were read are updated
    CURVES_GRADIENT = 25
    TOTAL = 26  # no weights: tallies the loss at source
    # Forward only.
    CUTS = 27  # target = `width` codes from the threshold units at weight, with counts at bias
    LEVELS = 28  # target = 1 + the position of source among the `inputs` keys at weight, or 0
    POOLED = 29  # target = Σ over `inputs` codes of a row of `size` at weight; shared if code
    TREES = 30  # CUTS, then POOLED from a table of one column at `first`
    # Mixed precision. A record that is `paired` reads these in place of float32 slots.
    PAIR_UNITS = 31  # target = source in bfloat16, two units to a slot, for a dense step
    PAIR_ROWS = 32  # the same with half a slot for each unit, for TRANSPOSE and DENSE_GRADIENT


STEP = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("op", "source", "other", "target", "inputs", "width", "weight", "bias"),
            *("code", "offset", "add", "first", "size", "rule", "decayed", "floored"),
            # If `paired`, where the bfloat16 copies of its weights lie, for each direction.
            *("paired", "forward_copy", "backward_copy"),
        )
    ]
    + [("value", np.float64)]  # for a task, the pace
)

# The settings of one batch. Schedules are computed outside the executor, which only reads these.
TICK = np.dtype(
    [(name, np.int64) for name in ("start", "stop", "seed")]  # positions in the order of rows
    + [
        (name, np.float64)
        for name in (
            *("scale", "rate", "adam_rate", "muon_rate", "momentum", "nesterov"),
            *("beta1", "beta2", "epsilon", "l2", "decay", "dropout"),
        )
    ]
)
