"""The target: its columns, classes and signs of trouble."""
