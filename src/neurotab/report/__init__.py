"""Importance, explanations, plots and the HTML report."""
