"""Each table of rules covers every type of node, and refuses a type that it does not know."""

from dataclasses import dataclass

import numpy as np
import pytest

from neurotab import NeurotabError
from neurotab.engine.lowering import backward, forward
from neurotab.engine.lowering.plan import shared_plan
from neurotab.engine.predictor import Predictor
from neurotab.formats.onnx.network import NET_INPUTS
from neurotab.model.coefficients import _slopes
from neurotab.network import nodes
from neurotab.network.graph import Graph
from neurotab.network.nodes import NODE_TYPES, Input, Node
from neurotab.report.embedding import OWNERS, cut_graph


@dataclass(frozen=True, eq=False)
class Unknown(Node):
    def _width(self, inputs):
        return 1


def test_every_type_has_its_rules():
    assert set(forward.NETS) == set(NET_INPUTS) == set(OWNERS) == set(NODE_TYPES)
    assert set(backward.TO_SOURCES) == set(NODE_TYPES) - {Input}
    assert set(backward.TO_WEIGHTS) == {kind for kind in NODE_TYPES if kind.learned}


@pytest.mark.parametrize(
    "use",
    [
        lambda graph: Predictor(graph)(np.zeros((1, 100))),
        lambda graph: backward.nodes_with_deltas(graph, {"rows"}),
        lambda graph: cut_graph(graph, np.arange(100)),
        _slopes,
    ],
)
def test_an_unknown_type_is_refused(use):
    with pytest.raises(NeurotabError, match="'odd'"):
        use(Graph({"rows": Input((), 100), "odd": Unknown(("rows",))}, ["odd"]))


def test_only_networks_of_the_same_make_share_a_plan():
    def plan(weight, probe="output", **settings):
        layer = nodes.Dense(("x",), weight, **settings)
        return shared_plan(Graph({"x": nodes.Input((), 2), "y": layer}), [("y", probe)])

    first = plan(np.ones((2, 3)))
    assert plan(np.zeros((2, 3))) is first
    others = plan(np.ones((2, 4))), plan(np.ones((2, 3)), "net"), plan(np.ones((2, 3)), pace=0)
    assert not any(other is first for other in others)
