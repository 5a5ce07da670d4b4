"""The fitted model: an encoding, one graph, and how its outputs are read."""
