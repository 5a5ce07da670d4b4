"""Each table of rules covers every type of node, and refuses a type that it does not know."""

from dataclasses import dataclass

import numpy as np
import pytest

from neurotab import NeurotabError
from neurotab.engine.lowering import backward, forward
from neurotab.engine.predictor import Predictor
from neurotab.formats.onnx.network import NET_INPUTS
from neurotab.model.coefficients import _slopes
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
