"""Making a sonar network, new or stored."""

from collections.abc import Sequence

from fathomer.runtime.graphs import load_weights
from fathomer.runtime.model_folder import ModelFolder, Wiring
from fathomer.sonar.config import NetworkSettings, SonarConfig
from fathomer.sonar.networks.descriptors import DescriptorNetwork
from fathomer.sonar.networks.pair import PairNetwork


def build_network(settings: NetworkSettings, wirings: Sequence[Wiring] = ()) -> PairNetwork | DescriptorNetwork:
    """With new weights."""
    return DescriptorNetwork(settings) if settings.comparison == "descriptors" else PairNetwork(settings, wirings)


def load_network(folder: ModelFolder, settings: NetworkSettings | None = None) -> PairNetwork | DescriptorNetwork:
    """With a stored model's weights."""
    network = build_network(
        settings or SonarConfig.parse(folder.manifest.config, folder.path).network, folder.manifest.wirings
    )
    load_weights(network, folder)
    return network
