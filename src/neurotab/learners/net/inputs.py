"""The nodes between a network's encoded rows and its first layer."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from neurotab.data.problem import Problem
from neurotab.engine.matrices import is_sparse
from neurotab.engine.predictor import Predictor
from neurotab.learners.features.derived import Derived, Fold
from neurotab.learners.features.screening import ranked_columns, screened_columns
from neurotab.learners.features.statistics import cross_codes, found_columns, level_statistics
from neurotab.learners.features.words import word_features
from neurotab.learners.net.parameters import NetParameters
from neurotab.model.model import ROWS
from neurotab.network import nodes
from neurotab.network.graph import Graph
from neurotab.network.nodes import CURVE_OUTPUTS, Array
from neurotab.training.scaling import scaling_of

SAMPLE_ROWS = 100_000  # for a column's mean, spread or range
KNOT_ROWS = 4_000
EMBEDDED_NUMBERS = 64  # those that tell most: each one is four more inputs to the first layer
CELL_ROWS = 6  # on average, from which a cross's cells get weights of their own
INPUT_SCALE_PACE = 4.0
MONOTONE_RAMPS = 16


def add_inputs(
    graph: Graph,
    net: NetParameters,
    problem: Problem,
    fold: Fold,
    rows: Array,
    random: np.random.Generator,
) -> tuple[str | None, str | None, list[Derived]]:
    """Returns the nodes that the first layer reads, and the derived columns among their sources.

    The first is made of the free columns. The second rises with each monotone column's effect.
    """
    layout = problem.layout
    if is_sparse(problem.store.matrix):
        return ROWS, None, []
    columns = screened_columns(problem, fold) if net.screen else layout.plain
    ordered = np.isin(columns, list(layout.directions))
    rising = (
        _rising(graph, net, problem, fold, rows, columns[ordered], random)
        if ordered.any()
        else None
    )
    columns = columns[~ordered]
    numbers, flags = columns[columns < layout.numbers], columns[columns >= layout.numbers]
    levels = layout.code_levels
    # A linear model gets a coefficient for each level, as in statistics.
    limit = net.one_hot_limit if net.hidden else max(net.one_hot_limit, 200)
    few = {column: count for column, count in levels.items() if count <= limit}
    many = {column: count for column, count in levels.items() if count > limit}
    plain, embedded = [], []
    if len(numbers):
        encoded = _take(graph, "numbers", numbers.tolist())
        plain.append(graph.add("scaled", _scaled(net, problem, rows, encoded, numbers)))
        if net.waves or net.ramps:
            embedded += _number_embeddings(
                graph, net, problem, fold, numbers, (encoded, plain[0]), random
            )
    if len(flags):
        plain.append(_take(graph, "flags", flags.tolist()))
    if few:
        plain.append(_one_hot(graph, net, problem, rows, few))
    derived = [level_statistics(problem, fold, many)] if many and net.target_encoding else []
    derived += found_columns(problem, fold) if net.crosses else []
    derived += (
        [word_features(problem, fold)]
        if layout.words and (net.hidden or not (plain or many))
        else []
    )
    plain += [each.add_input(graph) for each in derived]
    if many and (net.embedding or not plain):
        codes = _forgetful(graph, net, _take(graph, "embedded_codes", many))
        sizes = tuple(1 + count for count in many.values())
        table = random.normal(0, 0.1, (sum(sizes), max(net.embedding, 1)))
        embedded.append(graph.add("embedding", nodes.Lookup((codes,), table, sizes)))
    sizes_of = {i: c.size for i, c in enumerate(problem.crosses) if CELL_ROWS * c.size <= len(rows)}
    if net.crosses and net.embedding and sizes_of:  # a weight for each cell, net of other columns
        derived.append(cross_codes(problem))
        cells = graph.add("cells", nodes.Take((derived[-1].add_input(graph),), tuple(sizes_of)))
        table = random.normal(0, 0.1, (sum(sizes_of.values()), 1))
        lookup = nodes.Lookup((_forgetful(graph, net, cells),), table, tuple(sizes_of.values()))
        embedded.append(graph.add("cell_weights", lookup))
    if plain and net.input_scale:
        joined = _joined(graph, "plain", plain)
        scale = nodes.Scale((joined,), np.ones(graph.widths[joined]), pace=INPUT_SCALE_PACE)
        plain = [graph.add("input_scale", scale)]
    free = _joined(graph, "features", plain + embedded) if plain or embedded else None
    return free, rising, derived


def _rising(
    graph: Graph,
    net: NetParameters,
    problem: Problem,
    fold: Fold,
    rows: Array,
    columns: Array,
    random: np.random.Generator,
) -> str:
    """The monotone columns, each turned so that the scores rise with it.

    Ramps take the place of squashing and of waves: they keep their order even when rounded.
    """
    layout, parts = problem.layout, []
    signs = np.array([layout.directions[column] for column in columns], float)
    numbers = columns[: np.searchsorted(columns, layout.numbers)]
    if len(numbers):
        parts.append(_take(graph, "monotone_numbers", numbers.tolist()))
    if len(numbers) and (net.scaling == "robust" or net.ramps or net.waves):
        sample = problem.store.matrix[np.ix_(problem.store.sample(fold.sample, KNOT_ROWS), numbers)]
        ramps = _ramps(net.ramps or MONOTONE_RAMPS, parts.pop(), sample, random)
        parts.append(graph.add("rising_ramps", replace(ramps, mix=np.abs(ramps.mix), rising=True)))
        signs = np.r_[signs[: len(numbers)].repeat(CURVE_OUTPUTS), signs[len(numbers) :]]
    elif len(numbers):
        parts = [graph.add("monotone_scaled", _scaled(net, problem, rows, parts[0], numbers))]
    if len(numbers) < len(columns):
        parts.append(_take(graph, "monotone_flags", columns[len(numbers) :].tolist()))
    turned = nodes.Scale((_joined(graph, "monotone", parts),), signs, np.zeros(len(signs)), pace=0)
    if net.hidden:  # weights of one sign would add up the columns' means
        uncentred = Graph(graph.nodes | {"turned": turned}, ["turned"])
        sample = problem.store.matrix[problem.store.sample(fold.sample, KNOT_ROWS // 8)]
        means = Predictor(uncentred, problem.store.dtype)(sample).mean(axis=0)
        turned = replace(turned, bias=-means.astype(float))
    return graph.add("rising_features", turned)


def _take(graph: Graph, name: str, columns: Collection[int]) -> str:
    if len(columns) == graph.widths[ROWS] and not isinstance(columns, dict):
        return ROWS
    return graph.add(name, nodes.Take((ROWS,), tuple(columns)))


def _joined(graph: Graph, name: str, sources: list[str]) -> str:
    return sources[0] if len(sources) == 1 else graph.add(name, nodes.Concat(tuple(sources)))


def _scaled(
    net: NetParameters, problem: Problem, rows: Array, numbers: str, columns: Array
) -> nodes.Node:
    """The encoded numbers are u = (x − median)/IQR, so each scaling is a function of u."""
    layout, store = problem.layout, problem.store
    if net.scaling == "robust":
        return nodes.Sum((numbers,), activation="squash")
    if net.scaling == "none":
        return nodes.Scale((numbers,), layout.spread[columns], layout.centre[columns], pace=0)
    sample = store.matrix[store.sample(rows, SAMPLE_ROWS), : layout.numbers][:, columns]
    return nodes.Scale((numbers,), *scaling_of(sample, net.scaling), pace=0)


def _number_embeddings(
    graph: Graph,
    net: NetParameters,
    problem: Problem,
    fold: Fold,
    columns: Array,
    sources: tuple[str, str],
    random: np.random.Generator,
) -> list[str]:
    """`sources` are these columns as encoded, which ramps read, and as scaled, which waves read."""
    (encoded, scaled), added = sources, list[str]()
    if len(columns) > EMBEDDED_NUMBERS:
        telling = np.isin(columns, ranked_columns(problem, fold)[0][:EMBEDDED_NUMBERS])
        if not (chosen := tuple(np.flatnonzero(telling).tolist())):
            return added
        encoded = graph.add("telling_numbers", nodes.Take((encoded,), chosen))
        scaled = graph.add("telling_scaled", nodes.Take((scaled,), chosen))
        columns = columns[telling]
    sample = problem.store.matrix[np.ix_(problem.store.sample(fold.sample, KNOT_ROWS), columns)]
    if net.waves:
        added.append(graph.add("waves", _waves(net, scaled, sample.shape[1], random)))
    if net.ramps:
        added.append(graph.add("ramps", _ramps(net.ramps, encoded, sample, random)))
    return added


def _waves(
    net: NetParameters, source: str, numbers: int, random: np.random.Generator
) -> nodes.Waves:
    """The frequencies are drawn at several scales, from a third of `wave_scale` to three times."""
    shape, bound = (numbers, net.waves), net.waves**-0.5
    frequencies = random.normal(0, net.wave_scale, shape) * np.geomspace(1 / 3, 3, net.waves)
    basis = np.stack([frequencies, random.uniform(0, 1, shape)], axis=-1)
    return nodes.Waves((source,), basis, random.uniform(-bound, bound, (*shape, CURVE_OUTPUTS)))


def _ramps(count: int, source: str, sample: Array, random: np.random.Generator) -> nodes.Ramps:
    """Knots at quantiles. A value counts by the root of its frequency, so that a spike such as a
    column's many zeros does not take all the knots. Each network has its own.
    """
    basis = np.zeros((sample.shape[1], count, 2))
    for column, values in enumerate(sample.T):
        distinct, counts = np.unique(values, return_counts=True)
        reached = np.cumsum(np.sqrt(counts))
        shares = np.r_[0, (np.arange(1, count) + random.uniform(-0.5, 0.5)) / count, 1]
        knots = np.unique(distinct[np.searchsorted(reached, shares * reached[-1])]).astype(float)
        steepness = 1 / np.maximum(np.diff(knots), 1e-6)
        basis[column, : len(knots) - 1] = np.stack([steepness, knots[:-1]], axis=-1)
    bound = min(3 / count, 0.5)  # ramps add up along the column, so many must start small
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
