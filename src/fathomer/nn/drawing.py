"""A picture of each block's wiring."""

from typing import TYPE_CHECKING

from torch import nn

from fathomer.core.arrays import Array
from fathomer.nn.blocks import WiredBlock, wired_blocks
from fathomer.reports.pictures import new_figure, rendered

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SOURCE_COLOUR, _SINK_COLOUR, _EDGE_COLOUR = "#f4b6ad", "#c9ced4", "#0b7a8c"
_NODE_RADIUS_PT = 12


def wiring_picture(network: nn.Module) -> Array:
    """Nodes in order from left to right; an arrow's weight is its learned gate."""
    blocks = wired_blocks(network)
    figure = new_figure(9, 1.9 * len(blocks))
    rows = figure.subplots(len(blocks), squeeze=False)[:, 0]
    for axes, (name, block) in zip(rows, blocks.items(), strict=True):
        _draw_edges(axes, block)
        _draw_nodes(axes, block)
        axes.set(xlim=(-0.5, block.wiring.nodes - 0.5), ylim=(-1.2, 0.8))
        axes.set_title(f"{name} (sources red, sinks grey)", fontsize=9, loc="left")
        axes.axis("off")
    return rendered(figure)


def _draw_edges(axes: "Axes", block: WiredBlock) -> None:
    for (start, end), weight in block.edge_weights().items():
        arrow = {
            "arrowstyle": "-|>",
            "connectionstyle": f"arc3,rad={_bend(start, end)}",
            "linewidth": 0.3 + 3 * weight,
            "shrinkA": _NODE_RADIUS_PT,
            "shrinkB": _NODE_RADIUS_PT,
            "color": _EDGE_COLOUR,
        }
        axes.annotate("", xy=(end, 0), xytext=(start, 0), arrowprops=arrow)


def _bend(start: int, end: int) -> float:
    """An edge curves around the nodes that it skips: below them from an even node, and above from an odd one."""
    if end - start == 1:
        return 0.0
    bend = 0.3 / (end - start) ** 0.5
    return -bend if start % 2 else bend


def _draw_nodes(axes: "Axes", block: WiredBlock) -> None:
    weights = block.edge_weights()
    for node, feed in enumerate(block.feeds):
        if not feed:
            colour = _SOURCE_COLOUR
        elif node in block.sinks:
            colour = _SINK_COLOUR
        else:
            colour = "white"
        axes.text(node, 0, str(node), ha="center", va="center", bbox={"boxstyle": "circle", "facecolor": colour})
        gates = "\n".join(f"from {start}: {weights[start, node]:.2f}" for start in feed)
        axes.text(node, -0.35, gates, ha="center", va="top", fontsize=7)
