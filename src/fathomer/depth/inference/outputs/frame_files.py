"""The files that are written for each frame, and the room that they take."""

import shutil
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np
from PIL import Image, PngImagePlugin
from rich.filesize import decimal

from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.depth.inference.outputs.cloud import FACE, VERTEX, write_ply
from fathomer.depth.inference.outputs.colours import Range, preview
from fathomer.depth.inference.result import Prediction, Quantity
from fathomer.io.images import write_image

_PNG_MOST_STEPS = 65535
_PNG_FINEST = 256.0  # steps for each unit, as in KITTI and SERV-CT
_PNG_HEADROOM = 4  # times the far end of the colour scale
_LEAST_PNG_HEADROOM = 1.5
_HUGE_BYTES = 1e9


@dataclass(frozen=True)
class Scales:
    """What is fixed for all the frames of a run."""

    colour_range: Range
    png_steps_per_unit: float


def png_steps_for(highest: float, preferred: float | None = None) -> float:
    """The finest power of two at which a 16-bit PNG has room for values well above this one.

    The `preferred` scale, which a folder's other frames have, is kept if it leaves any room.

    >>> png_steps_for(60), png_steps_for(200)
    (256.0, 64.0)
    """
    if preferred is not None and _LEAST_PNG_HEADROOM * highest * preferred < _PNG_MOST_STEPS:
        return preferred
    fitting = _PNG_MOST_STEPS / (_PNG_HEADROOM * max(highest, 1.0))
    return float(min(_PNG_FINEST, 2 ** np.floor(np.log2(fitting))))


def _write_png(path: Path, result: Prediction, scales: Scales) -> None:
    steps = np.rint(result.values * scales.png_steps_per_unit)
    stored = np.where((steps > 0) & (steps <= _PNG_MOST_STEPS), steps, 0).astype(np.uint16)
    notes = PngImagePlugin.PngInfo()
    notes.add_text(f"steps_per_{result.unit}", f"{scales.png_steps_per_unit:g}")
    Image.fromarray(stored).save(path, pnginfo=notes, compress_level=1)


@dataclass(frozen=True)
class FrameFile:
    """One kind of file."""

    ending: str  # follows the frame's name
    bytes_per_pixel: float  # typical, for the kinds that are compressed
    write: Callable[[Path, Prediction, Scales], None]
    needs_depth: bool = False

    def name(self, frame: str, quantity: str) -> str:
        """The file of a frame."""
        return frame + self.ending.format(quantity=quantity)


FRAME_FILES = {
    "npy": FrameFile("_{quantity}.npy", 4, lambda path, result, _: np.save(path, result.values)),
    "uncertainty": FrameFile("_uncertainty.npy", 4, lambda path, result, _: np.save(path, result.uncertainty)),
    "png": FrameFile("_{quantity}.png", 0.7, _write_png),
    "preview": FrameFile(
        "_preview.png", 0.7, lambda path, result, scales: write_image(path, preview(result, scales.colour_range))
    ),
    "ply": FrameFile(".ply", VERTEX.itemsize, lambda path, result, _: write_ply(path, result), needs_depth=True),
    "mesh": FrameFile(
        "_mesh.ply",
        VERTEX.itemsize + 2 * FACE.itemsize,
        lambda path, result, _: write_ply(path, result, mesh=True),
        needs_depth=True,
    ),
}
"""By the name that `--save` gives them."""


def possible_names(frame: str) -> set[str]:
    """Every file that a frame can have, under any options."""
    return {kind.name(frame, quantity) for kind in FRAME_FILES.values() for quantity in get_args(Quantity)}


def require_room(out: Path, kinds: Collection[FrameFile], pixels: int, replaced: Collection[str]) -> None:
    """Refuse files of this many pixels in all if they cannot fit in place of the `replaced`; warn if they are huge."""
    needed = round(pixels * sum(kind.bytes_per_pixel for kind in kinds))
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    free = shutil.disk_usage(nearest).free + sum((out / name).stat().st_size for name in replaced)
    as_png = decimal(round(pixels * FRAME_FILES["png"].bytes_per_pixel))
    smaller = f"--save png (about {as_png}), --save video (smaller still) or fewer --frames"
    if needed > free:
        raise InputError(out, f"the results need {decimal(needed)}, and {decimal(free)} is free", f"Use {smaller}")
    if needed > _HUGE_BYTES:
        log.warning("This will write about %s. For less, use %s.", decimal(needed), smaller)
