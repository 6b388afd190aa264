"""Making a sonar network, new or stored."""

from collections.abc import Sequence

import torch

from fathomer.runtime.graphs import load_weights
from fathomer.runtime.model_folder import ModelFolder, Wiring
from fathomer.sonar.config import NetworkSettings, SonarConfig
from fathomer.sonar.kinds import KINDS
from fathomer.sonar.networks.base import SonarNetwork


def build_network(settings: NetworkSettings, wirings: Sequence[Wiring] = ()) -> SonarNetwork:
    """With new weights, which it draws from PyTorch's global generator."""
    return KINDS[settings.comparison].load("network")(settings, wirings)


def load_network(folder: ModelFolder, settings: NetworkSettings | None = None) -> SonarNetwork:
    """With a stored model's weights, and by default its settings."""
    settings = settings or SonarConfig.parse(folder.manifest.config, folder.path).network
    with torch.random.fork_rng(devices=()):
        network = build_network(settings, folder.manifest.wirings)
    load_weights(network, folder)
    return network
