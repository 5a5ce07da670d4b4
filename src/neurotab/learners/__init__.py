"""Descriptions of what to fit. Each fits to one graph."""
