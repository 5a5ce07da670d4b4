"""`MLPRegressor`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from neurotab.checks import require_choice
from neurotab.engine.matrices import is_sparse
from neurotab.estimators.mlp.base import MLP
from neurotab.estimators.mlp.layers import LOSSES
from neurotab.network.losses import require_targets
from neurotab.network.nodes import Array

OUTPUT_UNITS = {"squared_error": "identity", "poisson": "exp"}


@dataclass(repr=False, eq=False)
class MLPRegressor(RegressorMixin, MLP):  # type: ignore[misc]
    """A multilayer perceptron for one number or several, trained on squared error or Poisson loss.

    It has the parameters, attributes and methods of `sklearn.neural_network.MLPRegressor`, and
    adds `n_jobs`, `mixed_precision`, `graph_` and `to_onnx`. docs/from-scikit-learn.md has them.
    """

    loss: str = "squared_error"
    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one more epoch on these rows."""
        return self._fit(X, y, sample_weight, partial=True)

    def predict(self, X: Any) -> Array:
        """(n,) for one output, and (n, outputs) for several."""
        outputs = self._outputs(X)
        return outputs.ravel() if outputs.shape[1] == 1 else outputs

    def _encode(self, y: Any, fresh: bool, partial: bool) -> tuple[Array, int, str]:
        require_choice("loss", self.loss, OUTPUT_UNITS)
        targets = (y.toarray() if is_sparse(y) else y).reshape(y.shape[0], -1)
        if targets.dtype.kind not in "biuf":
            targets = targets.astype(np.float64)
        require_targets(LOSSES[OUTPUT_UNITS[self.loss]], targets, "The target")
        return targets, targets.shape[1], OUTPUT_UNITS[self.loss]

    def _validation_score(self, outputs: Array, targets: Array, weights: Array | None) -> float:
        return float(r2_score(targets, outputs, sample_weight=weights))
