"""`MLPClassifier`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from neurotab.engine.matrices import is_sparse
from neurotab.errors import NeurotabError
from neurotab.estimators.mlp.base import MLP
from neurotab.estimators.mlp.labels import classes_in, decide, encode
from neurotab.network.nodes import Array


@dataclass(repr=False, eq=False)
class MLPClassifier(ClassifierMixin, MLP):  # type: ignore[misc]
    """A multilayer perceptron trained on cross-entropy, for classes or several yes-or-no labels.

    It has the parameters, attributes and methods of `sklearn.neural_network.MLPClassifier`, and
    adds `n_jobs`, `mixed_precision`, `graph_` and `to_onnx`. docs/from-scikit-learn.md has them.
    """

    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"

    loss = "log_loss"  # no parameter, as there is no other
    _sparse_labels = False

    @available_if(lambda self: self.solver != "lbfgs")  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one more epoch on these rows. The first call must list all the `classes`."""
        known = vars(self).get("classes_")
        if classes is None and known is None:
            raise NeurotabError("The first call of partial_fit must list all the classes.")
        if classes is not None and not np.array_equal(classes, known):  # type: ignore[arg-type]
            listed = classes_in(classes)
            if known is not None and not np.array_equal(listed, known):
                raise NeurotabError(f"classes={listed} differs from the earlier {known}.")
            self.classes_ = listed
        return self._fit(X, y, sample_weight, partial=True)

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row. For several labels, (n, labels) of 0 and 1."""
        chosen = decide(self._outputs(X), self.out_activation_)
        if not self._multilabel:
            return self.classes_.take(chosen[:, 0], mode="clip")  # a lone class has no position 1
        chosen = chosen.astype(int)
        if not self._sparse_labels:
            return chosen
        as_array = get_config().get("sparse_interface") == "sparray"
        return (csr_array if as_array else csr_matrix)(chosen)

    def predict_proba(self, X: Any) -> Array:
        """(n, classes) in the order of `classes_`. For several labels, (n, labels)."""
        outputs = self._outputs(X)
        return np.concatenate([1 - outputs, outputs], 1) if outputs.shape[1] == 1 else outputs

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        return np.asarray(np.log(self.predict_proba(X)))

    @property
    def _multilabel(self) -> bool:
        return self.out_activation_ == "logistic" and len(self.intercepts_[-1]) > 1

    def _encode(self, y: Any, fresh: bool, partial: bool) -> tuple[Array, int, str]:
        present = classes_in(y)
        if fresh and not partial:
            self.classes_ = present
        elif not fresh and (y.ndim == 2) != self._multilabel:
            raise NeurotabError("y must stay one column of classes, or stay a matrix of labels.")
        else:
            found, known = set(present.tolist()), set(self.classes_.tolist())
            if not (found <= known if partial and y.ndim == 1 else found == known):
                raise NeurotabError(
                    f"y has the classes {present}, but the network is for {self.classes_}."
                )
        if fresh:
            self._sparse_labels = is_sparse(y)
        targets, count = encode(y, self.classes_), len(self.classes_)
        if y.ndim == 1 and count > 2:
            return targets, count, "softmax"
        return targets, targets.shape[1], "logistic"

    def _validation_score(self, outputs: Array, targets: Array, weights: Array | None) -> float:
        right = (decide(outputs, self.out_activation_) == targets).all(axis=1)
        return float(np.average(right | (len(self.classes_) == 1), weights=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
