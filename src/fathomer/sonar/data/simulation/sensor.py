"""What a simulated sonar adds to the scene: its range setting, its own artefacts, and a viewer's grid."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.recordings.fan import Fan
from fathomer.sonar.recordings.options import Geometry
from fathomer.sonar.recordings.polar import image_ping, ping_fan

BEAMS, BINS = 160, 400
FOV_DEG, NEAR_M, FAR_M, ALTITUDE_M = 70.0, 3.0, 15.0, 2.5
GEOMETRY = Geometry(fov_deg=FOV_DEG, near_m=NEAR_M, far_m=FAR_M, altitude_m=ALTITUDE_M, metres_per_px=0.03)

_STRIPE_DEVIATION, _RING_DEVIATION = 0.5, 0.25  # of the logarithm of the gain
_RINGING_POWER, _RINGING_BINS = 3.0, 40.0  # at the nearest range, and over which it fades to a third
_RINGS, _BEARING_LINES = 5, 7


@dataclass(frozen=True)
class SimulatedSonar:
    """A sonar and its viewer. The default is a flawless one."""

    far_m: float = FAR_M
    artefacts: bool = False  # beam stripes, range rings and near-field ringing, the same in every ping
    grid: bool = False  # drawn on its fans, with the ranges as text

    @property
    def geometry(self) -> Geometry:
        """Of its pings."""
        return GEOMETRY.updated(far_m=self.far_m)

    @cached_property
    def _gain_and_ringing(self) -> tuple[Array, Array]:
        rng = np.random.default_rng(0)

        def noise(rows: int, columns: int) -> Array:
            return cv2.resize(rng.standard_normal((rows, columns)), (BEAMS, BINS), interpolation=cv2.INTER_CUBIC)

        gain = np.exp(_STRIPE_DEVIATION * noise(1, BEAMS // 2) + _RING_DEVIATION * noise(BINS // 6, 1))
        fading = np.exp(-np.arange(BINS) / _RINGING_BINS)[:, None]
        return gain, _RINGING_POWER * fading * np.square(noise(BINS // 6, BEAMS // 16))

    def received(self, power: Array) -> Array:
        """The power that it measures in each range and beam, from that of the echoes."""
        if not self.artefacts:
            return power
        gain, ringing = self._gain_and_ringing
        return gain * (power + ringing)

    def fan(self, ping: Array) -> Fan:
        """One of its pings, projected onto the bed."""
        fan = ping_fan(image_ping(ping, self.geometry), self.geometry)
        return with_grid(fan) if self.grid else fan


def with_grid(fan: Fan, level: int = 255, thickness_px: int = 1, text: bool = True) -> Fan:
    """A fan under five range rings and seven bearing lines, as viewers draw them. It must have a `sector`."""
    assert fan.sector is not None
    image, (x, y), far_px = fan.image.copy(), np.rint(fan.apex_px).astype(int).tolist(), fan.sector.far_px
    for radius_px in np.linspace(0, far_px, _RINGS + 2)[1:-1]:
        cv2.circle(image, (x, y), round(radius_px), level, thickness_px)
        if text:
            label = f"{radius_px * fan.unit_per_px:.1f} {fan.unit}"
            cv2.putText(image, label, (x + 6, round(y - radius_px) - 6), cv2.FONT_HERSHEY_SIMPLEX, 0.5, level)
    for bearing in np.linspace(fan.sector.port_rad, fan.sector.starboard_rad, _BEARING_LINES + 2)[1:-1]:
        end = round(x + far_px * np.sin(bearing)), round(y - far_px * np.cos(bearing))
        cv2.line(image, (x, y), end, level, thickness_px)
    return replace(fan, image=np.maximum(image, 1) * (fan.image > 0))
