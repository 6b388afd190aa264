"""Simulated stereo endoscopy with exact depth: folded tissue, organs and an instrument, lit from the camera."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from fathomer.core.arrays import Array, PathLike, Size
from fathomer.core.concurrency import threaded_map
from fathomer.depth.geometry.formats import camera_matrix, rectified_parts
from fathomer.depth.geometry.rig import Pinhole, ray_image
from fathomer.io.files import output_folder, write_json
from fathomer.io.images import write_image

_TEXELS, _MM_PER_TEXEL = 640, 0.3
_TISSUES = np.array([(0.80, 0.30, 0.26), (0.62, 0.17, 0.15), (0.88, 0.48, 0.42), (0.78, 0.38, 0.24)], np.float32)
_FAT = np.array((0.92, 0.70, 0.30), np.float32)


@dataclass(frozen=True)
class Eye:
    """A camera in the left camera's frame."""

    rays: Array  # H x W x 3, with Z = 1 in its own frame
    origin_mm: tuple[float, float, float] = (0.0, 0.0, 0.0)


def _noise(rng: np.random.Generator, feature_mm: float) -> Array:
    cells = max(3, round(_TEXELS * _MM_PER_TEXEL / feature_mm))
    return cv2.resize(
        rng.standard_normal((cells, cells), np.float32), (_TEXELS, _TEXELS), interpolation=cv2.INTER_CUBIC
    )


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("...k,...k", a, b)


def _unit(vectors: Array) -> Array:
    return vectors / np.sqrt(_dot(vectors, vectors))[..., None]


def _first_hit(origin: Array, rays: Array) -> Array:
    """How far along each ray the unit sphere at zero is; infinite for a miss."""
    a, b = _dot(rays, rays), rays @ origin
    square = b * b - a * (origin @ origin - 1)
    reach = (-b - np.sqrt(np.maximum(square, 0))) / np.maximum(a, 1e-12)
    return np.where((square > 0) & (reach > 1), reach, np.inf)


class Scene:
    """One patch of anatomy. Textures have a true size, so that one image holds a cue to distance."""

    def __init__(self, seed: int | list[int]) -> None:
        rng = np.random.default_rng(seed)
        self.distance_mm = float(np.exp(rng.uniform(np.log(42), np.log(95))))
        y, x = (np.indices((_TEXELS, _TEXELS), np.float32) - _TEXELS / 2) * _MM_PER_TEXEL
        folds = np.sqrt(_noise(rng, 38) ** 2 + 0.03) * rng.uniform(-4, 0)
        slope_x, slope_y = rng.uniform(-0.3, 0.3, 2).tolist()
        self.height = _noise(rng, 55) * rng.uniform(2, 5) + _noise(rng, 14) * 0.5 + folds + slope_x * x + slope_y * y
        wet = self.height + 0.035 * _noise(rng, 2)
        self.slopes = np.dstack(np.gradient(wet, _MM_PER_TEXEL)[::-1])
        fat = np.clip(3 * (_noise(rng, 30) + 0.2 * _noise(rng, 3) - rng.uniform(0.6, 2)), 0, 1)[..., None]
        albedo = _TISSUES[rng.integers(len(_TISSUES))] * rng.uniform(0.88, 1.12, 3).astype(np.float32)
        albedo = albedo + fat * (_FAT - albedo)
        for feature_mm, width in ((24, 0.045), (9, 0.06)):
            vessel = np.exp(-(((_noise(rng, feature_mm) + 0.25 * _noise(rng, feature_mm / 4)) / width / 1.5) ** 2))
            vessel *= np.clip(_noise(rng, 20) + 0.7, 0, 1)
            albedo = albedo * (1 - vessel[..., None] * np.array((0.35, 0.7, 0.6), np.float32))
        self.albedo = albedo * (1 + 0.06 * _noise(rng, 1.1) + 0.05 * _noise(rng, 3) + 0.05 * _noise(rng, 12))[..., None]
        self.organs = [
            (np.array([*rng.uniform(-25, 25, 2), rng.uniform(0, 6)]), rng.uniform((10, 10, 8), (24, 24, 14)))
            for _ in range(rng.integers(3))
        ]
        angle = rng.uniform(0, 2 * np.pi)
        self.tool_tip = np.array([*rng.uniform(-12, 12, 2), -rng.uniform(12, 18)]) if rng.random() < 0.7 else None
        self.tool_axis = _unit(np.array([np.cos(angle), np.sin(angle), -rng.uniform(0.1, 0.4)], np.float32))
        self.phases = rng.uniform(0, 2 * np.pi, 3)

    def _lookup(self, texture: Array, points: Array) -> Array:
        texels = np.ascontiguousarray(points[..., :2]) / _MM_PER_TEXEL + _TEXELS / 2
        return cv2.remap(texture, texels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

    def _position(self, time: float) -> Array:
        sway = np.sin(time * np.array([1.0, 1.3, 0.8]) + self.phases)
        return np.array([14 * sway[0], 14 * sway[1], -self.distance_mm * (1 + 0.12 * sway[2])], np.float32)

    def _trace(self, origin: Array, rays: Array) -> tuple[Array, Array, Array]:
        """Each ray's length in Z, and the normal and the albedo where it ends."""
        reach = np.full(rays.shape[:2], -origin[2], np.float32)
        for _ in range(9):
            reach = (self._lookup(self.height, origin + rays * reach[..., None]) - origin[2]) / rays[..., 2]
        slopes = self._lookup(self.slopes, origin + rays * reach[..., None])
        normals = np.dstack([slopes, -np.ones_like(reach)])
        for centre, radii in self.organs:
            hit = _first_hit(((origin - centre) / radii).astype(np.float32), rays / radii.astype(np.float32))
            nearer = hit < reach
            reach[nearer] = hit[nearer]
            normals[nearer] = (origin + rays[nearer] * hit[nearer, None] - centre) / radii**2
        albedo = self._lookup(self.albedo, origin + rays * reach[..., None])
        if self.tool_tip is not None:
            axis, radius_mm = self.tool_axis, 2.5
            start = (origin - self.tool_tip).astype(np.float32)
            across = np.eye(3, dtype=np.float32) - np.outer(axis, axis)
            shaft = _first_hit(start @ across / radius_mm, rays @ across / radius_mm)
            shaft[start @ axis + np.minimum(shaft, 1e4) * (rays @ axis) < 0] = np.inf
            hit = np.minimum(shaft, _first_hit(start / radius_mm, rays / radius_mm))
            nearer = hit < reach
            reach[nearer] = hit[nearer]
            local = start + rays[nearer] * hit[nearer, None]
            along = np.maximum(local @ axis, 0)
            normals[nearer] = local - along[:, None] * axis
            grain = self._lookup(self.albedo, 3 * (start + rays * reach[..., None]))[nearer, :1]
            albedo[nearer] = (
                np.where(along < 9, 0.5, 0.16)[:, None] * (0.5 + grain) * (1 + 0.25 * np.sin(2.5 * along))[:, None]
            )
        return reach, _unit(normals), albedo

    def render(self, eyes: tuple[Eye, Eye], time: float, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """The left and right RGB images, and the left depth in mm."""
        position = self._position(time)
        light = position + np.array(eyes[1].origin_mm, np.float32) / 2
        images, depths, gain = [], [], None
        for eye in eyes:
            origin = position + np.array(eye.origin_mm, np.float32)
            reach, normals, albedo = self._trace(origin, eye.rays)
            to_light = light - origin - eye.rays * reach[..., None]
            falloff = 60**2 / _dot(to_light, to_light)
            to_light = _unit(to_light)
            diffuse = 0.12 + 0.88 * np.maximum(_dot(normals, to_light), 0)
            highlight = 1.6 * np.maximum(_dot(normals, _unit(to_light - _unit(eye.rays))), 0) ** 500
            radiance = (albedo * diffuse[..., None] + highlight[..., None]) * (falloff * to_light[..., 2] ** 2)[
                ..., None
            ]
            # Automatic exposure takes out most of the brightness that would give the distance away.
            gain = gain or (0.26 / float(radiance.mean())) ** 0.7 * rng.uniform(0.9, 1.1)
            image = 255 * cv2.pow(np.maximum(radiance * (gain * rng.uniform(0.93, 1.07)), 0), 0.65)
            images.append(np.clip(image + 1.5 * rng.standard_normal(image.shape, np.float32), 0, 255).astype(np.uint8))
            depths.append(reach)
        return images[0], images[1], depths[0]


def simulate_pairs(
    eyes: tuple[Eye, Eye], scenes: int, frames_each: int, seed: int
) -> Iterator[tuple[Array, Array, Array]]:
    """Left image, right image and left depth, for a camera that drifts over each scene in turn."""

    def film(number: int) -> list[tuple[Array, Array, Array]]:
        scene, rng = Scene([seed, number]), np.random.default_rng([seed, number, 1])
        return [scene.render(eyes, frame * min(1.5, 6 / frames_each), rng) for frame in range(frames_each)]

    return (pair for pairs in threaded_map(film, range(scenes)) for pair in pairs)


def simulate_stereo(
    out: PathLike,
    scenes: int = 20,
    frames_each: int = 4,
    size: Size = (320, 256),
    focal_px: float | None = None,
    baseline_mm: float = 5.0,
    seed: int = 0,
) -> Path:
    """Write simulated rectified footage: left/, right/, depth/ (true, in mm) and calibration.json."""
    out = output_folder(out)
    focal_px = focal_px or 0.9 * size[0]
    matrix = camera_matrix(focal_px, focal_px, (size[0] - 1) / 2, (size[1] - 1) / 2)
    rays = ray_image(Pinhole(**Pinhole.fields_of(matrix)), size)
    folders = [output_folder(out / name) for name in ("left", "right", "depth")]
    pairs = simulate_pairs((Eye(rays), Eye(rays, (baseline_mm, 0, 0))), scenes, frames_each, seed)
    for number, (left, right, depth_mm) in enumerate(pairs):
        write_image(folders[0] / f"{number:05d}.png", left)
        write_image(folders[1] / f"{number:05d}.png", right)
        np.save(folders[2] / f"{number:05d}.npy", depth_mm)
    parts = {name: value.tolist() for name, value in rectified_parts(matrix, baseline_mm).items()}
    write_json(out / "calibration.json", parts | {"image_size": size, "note": "simulated"})
    return out
