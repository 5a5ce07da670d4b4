"""Categories, crosses and text as columns of numbers, for learners that have no embeddings."""

from neurotab.data.problem import Problem
from neurotab.learners.features.derived import Derived, Fold
from neurotab.learners.features.statistics import found_columns, level_statistics
from neurotab.learners.features.words import word_features
from neurotab.model.model import ROWS
from neurotab.network.graph import Graph
from neurotab.network.nodes import OneHot, Take

ONE_HOT_LIMIT = 12


def add_categories(
    graph: Graph,
    problem: Problem,
    fold: Fold,
    limit: int = ONE_HOT_LIMIT,
    *,
    crosses: bool = False,
    one_of_two: bool = False,
) -> tuple[list[str], list[Derived]]:
    """Up to `limit` levels get a mark each, and more their statistics. Returns the new nodes.

    With `one_of_two`, the second of two levels goes unmarked.
    """
    levels, names = problem.layout.code_levels, []
    if few := {column: count for column, count in levels.items() if count <= limit}:
        codes = graph.add("marked_codes", Take((ROWS,), tuple(few)))
        sizes = tuple(count - (one_of_two and count == 2) for count in few.values())
        names.append(graph.add("one_hot", OneHot((codes,), sizes, 1)))
    many = {column: count for column, count in levels.items() if count > limit}
    derived = [level_statistics(problem, fold, many)] if many else []
    derived += found_columns(problem, fold) if crosses else []
    derived += [word_features(problem, fold)] if problem.layout.words else []
    return names + [each.add_input(graph) for each in derived], derived
