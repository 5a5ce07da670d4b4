"""What a fitted table estimator can say about itself, and its export. See docs/explaining.md."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from neurotab.data.source import whole_table
from neurotab.engine.threads import thread_count
from neurotab.estimators.looking_inside import Unavailable
from neurotab.files import FilePath
from neurotab.formats.onnx import export_model
from neurotab.model.model import Model
from neurotab.network.nodes import Array
from neurotab.report.contributions import Explanation, explain
from neurotab.report.derivatives import jacobian
from neurotab.report.effects import Effect, effect
from neurotab.report.importance import Importance, column_shares, importance
from neurotab.report.page.page import notebook_summary, write_report
from neurotab.tables.notes import warned_notes


class Explaining:
    n_jobs: int | None

    if TYPE_CHECKING:

        def _fitted(self) -> Model: ...

        def _labelled(self, X: Any, y: Any) -> tuple[Any, Any, Array | None]: ...

    def _table(self, X: Any) -> Any:
        with warned_notes() as notify:
            return whole_table(self._fitted(), X, notify)

    @property
    def feature_importances_(self) -> Array:
        """For each column, its share in what moves the answers. It needs no rows."""
        if (model := self._fitted()).background is None:
            raise Unavailable(
                "A model of format 1 has no feature_importances_: use importance(X, y)."
            )
        return column_shares(model)

    def importance(
        self, X: Any, y: Any = None, *, repeats: int = 5, max_rows: int | None = 2000, seed: int = 0
    ) -> Importance:
        """For each column, the rise in the error when it is shuffled. Use rows not trained on."""
        X, y, _ = self._labelled(X, y)
        return importance(self._fitted(), X, y, repeats, max_rows, seed, thread_count(self.n_jobs))

    def effect(
        self, X: Any, column: str | int, *, points: int = 20, max_rows: int | None = 500
    ) -> Effect:
        """The mean prediction or probability over the rows of X, as one column is varied."""
        return effect(
            self._fitted(), self._table(X), column, points, max_rows, thread_count(self.n_jobs)
        )

    def explain(self, X: Any, output: Any = None) -> Explanation:
        """How far each column moves each row's prediction or log-odds from the average row's.

        `output` is a class or a target. The default is the positive class of two, each row's
        predicted class of more, or the first target.
        """
        return explain(self._fitted(), self._table(X), output, thread_count(self.n_jobs))

    def jacobian(self, X: Any, columns: Sequence[str | int] | None = None) -> Array:
        """(rows, outputs, columns): the slopes of `predict` or `predict_proba` in your units.

        `columns` defaults to all the number columns, in the training table's order.
        """
        return jacobian(self._fitted(), self._table(X), columns, thread_count(self.n_jobs))

    def report(self, X: Any, y: Any = None, path: FilePath = "report.html") -> None:
        """Write one self-contained HTML page on how the model does on these rows."""
        X, y, positions = self._labelled(X, y)
        write_report(self._fitted(), X, y, path, thread_count(self.n_jobs), positions)

    def to_onnx(self, path: FilePath) -> None:
        """Write the whole model, its encoding included, as an ONNX file. See docs/onnx.md."""
        export_model(self._fitted(), path)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """scikit-learn's notebook display of the parameters, under a summary once fitted."""
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)  # type: ignore[misc]
        if "text/html" in bundle and "model_" in vars(self) and find_spec("jinja2"):
            bundle["text/html"] = notebook_summary(self._fitted()) + bundle["text/html"]
        return bundle

    def _repr_html_inner(self) -> str:
        return self._repr_mimebundle_()["text/html"]
