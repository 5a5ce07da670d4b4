"""Kernels that sum rows by their codes: growing trees, and judging crosses."""
