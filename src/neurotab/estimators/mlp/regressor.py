"""`MLPRegressor`."""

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


class MLPRegressor(RegressorMixin, MLP):  # type: ignore[misc]
    """A multilayer perceptron for one number or several, trained on squared error or Poisson loss.

    It has the parameters, attributes and methods of `sklearn.neural_network.MLPRegressor`, and
    adds `n_jobs`, `graph_` and `to_onnx`. docs/from-scikit-learn.md describes them all.
    """

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 1e-3,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        n_jobs: int | None = -1,
    ) -> None:
        self.loss = loss
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.solver = solver
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.power_t = power_t
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.tol = tol
        self.verbose = verbose
        self.warm_start = warm_start
        self.momentum = momentum
        self.nesterovs_momentum = nesterovs_momentum
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.n_iter_no_change = n_iter_no_change
        self.max_fun = max_fun
        self.n_jobs = n_jobs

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
