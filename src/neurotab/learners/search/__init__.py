"""Searches a quick model's residuals for columns that belong together."""
