"""The plain data that a model file holds, checked against its annotations when it is read."""

import sys
from typing import Annotated

from msgspec import Meta, Struct

Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Count = Annotated[int, Meta(ge=0, le=2**62)]


class Record(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A `ValueError` from `__post_init__` is reported like a wrong type."""
