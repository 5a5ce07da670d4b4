"""What bagging and boosting share: they fit copies of one learner."""

from typing import Any, Self

from neurotab.learners.base import Learner, require_learner
from neurotab.learners.net.net import Net


class Copies(Learner):
    model: Learner | None  # None stands for a `Net()`, whose parameters can be set too

    def _model(self) -> Learner:
        return Net() if self.model is None else require_learner("model", self.model)

    def own_loss(self) -> str | None:
        return self._model().own_loss()

    def set_params(self, **params: Any) -> Self:
        if self.model is None and any(name.startswith("model__") for name in params):
            params.setdefault("model", Net())
        return super().set_params(**params)  # type: ignore[no-any-return]
