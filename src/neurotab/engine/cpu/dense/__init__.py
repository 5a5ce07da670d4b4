"""Matrix products, and the dense layers that are made of them."""
