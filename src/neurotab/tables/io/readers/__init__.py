"""A reader for each file format. Each gives a grid of text, or a frame."""
