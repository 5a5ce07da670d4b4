"""Columns that are fitted to the target, so a training row's own come from other rows."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from neurotab.data.problem import Problem
from neurotab.engine.predictor import Predictor
from neurotab.model.model import ROWS
from neurotab.network.graph import Graph, rewired
from neurotab.network.nodes import Array, Input, Node

T = TypeVar("T")

KEPT_FOLDS = 8


class _Memo:
    def __init__(self) -> None:
        self._made, self._lock = dict[Hashable, Any](), threading.RLock()

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives must not depend on who asks first."""
        with self._lock:
            if key not in self._made:
                self._made[key] = make()
            return self._made[key]  # type: ignore[no-any-return]


_memos: WeakKeyDictionary[Problem, _Memo] = WeakKeyDictionary()
_lock = threading.RLock()


def once(problem: Problem, key: Hashable, make: Callable[[], T]) -> T:
    """Made once for all the jobs of a problem."""
    with _lock:
        memo = _memos.setdefault(problem, _Memo())
    return memo.once(key, make)


@dataclass(frozen=True)
class Derived:
    name: str
    graph: Graph  # gives them for new rows
    values: Array  # (n, columns), for all the problem's rows

    def add_input(self, graph: Graph) -> str:
        """In training they are read from `values`."""
        return graph.add(self.name, Input((), self.values.shape[1]))


class Fold(_Memo):
    """Training rows, and what has been derived from them. The bags of a stack share their folds."""

    def __init__(self, problem: Problem, rows: Array) -> None:
        super().__init__()
        self._rows = rows  # kept alive, as their id is the key
        sample = rows if (rows[1:] > rows[:-1]).all() else np.unique(rows)
        # The distinct rows that statistics are taken from.
        self.sample = problem.store.sample(sample, problem.store.statistics_rows or len(rows) + 1)

    @staticmethod
    def of(problem: Problem, rows: Array) -> "Fold":
        folds: dict[int, Fold] = once(problem, "folds", dict[int, Fold])
        with _lock:
            fold = folds.pop(id(rows)) if id(rows) in folds else Fold(problem, rows)
            folds[id(rows)] = fold
            if len(folds) > KEPT_FOLDS:
                del folds[next(iter(folds))]
            return fold


def outputs_of(graph: Graph, problem: Problem, rows: Array) -> Array:
    predictor = Predictor(graph, problem.store.dtype)
    return np.concatenate([predictor(chunk) for chunk in problem.store.take(rows)])


def derived(name: str, graph: Graph, problem: Problem, rows: Array, own: Array) -> Derived:
    """The graph was fitted on `rows`, which take their `own` values. The others take its."""
    predictor, store = Predictor(graph, problem.store.dtype), problem.store

    def chunks() -> Iterator[Array]:
        for chunk in store.scan():
            matrix = store.matrix[chunk]
            first, stop = np.searchsorted(
                rows, np.array([0, len(matrix)], rows.dtype) + chunk.start
            )
            values = np.empty((len(matrix), own.shape[1]), store.dtype)
            others = np.ones(len(matrix), bool)
            others[rows[first:stop] - chunk.start] = False
            values[~others], values[others] = own[first:stop], predictor(matrix[others])
            yield values

    return Derived(name, graph, store.beside(chunks()))


def with_derived(trained: Graph, inputs: Sequence[Derived]) -> Graph:
    """A graph that read `inputs` from their values, as one that works them out from the rows."""
    graph = Graph({ROWS: trained.nodes[ROWS]})
    sources = {ROWS: ROWS} | {
        d.name: graph.include(d.graph, f"derived/{d.name}", {ROWS: ROWS}) for d in inputs
    }
    graph.include(trained, "", sources)
    graph.outputs = trained.outputs
    return graph


def without_repeats(graph: Graph, dtype: str) -> Graph:
    """The members of one fold derive the same columns, and one copy of those nodes serves all.

    Its arrays are of the `dtype`.
    """
    first: dict[Any, list[str]] = {}
    names, nodes = dict[str, str](), dict[str, Node]()
    for name, node in graph.nodes.items():
        node, names[name] = rewired(node, names), name
        vars(node).update({k: v.astype(dtype, copy=False) for k, v in node.arrays().items()})
        if "derived/" in name:
            outline = [v.shape if isinstance(v, np.ndarray) else v for v in vars(node).values()]
            alike = first.setdefault((type(node), *outline), [])
            names[name] = next((other for other in alike if _same_arrays(nodes[other], node)), name)
            alike += [name] * (names[name] == name)
        if names[name] == name:
            nodes[name] = node
    return Graph(nodes, graph.outputs)


def _same_arrays(a: Node, b: Node) -> bool:
    pairs = zip(a.arrays().values(), b.arrays().values(), strict=True)
    return all(x is y or np.array_equal(x, y) for x, y in pairs)
