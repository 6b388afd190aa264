"""What a simulated sonar looks at: heights and reflectivity on a square grid of cells."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import cv2
import numpy as np

from fathomer.core.arrays import Array

CELL_M, WORLD_M = 0.04, 48
_CELLS = round(WORLD_M / CELL_M)

_OBJECT_ROWS, _OBJECT_SPACING_M, _OBJECT_JITTER_M = 11, 4.0, 0.9
_OBJECT_HALF_CELLS = 30

_QUAY_DISTANCE_M, _QUAY_HEIGHT_M = 16.0, 2.0  # from the middle, which keeps the loop clear of it
_QUAY_SLOPE_M = 0.3  # a sheer face would fall between two of the simulator's steps along the bed
_PIERS, _PIER_WIDTH_M = 7, 1.0
_PILE_SPACING_M, _PILE_RADIUS_M, _PILE_HEIGHT_M = 1.2, 0.08, 0.5
_HARD_REFLECTIVITY = 4.0

SceneName = Literal["objects", "harbour"]
Shape = Callable[[Array, Array], Array]
SHAPES: dict[str, Shape] = {  # height in metres, over metres along and across the object
    "tyre": lambda u, v: 0.25 * (np.abs(np.hypot(u, v) - 0.55) < 0.13),
    "crate": lambda u, v: 0.45 * ((np.abs(u) < 0.4) & (np.abs(v) < 0.4)),
    "pipe": lambda u, v: np.sqrt(np.maximum(0.16**2 - v**2, 0)) * 1.6 * (np.abs(u) < 1.0),
    "buoy": lambda u, v: np.sqrt(np.maximum(0.25**2 - u**2 - v**2, 0)) * 2,
    "anchor": lambda u, v: 0.2 * ((np.minimum(np.abs(u), np.abs(v)) < 0.08) & (np.hypot(u, v) < 0.8)),
    "posts": lambda u, v: 0.6 * (np.hypot(np.abs(u) - 0.45, np.abs(v) - 0.45) < 0.1),
    "ladder": lambda u, v: (
        0.12 * ((np.abs(u) < 0.9) & (np.abs(v) < 0.35) & ((np.abs(v) > 0.27) | (np.cos(17 * u) > 0.6)))
    ),
    "mound": lambda u, v: 0.5 * np.maximum(1 - (u**2 + v**2) / 0.8**2, 0),
}


@dataclass
class Scene:
    """Rows run north and columns east."""

    height: Array  # in metres
    reflectivity: Array  # 1 for plain bed
    objects: list[tuple[str, float, float]] = field(default_factory=list)  # each one's class, east and north


def _noise(rng: np.random.Generator, feature_m: float) -> Array:
    coarse = rng.standard_normal((round(WORLD_M / feature_m),) * 2, np.float32)
    return cv2.resize(coarse, (_CELLS, _CELLS), interpolation=cv2.INTER_CUBIC)


def _cell(metres: float) -> int:
    return round((metres + WORLD_M / 2) / CELL_M)


def objects_on_sand(rng: np.random.Generator) -> Scene:
    """Ripples, stones and patches, with an object every four metres."""
    ripple_phase = np.arange(_CELLS, dtype=np.float32) * CELL_M * 9 + 3 * _noise(rng, 2.5)
    ripples = np.sin(ripple_phase) * np.clip(_noise(rng, 7), 0, 1)
    stones = np.maximum(_noise(rng, 0.25) + 0.5 * _noise(rng, 4) - 2.3, 0)
    height = 0.03 * _noise(rng, 3) + 0.012 * ripples + 0.12 * stones
    patches = np.exp(0.22 * _noise(rng, 2) + 0.15 * _noise(rng, 0.5))
    scene = Scene(height, reflectivity=patches * (1 + 3 * np.minimum(stones, 0.5)))
    places = (np.indices((_OBJECT_ROWS, _OBJECT_ROWS)).reshape(2, -1).T - _OBJECT_ROWS // 2) * _OBJECT_SPACING_M
    for east_m, north_m in places + rng.uniform(-_OBJECT_JITTER_M, _OBJECT_JITTER_M, places.shape):
        _add_object(scene, str(rng.choice(list(SHAPES))), east_m, north_m, turn_rad=rng.uniform(0, 2 * np.pi))
    return scene


def _add_object(scene: Scene, name: str, east_m: float, north_m: float, turn_rad: float) -> None:
    offsets = np.arange(-_OBJECT_HALF_CELLS, _OBJECT_HALF_CELLS + 1) * CELL_M
    local = (offsets + 1j * offsets[:, None]) * np.exp(1j * turn_rad)
    height = cv2.GaussianBlur(SHAPES[name](local.real, local.imag).astype(np.float32), (0, 0), 0.8)
    top, left = _cell(north_m) - _OBJECT_HALF_CELLS, _cell(east_m) - _OBJECT_HALF_CELLS
    cells = np.s_[top : top + len(offsets), left : left + len(offsets)]
    scene.height[cells] += height
    scene.reflectivity[cells] += 3 * (height > 0.05)
    scene.objects.append((name, east_m, north_m))


def harbour(rng: np.random.Generator) -> Scene:
    """Plain mud with a few stones, two quay walls, and piers that all look alike and repeat along their length."""
    stones = np.maximum(_noise(rng, 0.2) - 2.2, 0)
    height = 0.02 * _noise(rng, 3) + 0.05 * stones
    reflectivity = np.exp(0.1 * _noise(rng, 2) + 0.12 * _noise(rng, 0.25)) * (1 + 3 * stones)
    quay = _cell(_QUAY_DISTANCE_M)
    built = np.zeros_like(height)
    built[quay:] = built[:, quay:] = _QUAY_HEIGHT_M
    built = cv2.GaussianBlur(built, (0, 0), _QUAY_SLOPE_M / CELL_M)
    for _ in range(_PIERS):
        start = complex(*rng.uniform(-_QUAY_DISTANCE_M, _QUAY_DISTANCE_M, 2))
        direction = np.exp(1j * rng.uniform(0, 2 * np.pi))
        along = _PILE_SPACING_M * np.arange(rng.integers(6, 14))
        for pile in start + direction * np.r_[along, along + 1j * _PIER_WIDTH_M]:
            cv2.circle(built, (_cell(pile.real), _cell(pile.imag)), round(_PILE_RADIUS_M / CELL_M), _PILE_HEIGHT_M, -1)
    built = cv2.GaussianBlur(built, (0, 0), 0.8)
    return Scene(height + built, np.where(built > 0.05, _HARD_REFLECTIVITY, reflectivity).astype(np.float32))


SCENES: dict[SceneName, Callable[[np.random.Generator], Scene]] = {"objects": objects_on_sand, "harbour": harbour}
