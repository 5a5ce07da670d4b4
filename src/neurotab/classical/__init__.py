"""Networks wired by hand: the builder, inspection and constructions."""
