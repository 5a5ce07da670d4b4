"""Encoded rows, in memory or on disk, behind one interface."""
