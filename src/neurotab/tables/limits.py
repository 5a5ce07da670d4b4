"""The largest inputs accepted. They sit well above real use and are checked before any work."""

from neurotab.errors import NeurotabError

MAX_COLUMNS = 100_000
MAX_SPARSE_COLUMNS = 2_097_152  # twice the usual size of a hashed feature space
MAX_CLASSES = 10_000  # also the limit on target columns


def check_width(columns: int, limit: int = MAX_COLUMNS) -> None:
    if columns > limit:
        raise NeurotabError(
            f"The table has {columns:,} columns and the limit is {limit:,}: "
            "check that its rows and columns are not swapped."
        )
