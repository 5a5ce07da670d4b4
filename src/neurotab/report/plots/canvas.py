"""What all the drawings share."""

from typing import TYPE_CHECKING

from neurotab.checks import require_extra
from neurotab.messages import terminal_safe

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LONGEST_TEXT = 40


def axes(ax: "Axes | None", size: tuple[float, float] | None = None) -> "Axes":
    """The axes given, or those of a new figure."""
    if ax is not None:
        return ax
    require_extra("matplotlib", "report", "Plotting")
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def plain(text: object) -> str:
    """A user's text, which Matplotlib would read as mathematics between dollar signs."""
    safe = terminal_safe(str(text))
    short = safe if len(safe) <= LONGEST_TEXT else safe[: LONGEST_TEXT - 1] + "…"
    return short.replace("$", r"\$")
