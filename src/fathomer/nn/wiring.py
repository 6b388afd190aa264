"""Watts-Strogatz graphs with cascaded seeds."""

from collections.abc import Iterator, Sequence
from itertools import chain, count
from typing import Self

from pydantic import Field, model_validator

from fathomer.core.settings import Settings
from fathomer.runtime.model_folder import Wiring

_SEED_FOR_ZERO = 1_000_003  # multiplying 0 by the block number would give every block the same graph


class WiringSettings(Settings):
    """The family that each block's graph is drawn from. The defaults are the depth paper's."""

    nodes: int = Field(default=5, ge=1, le=64)
    neighbours: int = Field(default=4, ge=2)
    rewiring: float = Field(default=0.75, ge=0, le=1)
    seed: int = Field(default=2, ge=0)

    @model_validator(mode="after")
    def _even_neighbours(self) -> Self:
        if self.neighbours % 2:
            raise ValueError("neighbours must be even, half on each side of the ring")
        return self

    def block_seed(self, block: int) -> int:
        """Global seed 2 gives 4, 6, 8, ... for blocks 0, 1, 2, ..."""
        return (self.seed or _SEED_FOR_ZERO) * (block + 2)

    def draw(self, block: int) -> Wiring:
        """One block's graph."""
        import networkx

        neighbours = min(self.neighbours, self.nodes)
        graph = networkx.watts_strogatz_graph(self.nodes, neighbours, self.rewiring, seed=self.block_seed(block))
        return Wiring(nodes=self.nodes, edges=tuple(sorted((min(edge), max(edge)) for edge in graph.edges)))

    def wirings(self, stored: Sequence[Wiring] = ()) -> Iterator[Wiring]:
        """Graphs for a network's blocks in order: a saved model's, or else newly drawn."""
        return chain(stored, map(self.draw, count(len(stored))))
