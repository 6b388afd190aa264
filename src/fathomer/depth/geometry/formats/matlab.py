"""MATLAB's `stereoParameters`, saved with `toStruct` or `jsonencode`."""

from pathlib import Path

import numpy as np

from fathomer.depth.geometry.formats.entries import Entries

_PER_CAMERA = ("intrinsicmatrix", "k", "radialdistortion", "tangentialdistortion", "imagesize")


def in_opencv_terms(entries: Entries, path: Path) -> list[Entries]:
    """The rig without the boards' poses. MATLAB multiplies row vectors, and counts pixels from 1."""
    rig: Entries = {}
    for key, value in entries.items():
        *sections, name = key.lower().split(".")
        camera = sections[-1] if sections else ""
        is_matrix = isinstance(value, np.ndarray) and value.size == 9
        if name == "rotationofcamera2":
            rig["R"] = np.reshape(value, (3, 3)).T if is_matrix else value
        elif name == "translationofcamera2":
            rig["T"] = value
        elif name == "worldunits":
            rig["units"] = value
        elif name in ("k", "intrinsicmatrix") and is_matrix and camera.startswith("cameraparameters"):
            matrix = np.reshape(value, (3, 3))
            matrix = matrix.T if name == "intrinsicmatrix" else matrix
            rig[f"{camera}.K"] = matrix - [[0, 0, 1], [0, 0, 1], [0, 0, 0]]
        elif name in _PER_CAMERA and camera.startswith("cameraparameters"):
            rig[f"{camera}.{name}"] = value
    return [rig]
