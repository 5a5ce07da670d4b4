"""Fits one network: starts, epochs, schedules, early stopping and L-BFGS."""
