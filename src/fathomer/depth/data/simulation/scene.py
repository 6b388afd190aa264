"""The geometry and colours of a simulated scene: folded tissue, organs and instruments. Lengths are in mm."""

from dataclasses import dataclass

import cv2
import numpy as np

from fathomer.core.arrays import Array

_TEXELS = 640  # along each side of a texture
_MM_PER_TEXEL = 0.3
_TISSUE_COLOURS = np.array([(0.80, 0.30, 0.26), (0.62, 0.17, 0.15), (0.88, 0.48, 0.42), (0.78, 0.38, 0.24)], np.float32)
_FAT_COLOUR = np.array((0.92, 0.70, 0.30), np.float32)
_BLOOD_ABSORPTION = np.array((0.35, 0.7, 0.6), np.float32)
_TRACING_STEPS = 9  # enough for a ray to settle on the height map
_JAW_MM = 9  # this much of an instrument's end is bare metal


def dot(a: Array, b: Array) -> Array:
    """The dot product along the last axis."""
    return np.einsum("...k,...k", a, b)


def unit(vectors: Array) -> Array:
    """The same directions, with a length of one."""
    return vectors / np.sqrt(dot(vectors, vectors))[..., None]


@dataclass(frozen=True)
class Surface:
    """Where each ray of an image ends."""

    depth_mm: Array  # H x W
    normals: Array  # H x W x 3
    albedo: Array  # H x W x 3


@dataclass(frozen=True)
class Organ:
    """An ellipsoid that bulges out of the tissue."""

    centre: Array
    radii: Array

    def depth(self, origin: Array, rays: Array) -> Array:
        """The depth at which each ray meets it; infinite for a miss."""
        start = ((origin - self.centre) / self.radii).astype(np.float32)
        return _depth_of_unit_sphere(start, rays / self.radii.astype(np.float32))


@dataclass(frozen=True)
class Instrument:
    """A rod with a round tip."""

    tip: Array
    axis: Array  # from the tip along the shaft, with a length of one
    radius: float

    def depth(self, origin: Array, rays: Array) -> Array:
        """The depth at which each ray meets it; infinite for a miss."""
        start = (origin - self.tip).astype(np.float32)
        across_axis = np.eye(3, dtype=np.float32) - np.outer(self.axis, self.axis)
        shaft = _depth_of_unit_sphere(start @ across_axis / self.radius, rays @ across_axis / self.radius)
        from_tip = start @ self.axis + np.minimum(shaft, 1e4) * (rays @ self.axis)
        shaft[from_tip < 0] = np.inf
        return np.minimum(shaft, _depth_of_unit_sphere(start / self.radius, rays / self.radius))


class Scene:
    """One patch of anatomy. Textures have a true size, so that one image holds a cue to distance."""

    def __init__(self, seed: int | list[int]) -> None:
        rng = np.random.default_rng(seed)
        self.distance_mm = float(np.exp(rng.uniform(np.log(42), np.log(95))))
        self.height = _folded_height(rng)
        wet_film = self.height + 0.035 * _noise(rng, feature_mm=2)  # its ripples break up the highlights
        slope_y, slope_x = np.gradient(wet_film, _MM_PER_TEXEL)
        self.slopes = np.dstack([slope_x, slope_y])
        self.albedo = _tissue_albedo(rng)
        self.organs = [_random_organ(rng) for _ in range(rng.integers(3))]
        self.instruments = []
        angle = rng.uniform(0, 2 * np.pi)
        tip = np.array([*rng.uniform(-12, 12, 2), -rng.uniform(12, 18)]) if rng.random() < 0.7 else None
        axis = _shaft_axis(rng, angle)
        if tip is not None:
            self.instruments.append(Instrument(tip, axis, radius=2.5))
        self.sway_phases = rng.uniform(0, 2 * np.pi, 3)

    def make_harder(self, rng: np.random.Generator) -> None:
        """Fade the texture, as on a liver or a kidney, and add up to two instruments as thin as a needle."""
        contrast = float(np.exp(rng.uniform(np.log(0.1), 0)))
        plain = self.albedo.mean(axis=(0, 1))
        self.albedo = plain + contrast * (self.albedo - plain)
        for _ in range(rng.integers(3)):
            tip = np.array([*rng.uniform(-15, 15, 2), -rng.uniform(0.2, 0.4) * self.distance_mm])
            axis = _shaft_axis(rng, rng.uniform(0, 2 * np.pi))
            self.instruments.append(Instrument(tip, axis, radius=rng.uniform(0.5, 2)))

    def camera_position(self, time: float) -> Array:
        """Where the left camera is, as it sways over the scene."""
        sway = np.sin(time * np.array([1.0, 1.3, 0.8]) + self.sway_phases)
        return np.array([14 * sway[0], 14 * sway[1], -self.distance_mm * (1 + 0.12 * sway[2])], np.float32)

    def trace(self, origin: Array, rays: Array) -> Surface:
        """What a camera at `origin` sees along H x W x 3 rays, each of which has Z = 1."""
        depth = np.full(rays.shape[:2], -origin[2], np.float32)
        for _ in range(_TRACING_STEPS):
            depth = (_look_up(self.height, origin + rays * depth[..., None]) - origin[2]) / rays[..., 2]
        slopes = _look_up(self.slopes, origin + rays * depth[..., None])
        normals = np.dstack([slopes, -np.ones_like(depth)])

        for organ in self.organs:
            hit = organ.depth(origin, rays)
            nearer = hit < depth
            depth[nearer] = hit[nearer]
            normals[nearer] = (origin + rays[nearer] * hit[nearer, None] - organ.centre) / organ.radii**2
        albedo = _look_up(self.albedo, origin + rays * depth[..., None])

        for instrument in self.instruments:
            hit = instrument.depth(origin, rays)
            nearer = hit < depth
            depth[nearer] = hit[nearer]
            from_tip = (origin - instrument.tip).astype(np.float32) + rays * depth[..., None]
            along = np.maximum(from_tip[nearer] @ instrument.axis, 0)
            normals[nearer] = from_tip[nearer] - along[:, None] * instrument.axis
            grain = 0.5 + _look_up(self.albedo, 3 * from_tip)[nearer, :1]
            ridges = 1 + 0.25 * np.sin(2.5 * along)
            albedo[nearer] = np.where(along < _JAW_MM, 0.5, 0.16)[:, None] * grain * ridges[:, None]
        return Surface(depth, unit(normals), albedo)


def _noise(rng: np.random.Generator, feature_mm: float) -> Array:
    """A smooth random texture with a standard deviation near one."""
    cells = max(3, round(_TEXELS * _MM_PER_TEXEL / feature_mm))
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (_TEXELS, _TEXELS), interpolation=cv2.INTER_CUBIC)


def _folded_height(rng: np.random.Generator) -> Array:
    """A tilted surface with hills, bumps and creases."""
    y, x = (np.indices((_TEXELS, _TEXELS), np.float32) - _TEXELS / 2) * _MM_PER_TEXEL
    creases = np.sqrt(_noise(rng, feature_mm=38) ** 2 + 0.03) * rng.uniform(-4, 0)
    slope_x, slope_y = rng.uniform(-0.3, 0.3, 2).tolist()
    hills = _noise(rng, feature_mm=55) * rng.uniform(2, 5)
    bumps = _noise(rng, feature_mm=14) * 0.5
    return hills + bumps + creases + slope_x * x + slope_y * y


def _tissue_albedo(rng: np.random.Generator) -> Array:
    """One colour of tissue, with patches of fat, two sizes of vessel and a mottle."""
    patches = _noise(rng, feature_mm=30) + 0.2 * _noise(rng, feature_mm=3)
    fat = np.clip(3 * (patches - rng.uniform(0.6, 2)), 0, 1)
    colour = _TISSUE_COLOURS[rng.integers(len(_TISSUE_COLOURS))] * rng.uniform(0.88, 1.12, 3).astype(np.float32)
    albedo = colour + fat[..., None] * (_FAT_COLOUR - colour)
    for spacing_mm, width in ((24, 0.045), (9, 0.06)):
        # Vessels run where a noise crosses zero, and a second noise fades them in and out.
        course = _noise(rng, feature_mm=spacing_mm) + 0.25 * _noise(rng, feature_mm=spacing_mm / 4)
        vessels = np.exp(-((course / width / 1.5) ** 2))
        vessels *= np.clip(_noise(rng, feature_mm=20) + 0.7, 0, 1)
        albedo = albedo * (1 - vessels[..., None] * _BLOOD_ABSORPTION)
    fine, medium, coarse = (_noise(rng, feature_mm) for feature_mm in (1.1, 3, 12))
    return albedo * (1 + 0.06 * fine + 0.05 * medium + 0.05 * coarse)[..., None]


def _random_organ(rng: np.random.Generator) -> Organ:
    centre = np.array([*rng.uniform(-25, 25, 2), rng.uniform(0, 6)])
    return Organ(centre, radii=rng.uniform((10, 10, 8), (24, 24, 14)))


def _shaft_axis(rng: np.random.Generator, angle: float) -> Array:
    """A direction at this angle in the image, leaning towards the camera."""
    return unit(np.array([np.cos(angle), np.sin(angle), -rng.uniform(0.1, 0.4)], np.float32))


def _look_up(texture: Array, points: Array) -> Array:
    """A texture's values under H x W x 3 points."""
    texels = np.ascontiguousarray(points[..., :2]) / _MM_PER_TEXEL + _TEXELS / 2
    return cv2.remap(texture, texels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _depth_of_unit_sphere(origin: Array, rays: Array) -> Array:
    """How many of its own lengths each ray runs to the unit sphere at zero; infinite for a miss."""
    a, half_b, c = dot(rays, rays), rays @ origin, origin @ origin - 1
    discriminant = half_b * half_b - a * c
    depth = (-half_b - np.sqrt(np.maximum(discriminant, 0))) / np.maximum(a, 1e-12)
    return np.where((discriminant > 0) & (depth > 1), depth, np.inf)
