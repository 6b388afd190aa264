"""The options of prediction, beside those that say how to read the footage."""

from pathlib import Path
from typing import Any

from fathomer.core.options import Options, option
from fathomer.depth.data.options import FootageOptions, OneEyeOptions


class MaskOptions(Options):
    """Where depth is wanted."""

    mask: Any = option(
        help="An image of the (left) eye's shape: white where depth is wanted, and black elsewhere.", parsed_as=Path
    )


class PredictOptions(MaskOptions, OneEyeOptions):
    """For depth from one eye."""


class StereoOptions(MaskOptions, FootageOptions):
    """For depth from both eyes."""
