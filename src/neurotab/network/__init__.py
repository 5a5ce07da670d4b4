"""What a network is: nodes, weights, and each formula with its derivative, once."""
