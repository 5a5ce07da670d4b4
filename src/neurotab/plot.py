"""Matplotlib drawings. Each takes `ax=`, or makes a new figure, and returns the axes."""

from neurotab.report.plots.diagram import diagram
from neurotab.report.plots.results import effect, importance, learning_curves, unit_weights
from neurotab.report.plots.surface import decision_surface

__all__ = ["decision_surface", "diagram", "effect", "importance", "learning_curves", "unit_weights"]
