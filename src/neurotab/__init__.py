"""Neural networks and their ensembles for tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from neurotab.errors import NeurotabError as NeurotabError
    from neurotab.errors import NeurotabWarning as NeurotabWarning
    from neurotab.estimators.mlp.classifier import MLPClassifier as MLPClassifier
    from neurotab.estimators.mlp.regressor import MLPRegressor as MLPRegressor
    from neurotab.estimators.table import TableClassifier as TableClassifier
    from neurotab.estimators.table import TableRegressor as TableRegressor
    from neurotab.estimators.table import load as load
    from neurotab.learners.bagging import Bagging as Bagging
    from neurotab.learners.boosting import Boosting as Boosting
    from neurotab.learners.linear import Ridge as Ridge
    from neurotab.learners.net.net import Net as Net
    from neurotab.learners.presets import preset as preset
    from neurotab.learners.stacking import Stacking as Stacking
    from neurotab.learners.trees.trees import Trees as Trees
    from neurotab.tables import TableFile as TableFile
    from neurotab.tables import read_table as read_table

# Imported on first use, so that the command line loads only what its command needs.
_HOMES = {
    "Bagging": "learners.bagging",
    "Boosting": "learners.boosting",
    "MLPClassifier": "estimators.mlp.classifier",
    "MLPRegressor": "estimators.mlp.regressor",
    "Net": "learners.net.net",
    "NeurotabError": "errors",
    "NeurotabWarning": "errors",
    "Ridge": "learners.linear",
    "Stacking": "learners.stacking",
    "TableClassifier": "estimators.table",
    "TableFile": "tables",
    "TableRegressor": "estimators.table",
    "Trees": "learners.trees.trees",
    "load": "estimators.table",
    "preset": "learners.presets",
    "read_table": "tables",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("graph", "plot"):
        return import_module(f"neurotab.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'neurotab' has no attribute {name!r}")
    return getattr(import_module(f"neurotab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
