"""What every kind of sonar network offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from torch import nn

from fathomer.runtime.model_folder import Wiring
from fathomer.sonar.config import NetworkSettings


class SonarNetwork(nn.Module, ABC):
    """A matcher's network. `wirings` are a stored model's, for a trunk that is wired at random."""

    def __init__(self, settings: NetworkSettings, wirings: Sequence[Wiring] = ()) -> None:
        super().__init__()
        self.settings = settings

    @abstractmethod
    def graph(self, file: str) -> nn.Module:
        """The module that a model folder stores as this ONNX file."""
