"""Matrix products on register tiles, in the precision of the weights or in bfloat16."""
