"""The presets: portfolios of unlike networks, each bagged, then stacked."""

from typing import Any

from neurotab.learners.bagging import Bagging
from neurotab.learners.base import Learner
from neurotab.learners.net import Net
from neurotab.learners.problem import Problem

PRESETS: dict[str, Any] = {"fast": 1, "default": 1, "best": 1}


def preset(name: str, problem: Problem, rows: int) -> Learner:
    net = Net((64, 64, 64), optimizer="muon", waves=16, input_scale=True, dropout=0.1)
    return Bagging(net, combine="logits")
