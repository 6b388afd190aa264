"""What a depth model stores beside its weights, and what its output means.

The network's output is *parallax*: (disparity + principal-point offset) / image width, for a rig with the
model's reference baseline. That equals focal length x reference baseline / (width x depth), so it depends
on what one camera sees and not on the baseline of the rig that the camera is in. Without a calibration it
is the one rig's disparity / width.
"""

from dataclasses import dataclass
from typing import Any

from fathomer.core.arrays import Array, Size
from fathomer.core.settings import Settings
from fathomer.depth.data.capture import Capture
from fathomer.depth.data.overlay import Overlay
from fathomer.depth.geometry.rig import Calibration
from fathomer.depth.known_views import SAME_VIEW, KnownViews
from fathomer.runtime.out_of_distribution import FeatureDistribution

GRAPH = "depth.onnx"

# What a change of appearance can hide, whatever a few held-out scenes showed: a zoom by 15% moves it by only 0.1.
_DEVIATION_A_DISTANCE, _LARGEST_PRESUMED_DEVIATION = 1.5, 0.2


@dataclass(frozen=True)
class Scale:
    """Turns parallax into one rig's disparity, in pixels of one width: gain x parallax - offset.

    >>> Scale.of(calibration=None, reference_baseline_mm=None, width=640).disparity_px(0.05)
    32.0
    """

    gain_px: float
    offset_px: float

    @classmethod
    def of(cls, calibration: Calibration | None, reference_baseline_mm: float | None, width: int) -> "Scale":
        """For frames of this width."""
        if calibration is None or reference_baseline_mm is None:  # the network learned disparity itself
            return cls(width, 0.0)
        offset = calibration.rig.disparity_offset_px * width / calibration.size[0]
        return cls(width * calibration.rig.baseline_mm / reference_baseline_mm, offset)

    def disparity_px(self, parallax: Array) -> Array:
        """From parallax."""
        return parallax * self.gain_px - self.offset_px

    def parallax(self, disparity_px: Array) -> Array:
        """From disparity."""
        return (disparity_px + self.offset_px) / self.gain_px


class KnownRig(Settings):
    """A rig that the model was trained on."""

    capture: Capture
    calibration: Calibration | None
    overlay: Overlay | None = None


class ErrorModel(Settings):
    """One standard deviation of log parallax is hypot(gain x the network's spread, floor).

    That is for a frame as new to the model as the held-out scenes were. For other frames it changes with the ratio of
    their novelty to that, to the power `growth`.
    """

    gain: float = 0.0
    floor: float = 0.0
    growth: float = 0.0
    least_widening: float = 1.0  # for the training frames themselves
    caution: float = 0.0  # near 1 if the held-out scenes were few, and near 0 if they were many

    def deviation(self, spread: Any) -> Any:
        """For an array or a tensor, as are the next two."""
        return (self.gain**2 * spread * spread + self.floor**2) ** 0.5

    def widening(self, relative_novelty: Any) -> Any:
        """The factor on a frame's deviations."""
        return (relative_novelty**self.growth).clip(min=self.least_widening)

    def least_deviation(self, distance: Any) -> Any:
        """For a frame this far from the known views."""
        return self.caution * (_DEVIATION_A_DISTANCE * (distance - SAME_VIEW)).clip(0.0, _LARGEST_PRESUMED_DEVIATION)


class DepthDetails(Settings):
    """The `details` of a depth model's manifest."""

    input_size: Size
    rigs: tuple[KnownRig, ...]
    reference_baseline_mm: float | None  # None if the footage had no calibration
    parallax_range: tuple[float, float]  # low and high in the training footage, for colour scales
    error: ErrorModel = ErrorModel()
    # What tells an unfamiliar frame. Models of release 0.1 have the distribution of their encoder's features.
    familiarity: KnownViews | FeatureDistribution | None = None
    pretrained_config: dict[str, Any] | None = None  # DINOv2's architecture, if the network has it
    flops: int = 0  # for one frame
