"""Models that give depth from one eye."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fathomer.runtime.model_folder import ModelFolder

if TYPE_CHECKING:
    from torch import nn

    from fathomer.runtime.export import Exportable


def describe(folder: ModelFolder) -> dict[str, Any]:
    """The cost of a frame, the size that the network sees, and the rigs that it knows."""
    details = folder.manifest.details
    calibrations = [rig["calibration"] for rig in details["rigs"] if rig["calibration"]]
    return {
        "flops": details["flops"],
        "input_size": details["input_size"],
        "calibration": [{"size": one["size"], "raw": one["raw"] is not None, **one["rig"]} for one in calibrations],
    }


def load_network(folder: ModelFolder) -> "nn.Module":
    """The stored network."""
    from fathomer.depth.networks.network import DepthNetwork

    return DepthNetwork.load(folder)


def exportable(folders: Sequence[ModelFolder], data: Path | None) -> "Exportable":
    """From a camera's frames to millimetres."""
    from fathomer.depth.inference.one_eye import export

    return export.exportable(folders, data)
