"""Boosted tables of threshold units."""
