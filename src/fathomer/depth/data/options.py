"""The options of everything that reads stereo footage. Each is worked out from the files when it is left out."""

from pathlib import Path
from typing import Any, Literal

from fathomer.core.options import FrameSelection, Options, option

Packing = Literal["mono", "side-by-side", "stacked", "rows"]


class CaptureOptions(FrameSelection):
    """How the recorder stored the picture."""

    packing: Packing | None = option(help="side-by-side, stacked, rows or mono; recognised by default.")
    crop: str | tuple[int, ...] | None = option(help="X,Y,W,H in one eye's pixels, or auto.", parsed_as=str)
    swap_eyes: bool = option(False, help="The first eye is the right one.")
    topic: str | tuple[str, ...] | None = option(
        help="A bag's image topic, where it has several; give the left one, then repeat it for the right.",
        parsed_as=list[str],
    )

    @property
    def topics(self) -> tuple[str, ...]:
        """The topics that were named, if any."""
        return (self.topic,) if isinstance(self.topic, str) else self.topic or ()


class RigOptions(Options):
    """Which rig filmed it. In Python, `calibration` is a path, a list of paths or a `Calibration`."""

    calibration: Any = option(help="The rig's calibration; repeat it for a rig in several files.", parsed_as=list[Path])
    calibration_size: str | tuple[int, ...] | None = option(
        help="WxH of the frames that were calibrated, if the file does not say.",
        parsed_as=str,
    )
    calibration_crop: str | tuple[int, ...] | None = option(
        help="X,Y,W,H of the part of the calibrated frames that the footage shows, if it was cropped since.",
        parsed_as=str,
    )
    lens: Literal["standard", "fisheye"] | None = option(
        help="standard or fisheye: the model of four distortion coefficients, if the file does not say.",
    )
    focal_px: float | None = option(help="With --baseline-mm, a rectified rig without a file.", gt=0)
    baseline_mm: float | None = option(help="The distance between the cameras; it overrides the file's.")
    raw: bool | None = option(help="Whether the frames still need rectifying.", flag="--raw/--rectified")

    @property
    def names_calibration(self) -> bool:
        """Whether a calibration was given, as opposed to one that lies with the footage or belongs to a model."""
        return self.calibration is not None or self.focal_px is not None


class PairingOptions(CaptureOptions):
    """How to get both eyes' pictures."""

    time_offset: int = option(0, help="Left frame n goes with right frame n plus this.")


class BoardOptions(PairingOptions):
    """How to calibrate from footage of a board."""

    lens: Literal["standard", "fisheye"] | None = option(help="standard or fisheye; by default the one that fits.")


class OneEyeOptions(CaptureOptions, RigOptions):
    """How to read one eye's frames."""


class FootageOptions(PairingOptions, OneEyeOptions):
    """How to read stereo footage."""


class ConfiguredSource(FootageOptions):
    """One of the `sources` in a configuration file."""

    data: str
