"""Runs a network: `plan` lowers a graph to steps, and an executor walks them."""
