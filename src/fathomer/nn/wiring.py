"""Watts-Strogatz graphs with cascaded seeds."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Self

from pydantic import Field, model_validator

from fathomer.core.settings import Settings
from fathomer.runtime.model_folder import Wiring

_SEED_FOR_ZERO = 1_000_003  # multiplying 0 by the block number would give every block the same graph


class WiringSettings(Settings):
    """The family that each block's graph is drawn from. The defaults are the depth paper's."""

    nodes: int = Field(default=5, ge=1, le=64)
    neighbours: int = Field(default=4, ge=2)  # of each node, in the ring that a graph starts as
    rewiring: float = Field(default=0.75, ge=0, le=1)  # the probability that an edge is moved to a random node
    seed: int = Field(default=2, ge=0)

    @model_validator(mode="after")
    def _even_neighbours(self) -> Self:
        if self.neighbours % 2:
            raise ValueError("neighbours must be even, half on each side of the ring")
        return self

    def block_seed(self, block: int) -> int:
        """The paper's cascade: a multiple of the global seed.

        >>> [WiringSettings(seed=2).block_seed(block) for block in range(3)]
        [4, 6, 8]
        """
        return (self.seed or _SEED_FOR_ZERO) * (block + 2)

    def draw(self, block: int) -> Wiring:
        """One block's graph, with each edge directed from its lower node to its higher one.

        >>> WiringSettings(nodes=4, neighbours=2, rewiring=0).draw(0).edges
        ((0, 1), (0, 3), (1, 2), (2, 3))
        """
        import networkx

        neighbours = min(self.neighbours, self.nodes)
        graph = networkx.watts_strogatz_graph(self.nodes, neighbours, self.rewiring, seed=self.block_seed(block))
        edges = [(min(edge), max(edge)) for edge in graph.edges]
        return Wiring(nodes=self.nodes, edges=tuple(sorted(edges)))

    def wirings(self, stored: Sequence[Wiring] = ()) -> Iterator[Wiring]:
        """Graphs for a network's blocks in order: a saved model's, or else newly drawn."""
        yield from stored
        for block in count(start=len(stored)):
            yield self.draw(block)
