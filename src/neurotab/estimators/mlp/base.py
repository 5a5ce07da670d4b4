"""What `MLPClassifier` and `MLPRegressor` share: starting, continuing and using a fit."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import train_test_split

from neurotab.engine.steps import STRIP
from neurotab.engine.threads import thread_count
from neurotab.errors import NeurotabError
from neurotab.estimators.mlp import inputs, parameters, solvers
from neurotab.estimators.mlp.layers import Kind, Layers, chain, starting_arrays
from neurotab.files import FilePath
from neurotab.network.graph import Graph
from neurotab.network.nodes import Array
from neurotab.storage.store import RowStore
from neurotab.training.epochs import TrainingData


class MLP(parameters.Parameters):
    coefs_: list[Array]
    intercepts_: list[Array]
    _layers: Layers

    def _encode(self, y: Any, fresh: bool, partial: bool) -> tuple[Array, int, str]:
        """The targets as (n, columns) for the engine, and the number and kind of output units."""
        raise NotImplementedError

    def _validation_score(self, outputs: Array, targets: Array, weights: Array | None) -> float:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train from a new start or, with `warm_start`, from the present weights."""
        return self._fit(X, y, sample_weight, partial=False)

    @property
    def graph_(self) -> Graph:
        """The network, with a copy of the present weights."""
        arrays, kind = self._present()
        return chain([np.array(array, kind.dtype) for array in arrays], kind)

    def to_onnx(self, path: FilePath) -> None:
        """Write the network as an ONNX model."""
        from neurotab.formats.onnx import export_network

        classes, multilabel = getattr(self, "classes_", None), getattr(self, "_multilabel", False)
        export_network(self.graph_, path, classes=classes, multilabel=multilabel)

    def _present(self) -> tuple[list[Array], Kind]:
        """The network that the public attributes describe, which the user may have changed."""
        if "coefs_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        arrays = [*self.coefs_, *self.intercepts_]
        single = getattr(arrays[0], "dtype", None) == inputs.FLOATS[1]
        return arrays, Kind(self.activation, self.out_activation_, inputs.FLOATS[single])

    def _outputs(self, X: Any) -> Array:
        """(n, output units), in float32 if both the rows and the weights are."""
        arrays, kind = self._present()
        X = inputs.prediction_rows(self, X)
        if X.dtype != kind.dtype:
            kind = kind._replace(dtype=inputs.FLOATS[0])
        if "_layers" not in vars(self):
            self._layers = Layers(arrays, kind)
        threads = thread_count(self.n_jobs) if X.shape[0] > STRIP else 1
        return self._layers.for_predicting(arrays, kind).predictor(X, threads)

    def _fit(self, X: Any, y: Any, sample_weight: Any, partial: bool) -> Self:
        parameters.check_parameters(self)
        hidden = parameters.hidden_sizes(self.hidden_layer_sizes)
        threads = thread_count(self.n_jobs)
        if partial and self.early_stopping and self.solver != "lbfgs":
            raise NeurotabError("partial_fit holds no rows out, so early_stopping must be False.")
        fresh = "coefs_" not in vars(self) or not (partial or self.warm_start)
        X, y = inputs.training_data(self, X, y, fresh=fresh, numeric=not is_classifier(self))
        weights = inputs.row_weights(sample_weight, X.shape[0])
        random = parameters.generator(self.random_state)
        targets, outputs, unit = self._encode(y, fresh, partial)
        if fresh:
            for name in solvers.RECORDS:
                self.__dict__.pop(name, None)
            arrays = starting_arrays([X.shape[1], *hidden, outputs], self.activation, random)
            self._adopt(Layers(arrays, Kind(self.activation, unit, X.dtype)))
            self.t_ = 0
        else:
            self._resume(outputs, unit)

        trainer = self._layers.trainer
        side = np.empty((len(targets), targets.shape[1] + 1), trainer.state.dtype)
        side[:, :-1], side[:, -1] = targets, 1 if weights is None else weights
        rows = TrainingData(RowStore(X), side, np.arange(len(side)))
        try:
            if self.solver == "lbfgs":
                solvers.converge(self, rows, threads)
            else:
                score = None
                if self.early_stopping:
                    rows, score = self._hold_out(rows, weights, threads, random)
                solvers.descend(self, rows, weights, score, threads, random, partial)
        finally:
            trainer.release()
        if not np.isfinite(trainer.weights).all():
            raise NeurotabError(
                "Training left non-finite weights: scale the data or lower learning_rate_init."
            )
        return self

    def _resume(self, outputs: int, unit: str) -> None:
        arrays, kind = self._present()
        if len(arrays[-1]) != outputs:
            raise NeurotabError(
                f"y needs {outputs} outputs, but the network has {len(arrays[-1])}."
            )
        kind, layers = kind._replace(output=unit), vars(self).get("_layers")
        if layers and not layers.owns(arrays) and not layers.fits(arrays):
            self.__dict__.pop("_stepper", None)  # its count of steps goes with the lost memory
        self._adopt(layers.for_training(arrays, kind) if layers else Layers(arrays, kind))

    def _adopt(self, layers: Layers) -> None:
        depth = len(layers.arrays) // 2
        self._layers, self.out_activation_ = layers, layers.kind.output
        self.coefs_, self.intercepts_ = layers.arrays[:depth], layers.arrays[depth:]
        self.n_layers_, self.n_outputs_ = depth + 1, len(layers.arrays[-1])

    def _hold_out(
        self, rows: TrainingData, weights: Array | None, threads: int, random: np.random.RandomState
    ) -> tuple[TrainingData, Callable[[], float]]:
        """The rows left for training, and a function that scores the weights on the rest."""
        binary = is_classifier(self) and self.n_outputs_ == 1
        training, held = train_test_split(
            rows.training,
            test_size=self.validation_fraction,
            random_state=random,
            stratify=rows.side[:, 0] > 0 if binary else None,
        )
        if len(held) < 2:
            raise NeurotabError(
                "Early stopping needs two held-out rows: raise validation_fraction."
            )
        X, targets = rows.inputs[held], rows.side[held, :-1]

        def score() -> float:
            outputs = self._layers.predictor(X, threads)
            if not np.isfinite(outputs).all():
                return np.nan
            return self._validation_score(
                outputs, targets, None if weights is None else weights[held]
            )

        return TrainingData(rows.store, rows.side, training), score

    def __getstate__(self) -> dict[str, Any]:
        """Views do not survive pickling, so they are left out and made again."""
        state = dict(super().__getstate__())
        arrays = [*state.get("coefs_", ()), *state.get("intercepts_", ())]
        if "_layers" in state and self._layers.owns(arrays):
            state["coefs_"] = state["intercepts_"] = None
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if state.get("coefs_", ()) is None:
            self._adopt(self._layers)
            self.out_activation_ = state["out_activation_"]

    def __sklearn_is_fitted__(self) -> bool:
        return "coefs_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
