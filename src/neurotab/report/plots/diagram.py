"""A graph as boxes and arrows, from the inputs at the top to the outputs at the bottom."""

from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Any

from neurotab.errors import NeurotabError
from neurotab.network.graph import Graph
from neurotab.network.nodes import Input
from neurotab.report.plots.canvas import axes, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_BOXES = 24
MOST_ACROSS = 6


def diagram(model: Any, ax: "Axes | None" = None) -> "Axes":
    """Draw a `Graph` or a fitted estimator's. In a large one, each member is a single box."""
    graph = model if isinstance(model, Graph) else getattr(model, "graph_", None)
    if not isinstance(graph, Graph):
        raise NeurotabError(f"This {type(model).__name__} has no graph: give a fitted estimator.")
    boxes = _boxes(graph)
    arrows = {
        (boxes[source], boxes[name]): None
        for name, node in graph.nodes.items()
        for source in node.sources
        if boxes[source] != boxes[name]
    }
    levels = _levels(list(dict.fromkeys(boxes.values())), list(arrows))
    across = max(map(len, levels))
    ax = axes(ax, (max(4.0, 1.7 * across), max(2.5, 0.75 * len(levels))))
    groups = {box: [name for name in boxes if boxes[name] == box] for box in set(boxes.values())}
    captions = {box: _caption(graph, box, members) for box, members in groups.items()}
    size, drawn, depths = _font_size(ax, levels, captions), {}, {}
    for depth, level in enumerate(levels):
        for place, box in enumerate(level):
            members = groups[box]
            colour = "#dcefdc" if isinstance(graph.nodes[members[0]], Input) else "#e3ecf7"
            colour = "#fde6cf" if set(members) & set(graph.outputs) else colour
            frame = {"boxstyle": "round,pad=0.35", "facecolor": colour, "edgecolor": "#667"}
            at = ((place + 0.5) / len(level), -depth)
            drawn[box] = ax.text(
                *at, captions[box], ha="center", va="center", size=size, bbox=frame
            )
            depths[box] = depth
    for start, end in arrows:
        bend = 0.35 if depths[end] - depths[start] > 1 else 0  # around the boxes in between
        arrow = {"arrowstyle": "-|>", "color": "#667", "connectionstyle": f"arc3,rad={bend}"}
        ends = {"patchA": drawn[start].get_bbox_patch(), "patchB": drawn[end].get_bbox_patch()}
        places = drawn[end].get_position(), drawn[start].get_position()
        ax.annotate("", *places, arrowprops=arrow | ends, zorder=4).set_in_layout(False)
    ax.set(xlim=(0, 1), ylim=(0.5 - len(levels), 0.5))
    ax.set_axis_off()
    return ax


def _boxes(graph: Graph) -> dict[str, str]:
    """Each node's box. Names are paths such as member1/hidden2, shortened until the boxes fit."""
    for depth in range(max(name.count("/") for name in graph.nodes) + 1, 0, -1):
        boxes = {name: "/".join(name.split("/")[:depth]) for name in graph.nodes}
        if len(set(boxes.values())) <= MOST_BOXES:
            return boxes
    # Many members: those named alike but for a number, such as round1 to round50, share a box.
    stems = Counter(box.rstrip("0123456789") for box in set(boxes.values()))
    return {
        name: f"{stem} × {stems[stem]}"
        if stems[stem := box.rstrip("0123456789")] > MOST_ACROSS
        else box
        for name, box in boxes.items()
    }


def _levels(boxes: list[str], arrows: list[tuple[str, str]]) -> list[list[str]]:
    """Each box lies below all the earlier ones that feed it."""
    depths: dict[str, int] = {}
    levels = defaultdict(list)
    for box in boxes:
        above = [depths[start] for start, end in arrows if end == box and start in depths]
        depths[box] = max(above, default=-1) + 1
        levels[depths[box]].append(box)
    return list(levels.values())


def _font_size(ax: "Axes", levels: list[list[str]], captions: dict[str, str]) -> float:
    """In points: as large as lets the boxes fit the axes side by side and one above another."""
    width, height = (side * 72 / ax.figure.dpi for side in ax.bbox.size)
    letters = max(
        len(level) * (3 + len(line))
        for level in levels
        for box in level
        for line in captions[box].splitlines()
    )
    return float(min(9, width / (0.6 * letters), height / (4 * len(levels))))


def _caption(graph: Graph, box: str, members: list[str]) -> str:
    if len(members) > 1:
        size = sum(array.size for name in members for array in graph.nodes[name].arrays().values())
        return f"{plain(box)}\n{size:,} weights"
    node = graph.nodes[members[0]]
    units = "" if node.activation == "identity" else f" {node.activation}"
    return f"{plain(box)}\n{type(node).__name__}, {graph.widths[members[0]]:,}{units}"
