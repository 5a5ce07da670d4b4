"""Learning curves, from wherever a fit keeps them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from neurotab.errors import NeurotabError
from neurotab.model.model import Model
from neurotab.training.trainer import History


class Curve(NamedTuple):
    """One network's. Either list of losses may be empty."""

    epochs: list[float]
    training_loss: list[float]
    validation_loss: list[float]


def curves_of(source: Any) -> list[Curve]:
    """`source` is a model, a fitted estimator or a `History`."""
    source = getattr(source, "model_", source)
    if isinstance(source, Model):
        records: Sequence[Any] = source.summary.members
    elif isinstance(source, History):
        records = [source]
    elif hasattr(source, "loss_curve_"):
        losses = list(source.loss_curve_)
        return [Curve(list(range(1, len(losses) + 1)), losses, [])]
    else:
        raise NeurotabError(
            f"This {type(source).__name__} has no learning curve: "
            "give a fitted estimator (an MLP keeps none with lbfgs) or a History."
        )
    return [Curve(*(list(getattr(record, field)) for field in Curve._fields)) for record in records]
