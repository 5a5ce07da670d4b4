"""`TableClassifier` and `TableRegressor`: a raw table in, a fitted model out."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from neurotab.checks import require_choice
from neurotab.data.labelled import several
from neurotab.data.source import Source, as_file, labelled_table, table_chunks
from neurotab.engine.threads import thread_count
from neurotab.errors import NeurotabError
from neurotab.estimators.explaining import Explaining
from neurotab.estimators.looking_inside import LookingInside
from neurotab.files import FilePath
from neurotab.fitting.compact import HIDDEN, compact_model
from neurotab.fitting.fit import fit_model
from neurotab.fitting.progress import progress_bar
from neurotab.fitting.settings import Settings, restored, with_rule
from neurotab.formats.model_file import load_model, save_model
from neurotab.learners.base import Learner
from neurotab.model.metrics import Metrics
from neurotab.model.model import Model
from neurotab.network.nodes import Array
from neurotab.report.evaluation import evaluate
from neurotab.report.predictions import Extras, write_predictions
from neurotab.tables import Batch
from neurotab.tables.encoding.profile import IGNORED
from neurotab.tables.encoding.summary import left_out
from neurotab.tables.notes import warn_of, warned_notes


@dataclass(repr=False, eq=False)
class TableEstimator(Explaining, LookingInside, BaseEstimator):  # type: ignore[misc]
    model: Learner | str = "default"
    _: KW_ONLY
    loss: str | None = None
    metric: str | None = None
    monotone: Any = None
    time_limit: float | None = None
    categorical: Any = None
    text: Any = None
    ignore: Any = None
    cv: Any = None
    time: str | int | None = None
    gap: Any = None
    random_state: Any = 0
    # These belong to the machine, and a model's file does not keep them.
    n_jobs: int | None = -1
    device: str = "cpu"
    memory: str | None = None
    scratch: FilePath | None = None
    checkpoint: FilePath | None = None
    verbose: bool | str = "auto"

    _task: ClassVar[str]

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
        """Fit on a file, a pandas, Polars or Arrow table, an array or a sparse matrix.

        `y`, `sample_weight` and `groups` may name columns, and with a file they must. Rows of one
        of the `groups` are held out together. `X_val` and `y_val` replace the folds.
        """
        require_choice("device", self.device, ["cpu"])
        given = {f.name: getattr(self, f.name) for f in fields(Settings) if hasattr(self, f.name)}
        seed = self.random_state
        seed = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)
        with warned_notes() as notify, progress_bar(self.verbose) as on_progress:
            result = fit_model(
                Source(X, y, sample_weight, groups, X_val, y_val),
                replace(Settings(**given), task=self._task, random_state=int(seed) % 2**32),
                n_jobs=self.n_jobs,
                checkpoint=self.checkpoint,
                memory=self.memory,
                scratch=self.scratch,
                notify=notify,
                on_progress=on_progress,
            )
            encoding = result.model.encoding
            if not encoding.sparse:
                notify(left_out([c for c in encoding.columns if c.left_out != IGNORED]))
        self.members_, self.oof_predictions_ = result.members, result.oof_predictions
        self.learner_ = result.learner
        return self._adopt(result.model)

    def set_params(self, **params: Any) -> Self:
        name = params.get("model", self.model)
        if isinstance(name, str) and (
            inner := [key for key in params if key.startswith("model__")]
        ):
            raise NeurotabError(
                f"{inner[0]} cannot be set, since the preset {name!r} is only a name. "
                f"neurotab.preset({name!r}) gives it as a learner, as learner_ does after a fit: "
                "pass that as model, and set such as model__ramps__model__hidden."
            )
        return super().set_params(**params)  # type: ignore[no-any-return]

    def _adopt(self, model: Model) -> Self:
        self.model_, self.graph_ = model, model.graph
        self.cv_score_, self.leaderboard_ = model.summary.cv_score, list(model.summary.leaderboard)
        self.crosses_, self.periods_ = list(model.summary.crosses), list(model.summary.periods)
        self.formulas_, self.agreement_ = list(model.summary.formulas), model.summary.agreement
        self.n_features_in_ = len(model.encoding.columns)
        self.__dict__.pop("feature_names_in_", None)
        if model.encoding.named:
            names = [column.name for column in model.encoding.columns]
            self.feature_names_in_ = np.array(names, dtype=object)
        if model.target.kind != "regression":
            classes, labels = model.target.labels, model.target.kind == "multilabel"
            self.classes_ = np.arange(len(classes)) if labels else classes
        return self

    def _fitted(self) -> Model:
        if "model_" not in vars(self):  # check_is_fitted would take as long as predicting a row
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self.model_

    def _answer(self, method: Callable[..., Array], X: Any, *arguments: Any) -> Array:
        """A method of `Model`, on a table or on each chunk of a file."""
        model, threads = self._fitted(), thread_count(self.n_jobs)
        batch = Batch()
        if as_file(X) is None:
            answers = method(model, X, *arguments, threads, batch)
        else:
            chunks = table_chunks(model, X, self.memory, batch.notes.extend)
            parts = [method(model, chunk, *arguments, threads, batch) for chunk in chunks]
            answers = np.concatenate(parts)
        if batch.notes:
            warn_of(batch.notes, stacklevel=4)
        return answers

    def predict(self, X: Any) -> Array:
        return self._answer(Model.predict, X)

    def write_predictions(
        self,
        X: Any,
        path: FilePath,
        *,
        keep: str | Sequence[str] = (),
        interval: float | None = None,
        quantiles: Sequence[float] = (),
        explain: bool = False,
    ) -> None:
        """Write the table that `neurotab predict` does, in constant memory if X is a file."""
        extras = Extras(several(keep), interval, several(quantiles), explain)
        options = extras, self.memory, thread_count(self.n_jobs)
        with warned_notes() as notify:
            write_predictions(self._fitted(), X, path, *options, notify)

    def evaluate(self, X: Any, y: Any = None, sample_weight: Any = None) -> Metrics:
        """What `neurotab evaluate --json` prints. By default the target is among X's columns."""
        threads = thread_count(self.n_jobs)
        with warned_notes() as notify:
            return evaluate(self._fitted(), X, y, sample_weight, self.memory, threads, notify)

    def _labelled(self, X: Any, y: Any) -> tuple[Any, Any, Array | None]:
        with warned_notes() as notify:
            return labelled_table(self._fitted(), X, y, notify)

    def compact(self, X: Any, hidden: Sequence[int] | int = HIDDEN) -> Self:
        """A new estimator: one small network that imitates this one on rows like those of X.

        Its `agreement_` says how closely.
        """
        model, table, threads = self._fitted(), self._table(X), thread_count(self.n_jobs)
        small = type(self)(**self.get_params(deep=False))
        return small._adopt(compact_model(model, table, hidden, threads))

    def save(self, path: FilePath) -> None:
        """Write the model file, which `neurotab.load` and the command line read."""
        save_model(self._fitted(), path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.multi_output = True
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class TableClassifier(ClassifierMixin, TableEstimator):  # type: ignore[misc]
    """Predicts classes, or several yes-or-no labels, from a raw table.

    `model` is "fast", "default", "best" or a learner. docs/python.md describes the rest.
    """

    class_weight: Any = None
    threshold: float | None = None
    positive: Any = None

    _task = "classification"

    def _adopt(self, model: Model) -> Self:
        self._rule = self.threshold, self.positive
        return super()._adopt(model)

    def _fitted(self) -> Model:
        """With any threshold or positive class that was set after fitting."""
        model = super()._fitted()
        if self._rule != (self.threshold, self.positive):
            same = self.positive is self._rule[1] and self.positive is not None
            positive = model.target.classes[model.outputs.positive] if same else self.positive
            self._adopt(model := with_rule(model, self.threshold, positive))
        return model

    def choose_threshold(
        self,
        *,
        precision: float | None = None,
        recall: float | None = None,
        costs: tuple[float, float] | None = None,
    ) -> dict[str, float]:
        """Set `threshold` for one aim, from the held-out rows, and return what to expect of it.

        `costs` are those of a miss and of a false alarm.
        """
        expected = self._fitted().threshold_points().chosen(precision, recall, costs)
        self.threshold = expected["threshold"]
        return expected

    def predict_proba(self, X: Any) -> Array:
        """(n, classes) in the order of `classes_`. For several labels, (n, labels)."""
        return self._answer(Model.predict_proba, X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        (X, y, _), target = self._labelled(X, y), self._fitted().target
        if target.objects is None:
            return float(super().score(X, y, sample_weight))
        right = target.encode(self.predict(X)) == target.encode(y)
        return float(np.average(right[:, 0], weights=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class TableRegressor(RegressorMixin, TableEstimator):  # type: ignore[misc]
    """Predicts one number or several from a raw table.

    `model` is "fast", "default", "best" or a learner. docs/python.md describes the rest.
    """

    exposure: str | int | None = None
    keep_outliers: bool = False

    _task = "regression"

    def predict_quantiles(self, X: Any, quantiles: Any = (0.1, 0.5, 0.9)) -> Array:
        """(n, quantiles), or (n, k, quantiles) for k outputs. They never cross."""
        return self._answer(Model.predict_quantiles, X, quantiles)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Lower and upper bounds: (n, 2), or (n, k, 2) for k outputs."""
        return self._answer(Model.predict_interval, X, coverage)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²."""
        return float(super().score(*self._labelled(X, y)[:2], sample_weight))


def load(path: FilePath) -> TableClassifier | TableRegressor:
    """Open a model file, with the settings that it was fitted with. No code from it is run."""
    model = load_model(path)
    kind = TableRegressor if model.target.kind == "regression" else TableClassifier
    given = restored(model.settings, path)
    return kind(**{f.name: given[f.name] for f in fields(kind) if f.name in given})._adopt(model)
