"""Calibration files, in four steps that every format shares.

`entries` reads a file's keys and values, `roles` says what each key stands for, and `assembly` builds the cameras
from that. `reader` runs these, and holds the table of what single formats add: a unit, or a layout that must
be put into ordinary keys first.
"""

import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.geometry.cameras import camera_matrix as camera_matrix


def rectified_parts(matrix: Array, baseline_mm: float) -> dict[str, Array]:
    """The two projection matrices of a rectified rig."""
    return {"P1": matrix @ np.eye(3, 4), "P2": matrix @ np.column_stack([np.eye(3), [-baseline_mm, 0, 0]])}
