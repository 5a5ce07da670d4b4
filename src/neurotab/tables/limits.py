"""The largest inputs accepted. They sit well above real use and are checked before any work."""

MAX_COLUMNS = 100_000
MAX_SPARSE_COLUMNS = 2_097_152  # twice the usual size of a hashed feature space
MAX_CLASSES = 10_000  # also the limit on target columns
