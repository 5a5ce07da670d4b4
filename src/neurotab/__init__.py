"""Neural networks and their ensembles for tables."""
