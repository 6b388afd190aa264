"""Models that match sonar patches."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fathomer.runtime.model_folder import ModelFolder

if TYPE_CHECKING:
    from torch import nn

    from fathomer.runtime.export import Exportable


def describe(folder: ModelFolder) -> dict[str, Any]:
    """The cost of a pair."""
    return {"flops": folder.manifest.details["flops"]}


def load_network(folder: ModelFolder) -> "nn.Module":
    """The stored network."""
    from fathomer.sonar.networks import build

    return build.load_network(folder)


def exportable(folders: Sequence[ModelFolder], data: Path | None) -> "Exportable":
    """From two patches to a probability."""
    from fathomer.sonar.matching import export

    return export.exportable(folders, data)
