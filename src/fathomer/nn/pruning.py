"""Removing weak edges from wired blocks, and the nodes that nothing then needs."""

from collections.abc import Collection

from torch import nn

from fathomer.nn.blocks import WiredBlock, wired_blocks
from fathomer.runtime.model_folder import Wiring

Edge = tuple[int, int]


def prune_network(network: nn.Module, keep: float) -> None:
    """Prune every wired block, in place."""
    for block in wired_blocks(network).values():
        prune_block(block, keep)


def prune_block(block: WiredBlock, keep: float) -> None:
    """Drop the weakest edges until at most `keep` of the nodes are left, or none can go.

    Each node keeps its strongest input, so that no node turns into a source.
    """
    weights = block.edge_weights()
    edges = set(weights)
    for edge in sorted(weights, key=lambda edge: weights[edge]):
        if len(_needed_nodes(block, edges)) <= keep * block.wiring.nodes:
            break
        inputs_of_its_end = [other for other in edges if other[1] == edge[1]]
        if len(inputs_of_its_end) > 1:
            edges.remove(edge)
    _keep_nodes(block, _needed_nodes(block, edges))


def _needed_nodes(block: WiredBlock, edges: Collection[Edge]) -> list[int]:
    """The sinks, and every node from which these edges lead to one."""
    needed = set(block.sinks)
    for node in reversed(range(block.wiring.nodes)):
        if node in needed:
            needed.update(start for start, end in edges if end == node)
    return sorted(needed)


def _keep_nodes(block: WiredBlock, nodes: list[int]) -> None:
    """Delete the other nodes. Every edge between these stays, even a weak one, since an edge costs almost nothing."""
    for node in nodes:
        if block.feeds[node]:
            kept_inputs = [position for position, start in enumerate(block.feeds[node]) if start in nodes]
            block.nodes[node].gates = nn.Parameter(block.gates_of(node).detach()[kept_inputs])
    new_number = {node: position for position, node in enumerate(nodes)}
    edges = [(new_number[start], new_number[end]) for start, end in block.wiring.edges if {start, end} <= set(nodes)]
    block.nodes = nn.ModuleList(block.nodes[node] for node in nodes)
    block.connect(Wiring(nodes=len(nodes), edges=tuple(sorted(edges))))
