"""Table files: bytes to a grid of text, the grid to a table, its text to typed columns."""
