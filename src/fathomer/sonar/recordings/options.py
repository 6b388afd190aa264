"""The options that say how to read a sonar recording."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from fathomer.core.options import FrameSelection, Options, option

_NARROWEST_FOV_DEG = 6.3  # a full turn in radians; the narrowest imaging sonars span 14 degrees
_LONGEST_RANGE_M = 1500.0  # a ship's obstacle sonar reaches 1,000 m
_COARSEST_M_PER_PX = 5.0  # at which that range is still 200 pixels


class Geometry(Options):
    """What images do not say about themselves. These are also the keys of sonar.yaml."""

    fov_deg: float | None = option(help="The field of view of polar images, in degrees.", flag="--fov", gt=0, le=180)
    range_direction: Literal["down", "up", "right", "left"] | None = option(
        help="The direction in which range grows in a polar image; down by default."
    )
    beam_spacing: Literal["angle", "sine"] | None = option(
        help="Whether a polar image's beams are even in the bearing, or in its sine as an Oculus's are."
    )
    near_m: float | None = option(help="The range of a polar image's near edge, in metres.", flag="--near", ge=0)
    far_m: float | None = option(
        help="The range of a polar image's far edge, or of a fan's arc, in metres.", flag="--far", gt=0
    )
    mirror: bool = option(False, help="The first beam, or the left of a fan, is to starboard.")
    altitude_m: float | None = option(help="Metres above a flat bed, to project onto it.", flag="--altitude", gt=0)
    metres_per_px: float | None = option(
        help="The scale of fan images; for polar frames, the resolution to draw them at.", gt=0
    )
    layout: Literal["polar", "fan"] | None = option(
        help="Whether the images are polar, or fans or crops of fans. By default --fov and their outline decide."
    )
    apex_px: tuple[float, float] | None = option(
        help="X,Y of the sonar in fan images. By default their outline gives it.", flag="--apex", parsed_as=str
    )
    plane: Literal["slant", "ground"] | None = None  # in which fan images are drawn

    @field_validator("apex_px", mode="before")
    @classmethod
    def _split_point(cls, point: Any) -> Any:
        return re.split(r"[,;\s]+", point.strip()) if isinstance(point, str) else point

    @field_validator("fov_deg")
    @classmethod
    def _is_in_degrees(cls, fov_deg: float | None) -> float | None:
        if fov_deg is not None and fov_deg < _NARROWEST_FOV_DEG:
            raise ValueError(f"no imaging sonar is as narrow as {fov_deg:g} degrees, so give degrees, not radians")
        return fov_deg

    @field_validator("far_m")
    @classmethod
    def _is_in_metres(cls, far_m: float | None) -> float | None:
        if far_m is not None and far_m > _LONGEST_RANGE_M:
            raise ValueError(f"no imaging sonar reaches {far_m:g} m, so give metres, not a smaller unit")
        return far_m

    @field_validator("metres_per_px")
    @classmethod
    def _is_a_pixels_size(cls, metres_per_px: float | None) -> float | None:
        if metres_per_px is not None and metres_per_px > _COARSEST_M_PER_PX:
            raise ValueError(f"a pixel of {metres_per_px:g} m is not plausible, so give one pixel's size in metres")
        return metres_per_px

    @model_validator(mode="after")
    def _far_beyond_near(self) -> Self:
        if self.far_m is not None and self.near_m is not None and self.far_m <= self.near_m:
            raise ValueError("far_m must be beyond near_m")
        return self


class RecordingOptions(Geometry, FrameSelection):
    """A recording's geometry, and which of its frames to read."""

    geometry: Path | None = option(
        help="A file of these options, or a CSV table of them for each frame. "
        "By default sonar.yaml, sonar.json and frames.csv beside the frames are read."
    )
    topic: str | None = option(help="The sonar or image topic of a ROS bag.")
    navigation_topic: str | None = option(help="The Odometry or NavSatFix topic of a ROS bag.")
