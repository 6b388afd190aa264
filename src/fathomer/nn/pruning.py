"""Removing weak edges from wired blocks, and the nodes that nothing then needs."""

from collections.abc import Collection

from torch import nn

from fathomer.nn.blocks import WiredBlock, wired_blocks
from fathomer.runtime.model_folder import Wiring


def _needed(block: WiredBlock, edges: Collection[tuple[int, int]], sinks: Collection[int]) -> list[int]:
    needed = set(sinks)
    for node in reversed(range(block.wiring.nodes)):
        needed |= {start for start, end in edges if end == node and node in needed}
    return sorted(needed)


def prune_block(block: WiredBlock, keep: float) -> None:
    """Drop the weakest edges until at most `keep` of the nodes are left, or none can go.

    Each node keeps its strongest input, so that no node turns into a source.
    """
    weights = block.edge_weights()
    edges = dict(weights)
    for edge in sorted(weights, key=lambda edge: weights[edge]):
        if len(_needed(block, edges, block.sinks)) <= keep * block.wiring.nodes:
            break
        if sum(end == edge[1] for _, end in edges) > 1:
            del edges[edge]
    nodes = _needed(block, edges, block.sinks)
    edges = {edge: weights[edge] for edge in weights if edge[0] in nodes and edge[1] in nodes}  # these cost nothing
    for node in nodes:
        if feed := block.feeds[node]:
            gates = block.get_parameter(f"nodes.{node}.gates")
            block.nodes[node].gates = nn.Parameter(
                gates.detach()[[i for i, start in enumerate(feed) if start in nodes]]
            )
    block.nodes = nn.ModuleList(block.nodes[node] for node in nodes)
    block.connect(Wiring(nodes=len(nodes), edges=tuple(sorted((nodes.index(a), nodes.index(b)) for a, b in edges))))


def prune_network(network: nn.Module, keep: float) -> None:
    """Prune every wired block, in place."""
    for block in wired_blocks(network).values():
        prune_block(block, keep)
