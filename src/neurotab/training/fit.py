"""Fits one network, by whichever method its settings name."""

from collections.abc import Sequence

import numpy as np

from neurotab.engine.matrices import precision
from neurotab.network.graph import Graph
from neurotab.network.losses import Term
from neurotab.training.descent import Descent
from neurotab.training.epochs import TrainingData, descend
from neurotab.training.lbfgs import minimize
from neurotab.training.trainer import History, Trainer
from neurotab.training.watch import Watch


def fit_network(
    graph: Graph,
    terms: Sequence[Term],
    rows: TrainingData,
    descent: Descent,
    seed: int = 0,
    watch: Watch | None = None,
    enough: float = -np.inf,
) -> tuple[Graph, History]:
    """Train from the weights in `graph`, at the precision of the rows."""
    trainer, watch = Trainer(graph, terms, precision(rows.inputs)), watch or Watch()
    if descent.optimizer == "lbfgs":
        history = minimize(trainer, rows, descent, watch, enough)
    else:
        history = descend(trainer, rows, descent, seed, watch)
    return trainer.graph(), history
