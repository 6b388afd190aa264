"""A simulated stereo endoscope: its light, its sensors, and the faults of a real one."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.data.simulation.scene import Scene, Surface, dot, unit

_LIGHT_REACH_MM = 60  # at this distance, the light has a strength of one
_TARGET_RADIANCE = 0.26  # what automatic exposure aims for
_GAMMA = 0.65
_ROW_ERROR = 0.002  # standard deviation, as a share of the width: 1.4 pixels in 720
# What a fresh calibration leaves: about the usual reprojection error, 0.3 pixels in 720. No matcher can see it.
_COLUMN_ERROR = 0.0004


@dataclass(frozen=True)
class Eye:
    """A camera in the left camera's frame."""

    rays: Array  # H x W x 3, with Z = 1 in its own frame
    origin_mm: tuple[float, float, float] = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Scope:
    """How a scene is lit and recorded. The defaults are a flawless scope on bright tissue."""

    exposure: float = 1.0
    gain_spread: float = 0.07  # each eye's gain is off by up to this share
    noise: float = 1.5  # grey levels
    gloss: float = 1.6  # the radiance at the middle of a highlight
    shininess: float = 500  # the lower, the broader the highlights
    blur_px: float = 0.0
    black_level: float = 0.0  # the grey level where no light falls
    picture_radius: float | None = None  # of a round picture, as a share of the width
    # How far the right eye's picture is from where its calibration says, as shares of the width.
    column_error: float = 0.0
    row_error: tuple[float, float, float] = (0.0, 0.0, 0.0)  # in the middle, and its change across and down

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        """A scope as poor as real ones are, on wet tissue."""
        return cls(
            exposure=float(np.exp(rng.uniform(np.log(0.06), np.log(1.5)))),
            gain_spread=0.25,
            noise=rng.uniform(1, 4),
            gloss=rng.uniform(0.3, 2),
            shininess=float(np.exp(rng.uniform(np.log(40), np.log(500)))),
            blur_px=rng.uniform(0.5, 1.2),
            black_level=rng.uniform(0, 10),
            picture_radius=rng.uniform(0.42, 0.6) if rng.random() < 0.5 else None,
            column_error=rng.normal(0, _COLUMN_ERROR),
            row_error=(rng.normal(0, _ROW_ERROR), rng.normal(0, _ROW_ERROR), rng.normal(0, _ROW_ERROR)),
        )

    def film(
        self, scene: Scene, eyes: tuple[Eye, Eye], time: float, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """The left and right RGB images, and the left depth in mm, which is NaN outside the picture."""
        left, right = eyes
        position = scene.camera_position(time)
        light = position + np.array(right.origin_mm, np.float32) / 2
        radiances, depths = [], []
        for eye in (left, self._misaligned(right)):
            origin = position + np.array(eye.origin_mm, np.float32)
            surface = scene.trace(origin, eye.rays)
            radiances.append(self._shade(surface, eye.rays, light - origin))
            depths.append(surface.depth_mm)
        # Automatic exposure takes out most of the brightness that would give the distance away.
        gain = (_TARGET_RADIANCE / float(radiances[0].mean())) ** 0.7 * rng.uniform(0.9, 1.1) * self.exposure
        picture = self._picture(*depths[0].shape)
        images = [self._record(radiance * picture[..., None], gain, rng) for radiance in radiances]
        return images[0], images[1], np.where(picture, depths[0], np.nan)

    def _misaligned(self, eye: Eye) -> Eye:
        x, y = eye.rays[..., 0], eye.rays[..., 1]
        width = np.ptp(x)
        middle, across, down = self.row_error
        rays = eye.rays.copy()
        rays[..., 0] += self.column_error * width
        rays[..., 1] += middle * width + across * x + down * y
        return Eye(rays, eye.origin_mm)

    def _shade(self, surface: Surface, rays: Array, light: Array) -> Array:
        """The radiance along each ray, under a spotlight at `light` in the camera's frame."""
        to_light = light - rays * surface.depth_mm[..., None]
        falloff = _LIGHT_REACH_MM**2 / dot(to_light, to_light)
        to_light = unit(to_light)
        beam = to_light[..., 2] ** 2
        diffuse = 0.12 + 0.88 * np.maximum(dot(surface.normals, to_light), 0)
        halfway = unit(to_light - unit(rays))
        highlight = self.gloss * np.maximum(dot(surface.normals, halfway), 0) ** self.shininess
        return (surface.albedo * diffuse[..., None] + highlight[..., None]) * (falloff * beam)[..., None]

    def _picture(self, height: int, width: int) -> Array:
        if self.picture_radius is None:
            return np.ones((height, width), bool)
        y, x = np.indices((height, width))
        return np.hypot(x - width / 2, y - height / 2) < self.picture_radius * width

    def _record(self, radiance: Array, gain: float, rng: np.random.Generator) -> Array:
        """What one eye's sensor makes of the light."""
        gain *= rng.uniform(1 - self.gain_spread, 1 + self.gain_spread)
        image = 255 * cv2.pow(np.maximum(radiance * gain, 0), _GAMMA)
        if self.blur_px:
            image = cv2.GaussianBlur(image, (0, 0), self.blur_px)
        image += self.black_level + self.noise * rng.standard_normal(image.shape, np.float32)
        return np.clip(image, 0, 255).astype(np.uint8)
