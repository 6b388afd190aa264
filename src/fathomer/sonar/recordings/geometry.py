"""Old import paths, until their users have moved."""

from fathomer.core.arrays import Array
from fathomer.sonar.recordings.cartesian import cropped_fan
from fathomer.sonar.recordings.fan import Fan, FanShape
from fathomer.sonar.recordings.options import Geometry
from fathomer.sonar.recordings.polar import image_ping, ping_fan

__all__ = ["Fan", "FanShape", "image_fan", "image_ping", "ping_fan"]


def image_fan(image: Array, geometry: Geometry) -> Fan:
    """A patch as a fan."""
    return cropped_fan(image, geometry.apex_px)
