"""The options of everything that reads a sonar recording."""

from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from fathomer.core.options import FrameSelection, Options, option

Direction = Literal["down", "up", "right", "left"]


class GeometryOptions(Options):
    """What image files do not say about themselves. A geometry file has the same keys, and options override it."""

    fov_deg: float | None = option(
        help="The field of view in degrees, which says that the images are polar.",
        flag="--fov",
        gt=0,
        le=180,
    )
    range_direction: Direction = option(
        "down",
        help="In which range grows in a polar image: down (the default), up, right or left.",
    )
    near_m: float = option(0.0, help="The nearest range of polar images, in metres.", flag="--near", ge=0)
    far_m: float | None = option(help="The farthest range of polar images, in metres.", flag="--far", gt=0)
    mirror: bool = option(False, help="The first beam is to starboard.")
    altitude_m: float | None = option(help="Metres above a flat bed, to project onto it.", flag="--altitude", gt=0)
    metres_per_px: float | None = option(help="Of fan images; for polar frames, the resolution to draw them at.", gt=0)
    apex_px: tuple[float, float] | None = None  # the sonar in fan images; by default the middle of the bottom edge
    plane: Literal["slant", "ground"] = "slant"  # of fan images


class Geometry(GeometryOptions):
    """The geometry of a file and of the options together."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.far_m is not None and self.far_m <= self.near_m:
            raise ValueError("far_m must be beyond near_m")
        if self.far_m is None and self.near_m:
            raise ValueError("near_m needs far_m")
        return self


class RecordingOptions(GeometryOptions, FrameSelection):
    """How to read a recording."""

    geometry: Path | None = option(help="A file of geometry; by default sonar.yaml or sonar.json beside the frames.")
    topic: str | None = option(help="The sonar's topic in a ROS bag.")
