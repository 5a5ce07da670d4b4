"""The nodes between a network's encoded rows and its first layer."""

import numpy as np

from neurotab.data.problem import Problem
from neurotab.engine.matrices import is_sparse
from neurotab.learners.net.parameters import NetParameters
from neurotab.learners.net.target_encoding import TargetEncoding
from neurotab.model.model import ROWS
from neurotab.network import nodes
from neurotab.network.graph import Graph
from neurotab.network.nodes import CURVE_OUTPUTS, Array
from neurotab.training.scaling import scaling_of

STATISTICS = "statistics"  # an input while training, and a lookup afterwards
SAMPLE_ROWS = 100_000  # for a column's mean, spread or range
KNOT_ROWS = 4_000
EMBEDDED_LEVELS = 4_096  # the commonest: every step updates the whole table
EMBEDDED_NUMBERS = 64  # those that tell most: each one is four more inputs to the first layer
INPUT_SCALE_PACE = 4.0


def add_features(
    graph: Graph, net: NetParameters, problem: Problem, rows: Array, random: np.random.Generator
) -> tuple[str, TargetEncoding | None]:
    """Returns the node that the first layer reads, and the target encoding if there is one."""
    layout = problem.layout
    if is_sparse(problem.store.matrix):
        return ROWS, None
    first_code = layout.numbers + layout.flags
    levels = dict(enumerate(layout.levels, first_code))
    # A linear model gets a coefficient for each level, as in statistics.
    limit = net.one_hot_limit if net.hidden else max(net.one_hot_limit, 200)
    few = {column: count for column, count in levels.items() if count <= limit}
    many = {column: count for column, count in levels.items() if count > limit}
    plain, embedded, encoding = [], [], None

    if layout.numbers:
        numbers = _take(graph, "numbers", range(layout.numbers))
        plain.append(_scaled(graph, net, problem, rows, numbers))
        if net.waves or net.ramps:
            embedded += _number_embeddings(graph, net, problem, rows, (numbers, plain[0]), random)
    if layout.flags:
        plain.append(_take(graph, "flags", range(layout.numbers, first_code)))
    if few:
        plain.append(_one_hot(graph, net, problem, rows, few))
    if many and net.target_encoding:
        encoding = TargetEncoding.fit(problem, rows, many, int(random.integers(2**31)))
        _take(graph, "counted_codes", many)
        plain.append(graph.add(STATISTICS, nodes.Input((), encoding.values.shape[1])))
    if many and (net.embedding or not plain):
        codes = _forgetful(graph, net, _take(graph, "embedded_codes", many))
        sizes = tuple(1 + min(count, EMBEDDED_LEVELS) for count in many.values())
        table = random.normal(0, 0.1, (sum(sizes), max(net.embedding, 1)))
        embedded.append(graph.add("embedding", nodes.Lookup((codes,), table, sizes)))

    if plain and net.input_scale:
        joined = _joined(graph, "plain", plain)
        scale = nodes.Scale((joined,), np.ones(graph.widths[joined]), pace=INPUT_SCALE_PACE)
        plain = [graph.add("input_scale", scale)]
    return _joined(graph, "features", plain + embedded), encoding


def _take(graph: Graph, name: str, columns: range | dict[int, int]) -> str:
    if columns == range(graph.widths[ROWS]):
        return ROWS
    return graph.add(name, nodes.Take((ROWS,), tuple(columns)))


def _joined(graph: Graph, name: str, sources: list[str]) -> str:
    return sources[0] if len(sources) == 1 else graph.add(name, nodes.Concat(tuple(sources)))


def _scaled(graph: Graph, net: NetParameters, problem: Problem, rows: Array, numbers: str) -> str:
    """The encoded numbers are u = (x − median)/IQR, so each scaling is a function of u."""
    layout = problem.layout
    if net.scaling == "robust":
        return graph.add("scaled", nodes.Sum((numbers,), activation="squash"))
    if net.scaling == "none":
        return graph.add("scaled", nodes.Scale((numbers,), layout.spread, layout.centre, pace=0))
    sample = problem.store.matrix[problem.store.sample(rows, SAMPLE_ROWS), : layout.numbers]
    return graph.add("scaled", nodes.Scale((numbers,), *scaling_of(sample, net.scaling), pace=0))


def _number_embeddings(
    graph: Graph,
    net: NetParameters,
    problem: Problem,
    rows: Array,
    sources: tuple[str, str],
    random: np.random.Generator,
) -> list[str]:
    """`sources` are the numbers as encoded, which ramps read, and as scaled, which waves read."""
    rows, (encoded, scaled) = problem.store.sample(rows, KNOT_ROWS), sources
    sample, added = problem.store.matrix[rows, : problem.layout.numbers], []
    if sample.shape[1] > EMBEDDED_NUMBERS:
        columns = _most_telling(sample, problem.main_targets(rows, rows))
        sample, chosen = sample[:, columns], tuple(columns.tolist())
        encoded = graph.add("telling_numbers", nodes.Take((encoded,), chosen))
        scaled = graph.add("telling_scaled", nodes.Take((scaled,), chosen))
    if net.waves:
        added.append(graph.add("waves", _waves(net, scaled, sample.shape[1], random)))
    if net.ramps:
        added.append(graph.add("ramps", _ramps(net, encoded, sample, random)))
    return added


def _most_telling(sample: Array, targets: Array) -> Array:
    """The columns whose cuts at a few quantiles explain most of the targets' variance."""
    targets = (targets - targets.mean(axis=0)).astype(sample.dtype)
    explained = np.zeros(sample.shape[1])
    for cut in np.quantile(sample[::4], [0.15, 0.5, 0.85], axis=0):
        above = (sample > cut).astype(sample.dtype)
        share, sums = above.mean(axis=0), np.einsum("rt,rc->tc", targets, above)
        explained += (sums**2).sum(axis=0) / (share * (1 - share) + 1e-9) * (share > 0)
    return np.sort(np.argsort(-explained, kind="stable")[:EMBEDDED_NUMBERS])


def _waves(
    net: NetParameters, source: str, numbers: int, random: np.random.Generator
) -> nodes.Waves:
    """The frequencies are drawn at several scales, from a third of `wave_scale` to three times."""
    shape, bound = (numbers, net.waves), net.waves**-0.5
    frequencies = random.normal(0, net.wave_scale, shape) * np.geomspace(1 / 3, 3, net.waves)
    basis = np.stack([frequencies, random.uniform(0, 1, shape)], axis=-1)
    return nodes.Waves((source,), basis, random.uniform(-bound, bound, (*shape, CURVE_OUTPUTS)))


def _ramps(
    net: NetParameters, source: str, sample: Array, random: np.random.Generator
) -> nodes.Ramps:
    """Knots at quantiles. A value counts by the root of its frequency, so that a spike such as a
    column's many zeros does not take all the knots. Each network has its own.
    """
    basis = np.zeros((sample.shape[1], net.ramps, 2))
    for column, values in enumerate(sample.T):
        distinct, counts = np.unique(values, return_counts=True)
        reached = np.cumsum(np.sqrt(counts))
        shares = np.r_[0, (np.arange(1, net.ramps) + random.uniform(-0.5, 0.5)) / net.ramps, 1]
        knots = np.unique(distinct[np.searchsorted(reached, shares * reached[-1])]).astype(float)
        steepness = 1 / np.maximum(np.diff(knots), 1e-6)
        basis[column, : len(knots) - 1] = np.stack([steepness, knots[:-1]], axis=-1)
    bound = min(3 / net.ramps, 0.5)  # ramps add up along the column, so many must start small
    mix = random.uniform(-bound, bound, (*basis.shape[:2], CURVE_OUTPUTS))
    return nodes.Ramps((source,), basis, mix)


def _forgetful(graph: Graph, net: NetParameters, codes: str) -> str:
    """In training, a few codes become 0, so that unknown levels are trained for too."""
    if not net.unknown_rate or not net.hidden:
        return codes
    return graph.add(f"{codes}_dropout", nodes.Dropout((codes,), net.unknown_rate, rescale=False))


def _one_hot(
    graph: Graph, net: NetParameters, problem: Problem, rows: Array, levels: dict[int, int]
) -> str:
    """An unknown level is all zeros. In a linear model so is the commonest, the reference."""
    codes = _forgetful(graph, net, _take(graph, "marked_codes", levels))
    first = 1 if net.hidden or not net.bias or net.l2 else 2
    sizes = tuple(max(1, count + 1 - first) for count in levels.values())
    marks = graph.add("one_hot", nodes.OneHot((codes,), sizes, first))
    if net.hidden or net.l2 or net.optimizer != "lbfgs":
        return marks
    # Rare levels slow L-BFGS badly, and with no penalty their scale does not change the fit.
    counts = [
        np.bincount(problem.store.matrix[rows, column].astype(np.intp), minlength=first + size)[
            first:
        ]
        for column, size in zip(levels, sizes, strict=True)
    ]
    factors = np.sqrt(len(rows) / np.maximum(np.concatenate(counts), 1))
    return graph.add("scaled_one_hot", nodes.Scale((marks,), factors, pace=0))
