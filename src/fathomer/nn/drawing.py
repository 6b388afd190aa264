"""A picture of each block's wiring."""

from torch import nn

from fathomer.core.arrays import Array
from fathomer.nn.blocks import wired_blocks
from fathomer.reports.pictures import new_figure, rendered


def wiring_picture(network: nn.Module) -> Array:
    """Nodes in order from left to right; an arrow's weight is its learned gate."""
    blocks = wired_blocks(network)
    figure = new_figure(9, 1.9 * len(blocks))
    for axes, (name, block) in zip(figure.subplots(len(blocks), squeeze=False)[:, 0], blocks.items(), strict=True):
        for (start, end), weight in block.edge_weights().items():
            bend = 0.5 * (end - start > 1) * (-1) ** start / (end - start) ** 0.5
            arrow = {"arrowstyle": "-|>", "lw": 0.3 + 3 * weight, "shrinkA": 12, "shrinkB": 12, "color": "#0b7a8c"}
            axes.annotate("", (end, 0), (start, 0), arrowprops=arrow | {"connectionstyle": f"arc3,rad={bend * 0.6}"})
        for node, feed in enumerate(block.feeds):
            colour = "#f4b6ad" if not feed else "#c9ced4" if node in block.sinks else "white"
            axes.text(node, 0, node, ha="center", va="center", bbox={"boxstyle": "circle", "facecolor": colour})
            gates = "\n".join(f"from {start}: {block.edge_weights()[start, node]:.2f}" for start in feed)
            axes.text(node, -0.35, gates, ha="center", va="top", fontsize=7)
        axes.set(xlim=(-0.5, len(block.feeds) - 0.5), ylim=(-1.2, 0.8))
        axes.set_title(f"{name} (sources red, sinks grey)", fontsize=9, loc="left")
        axes.axis("off")
    return rendered(figure)
