"""A source, which is a frame or a file, becomes a problem with splits and weights."""
