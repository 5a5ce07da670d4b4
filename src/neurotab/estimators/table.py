"""`TableClassifier` and `TableRegressor`: a raw table in, a fitted model out."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from neurotab.checks import require_choice
from neurotab.data.prepare import Dataset, Options
from neurotab.engine.threads import thread_count
from neurotab.estimators.explaining import Explaining
from neurotab.estimators.looking_inside import LookingInside
from neurotab.estimators.progress import progress_bar
from neurotab.files import FilePath
from neurotab.fitting.fit import fit_model
from neurotab.formats.model_file import load_model, save_model
from neurotab.learners.base import Learner
from neurotab.model.model import Model
from neurotab.network.nodes import Array


class TableEstimator(Explaining, LookingInside, BaseEstimator):  # type: ignore[misc]
    _task: ClassVar[str]

    def __init__(
        self,
        model: Learner | str = "default",
        *,
        loss: str | None = None,
        time_limit: float | None = None,
        categorical: Any = None,
        ignore: Any = None,
        cv: Any = None,
        time: str | int | None = None,
        n_jobs: int | None = -1,
        device: str = "cpu",
        random_state: Any = 0,
        verbose: bool | str = "auto",
    ) -> None:
        self.model = model
        self.loss = loss
        self.time_limit = time_limit
        self.categorical = categorical
        self.ignore = ignore
        self.cv = cv
        self.time = time
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Fit on a pandas, Polars or Arrow table, an array or a sparse matrix.

        Rows of one of the `groups` are held out together. `X_val` and `y_val` replace the folds.
        """
        require_choice("device", self.device, ["cpu"])
        parameters = self.get_params(deep=False)
        shaping = {name: parameters[name] for name in parameters.keys() & Options.__annotations__}
        data = Dataset(
            table=X,
            y=y,
            sample_weight=sample_weight,
            groups=groups,
            validation_table=X_val,
            validation_y=y_val,
        )
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        with progress_bar(self.verbose) as on_progress:
            result = fit_model(
                self.model,
                data,
                Options(task=self._task, **shaping),
                seed=int(seed) % 2**32,
                threads=self.n_jobs,
                time_limit=self.time_limit,
                on_progress=on_progress,
            )
        self.members_, self.oof_predictions_ = result.members, result.held_out
        return self._adopt(result.model)

    def _adopt(self, model: Model) -> Self:
        self.model_, self.graph_ = model, model.graph
        self.cv_score_ = model.summary.get("cv_score")
        self.leaderboard_ = model.summary.get("leaderboard")
        self.n_features_in_ = len(model.encoding.columns)
        self.__dict__.pop("feature_names_in_", None)
        if model.encoding.named:
            names = [column.name for column in model.encoding.columns]
            self.feature_names_in_ = np.array(names, dtype=object)
        if model.target.kind != "regression":
            classes = model.target.classes
            self.classes_ = (
                np.arange(len(classes)) if model.target.kind == "multilabel" else classes
            )
        return self

    def _fitted(self) -> Model:
        if "model_" not in vars(self):  # check_is_fitted would take as long as predicting a row
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self.model_

    def predict(self, X: Any) -> Array:
        return self._fitted().predict(X, thread_count(self.n_jobs))

    def save(self, path: FilePath) -> None:
        """Write the model file, which `neurotab.load` and the command line read."""
        save_model(self._fitted(), path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.multi_output = True
        return tags


class TableClassifier(ClassifierMixin, TableEstimator):  # type: ignore[misc]
    """Predicts classes, or several yes-or-no labels, from a raw table.

    `model` is "fast", "default", "best" or a learner. docs/python.md describes the rest.
    """

    _task = "classification"

    def __init__(
        self,
        model: Learner | str = "default",
        *,
        loss: str | None = None,
        time_limit: float | None = None,
        categorical: Any = None,
        ignore: Any = None,
        class_weight: Any = None,
        threshold: float | None = None,
        positive: Any = None,
        cv: Any = None,
        time: str | int | None = None,
        n_jobs: int | None = -1,
        device: str = "cpu",
        random_state: Any = 0,
        verbose: bool | str = "auto",
    ) -> None:
        super().__init__(
            model,
            loss=loss,
            time_limit=time_limit,
            categorical=categorical,
            ignore=ignore,
            cv=cv,
            time=time,
            n_jobs=n_jobs,
            device=device,
            random_state=random_state,
            verbose=verbose,
        )
        self.class_weight = class_weight
        self.threshold = threshold
        self.positive = positive

    def predict_proba(self, X: Any) -> Array:
        """(n, classes) in the order of `classes_`. For several labels, (n, labels)."""
        return self._fitted().predict_proba(X, thread_count(self.n_jobs))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class TableRegressor(RegressorMixin, TableEstimator):  # type: ignore[misc]
    """Predicts one number or several from a raw table.

    `model` is "fast", "default", "best" or a learner. docs/python.md describes the rest.
    """

    _task = "regression"

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Lower and upper bounds: (n, 2), or (n, k, 2) for k outputs."""
        return self._fitted().predict_interval(X, coverage, thread_count(self.n_jobs))


def load(path: FilePath) -> TableClassifier | TableRegressor:
    """Open a model file. No code from the file is run."""
    model = load_model(path)
    if model.target.kind == "regression":
        return TableRegressor()._adopt(model)
    positive = None if model.outputs.positive else model.target.classes[0]
    return TableClassifier(threshold=model.outputs.threshold, positive=positive)._adopt(model)
