"""Small pieces of English, and the user's own text made safe to show."""

import re
from collections.abc import Sequence

# Control characters move the cursor or set colours; the others reorder or break the line.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def terminal_safe(text: object) -> str:
    """`text` with every character that a terminal would act on shown as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def quoted(text: object, longest: int = 60) -> str:
    shown = terminal_safe(text)
    return f"'{shown}'" if len(shown) <= longest else f"'{shown[: longest - 1]}…'"


def listed(items: Sequence[object], most: int = 5, quote: bool = True) -> str:
    """Such as: 'a', 'b' and 3 more."""
    shown = ", ".join(quoted(item) if quote else str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
