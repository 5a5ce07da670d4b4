"""The whole fit, from a source to a model with intervals, a summary and diagnostics."""
