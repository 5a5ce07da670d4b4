"""Lowers a graph to a plan of steps, for any executor."""
