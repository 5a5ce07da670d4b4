"""Matplotlib drawings, which `neurotab.plot` makes public."""
