"""The executor for ordinary processors, compiled by Numba."""
