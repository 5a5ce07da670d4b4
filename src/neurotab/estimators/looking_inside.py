"""What a fitted table estimator shows of its network and of how it was trained."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from neurotab.checks import require_choice
from neurotab.classical.inspection import Trace
from neurotab.engine.predictor import Predictor
from neurotab.errors import NeurotabError
from neurotab.learners.base import Member
from neurotab.learners.net.net import Net
from neurotab.learners.net.tracing import trace_model
from neurotab.model.coefficients import Coefficients, coefficients
from neurotab.model.model import Model
from neurotab.network.nodes import Array
from neurotab.training.trainer import History


class Unavailable(NeurotabError, AttributeError):
    """This model has no such attribute, so that `hasattr` says False."""


class LookingInside:
    if TYPE_CHECKING:
        model: Any
        members_: list[Member]

        def _fitted(self) -> Model: ...

    @property
    def coefficients_(self) -> Coefficients:
        """Of a linear model: the weights with their names, in the columns' own units."""
        model = self._fitted()
        try:
            return coefficients(model)
        except NeurotabError as problem:
            raise Unavailable(str(problem)) from None

    @property
    def coef_(self) -> Array:
        """(outputs, names), or (names,) for a flat numeric target, as in scikit-learn."""
        return self._unless_flat(self.coefficients_.weights.T)

    @property
    def intercept_(self) -> Array:
        return self._unless_flat(self.coefficients_.intercept)

    def _unless_flat(self, by_output: Array) -> Array:
        target = self._fitted().target
        return by_output[0] if target.kind == "regression" and target.flat else by_output

    @property
    def stopped_(self) -> str:
        """Why training ended. For an ensemble, each reason that a member had."""
        members = self._fitted().summary.members
        return "; ".join(dict.fromkeys(member.stopped for member in members))

    @property
    def history_(self) -> History:
        """Of a lone network: its training and validation losses, and the epochs they belong to."""
        return self._lone_member().history

    @property
    def loss_curve_(self) -> Array:
        """Of a lone network: the training loss at each of `history_.epochs`."""
        return np.array(self.history_.training_loss)

    @property
    def start_losses_(self) -> Array:
        """Of a lone network: the loss of each of its `restarts`. The lowest one was kept."""
        return np.array(self._lone_member().start_losses)

    def _lone_member(self) -> Member:
        self._fitted()
        if "members_" not in vars(self):
            raise Unavailable("A model file keeps only a summary of training: see model_.summary.")
        if len(self.members_) != 1:
            raise Unavailable(f"The model has {len(self.members_)} networks: see members_.")
        return self.members_[0]

    def hidden_features(self, X: Any, layer: int | str = -1) -> Array:
        """(rows, units): the outputs of a hidden layer, by position, or of any node, by name.

        0 is the first hidden layer and −1 the last. An ensemble gives its members' side by side.
        """
        model = self._fitted()
        graph = model.graph.upto(model.graph.outputs[:1])
        if isinstance(layer, str):
            require_choice("layer", layer, graph.nodes)
            names = [layer]
        else:
            by_member: dict[str, list[str]] = {}
            for name in graph.nodes:
                if found := re.fullmatch(r"(.*/)?hidden\d+", name):
                    by_member.setdefault(found[1], []).append(name)
            names = [
                own[layer] for own in by_member.values() if layer in range(-len(own), len(own))
            ]
        if not names:
            raise NeurotabError(f"The model has no hidden layer {layer!r}.")
        return Predictor(graph.upto(names), model.dtype)(model.encode(X))

    def trace(self, X: Any, y: Any = None) -> Trace:
        """Every node's net input and output and, given `y`, its delta and its weights' gradients.

        For a lone `Net`, the loss is the one that it was trained on, summed over these rows. For
        an ensemble, it is the task's loss on the final scores.
        """
        net = self.model if isinstance(self.model, Net) else None
        return trace_model(self._fitted(), net, X, y)
