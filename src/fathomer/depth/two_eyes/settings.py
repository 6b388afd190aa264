"""What a two-eye model folder stores, and where the bundled one is."""

from pydantic import Field, NonNegativeFloat, PositiveFloat

from fathomer.core.settings import Settings
from fathomer.runtime.bundled import BUNDLED_MODELS, BUNDLED_STEREO
from fathomer.runtime.model_folder import ModelFolder

BUNDLED = BUNDLED_MODELS[BUNDLED_STEREO]


class ErrorWeights(Settings):
    """How much each cause adds to the error bar. scripts/build_stereo.py fits them."""

    calibration: PositiveFloat  # the same everywhere
    blank: NonNegativeFloat  # little texture that both eyes share
    highlight: NonNegativeFloat  # a reflection, which lies at another depth than its surface
    roughness: NonNegativeFloat  # a shape so small that smoothing has changed it, or noise has made it
    edge: NonNegativeFloat  # a depth edge, which may lie a pixel or two to either side
    occlusion: NonNegativeFloat  # unmatched pixels between surfaces at different depths
    gap: NonNegativeFloat  # the distance to the nearest match


class StereoSettings(Settings):
    """The settings of `match_eyes`."""

    # A larger pair is reduced to this many pixels. More gives finer edges, and takes longer in proportion.
    working_pixels: int = Field(default=110_000, ge=10_000, le=4_000_000)
    # How strongly neighbours hold each other against the evidence of the images. More flattens small shapes.
    smoothness: float = Field(default=6.0, gt=0)
    error_weights: ErrorWeights


def bundled_settings() -> StereoSettings:
    """The settings of the model that comes with Fathomer.

    >>> bundled_settings().working_pixels
    110000
    """
    return StereoSettings.parse(ModelFolder.open(BUNDLED, "stereo").manifest.config, BUNDLED)
