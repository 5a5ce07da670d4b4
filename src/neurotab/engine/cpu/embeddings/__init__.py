"""Steps that turn a number or a code into several units."""
