"""The kinds of learned matcher. To add one, write a module with its three classes and give it a line in `KINDS`."""

from pkgutil import resolve_name
from typing import Any, NamedTuple


class Kind(NamedTuple):
    """Where a kind's classes are, as "module:Class". They load on first use, since scoring needs no PyTorch."""

    network: str  # a `SonarNetwork`
    member: str  # a `NetworkMember`, which scores with a stored network
    job: str  # a `SonarJob`, which trains it

    def load(self, role: str) -> Any:
        """The class of the "network", the "member" or the "job"."""
        return resolve_name("fathomer.sonar." + getattr(self, role))


_PAPER = Kind("networks.pair:PairNetwork", "matching.members:PairMember", "training.pair_job:PairJob")
_DESCRIPTORS = Kind(
    "networks.descriptors:DescriptorNetwork",
    "matching.members:DescriptorMember",
    "training.group_job:GroupJob",
)

KINDS = {  # by the setting `network.comparison`
    "two-channel": _PAPER,
    "siamese": _PAPER,
    "contrastive": _PAPER,
    "descriptors": _DESCRIPTORS,
}
