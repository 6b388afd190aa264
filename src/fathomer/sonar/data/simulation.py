"""A simulated forward-looking sonar over a seabed with objects, shadows and speckle, with exact poses."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from fathomer.core.arrays import Array, PathLike
from fathomer.core.concurrency import threaded_map
from fathomer.io.csv_files import write_table
from fathomer.io.files import output_folder, write_json
from fathomer.io.images import write_image
from fathomer.sonar.recordings.geometry import Fan, image_ping, ping_fan
from fathomer.sonar.recordings.options import Geometry

GEOMETRY = Geometry(fov_deg=70, near_m=3.0, far_m=15.0, altitude_m=2.5, metres_per_px=0.03)
_BEAMS, _BINS = 160, 400
_CELL_M, _WORLD_M = 0.04, 48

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


@dataclass(frozen=True)
class SonarPose:
    """Metres east and north of the world's middle, and the heading clockwise from north."""

    x_m: float
    y_m: float
    heading_rad: float


class Seabed:
    """Heights and reflectivity on a grid, and the objects that lie on it."""

    def __init__(self, seed: int) -> None:
        rng, cells = np.random.default_rng(seed), round(_WORLD_M / _CELL_M)

        def noise(feature_m: float) -> Array:
            coarse = rng.standard_normal((round(_WORLD_M / feature_m),) * 2, np.float32)
            return cv2.resize(coarse, (cells, cells), interpolation=cv2.INTER_CUBIC)

        ripples = np.sin(np.arange(cells, dtype=np.float32) * _CELL_M * 9 + 3 * noise(2.5)) * np.clip(noise(7), 0, 1)
        stones = np.maximum(noise(0.25) + 0.5 * noise(4) - 2.3, 0)
        self.height = 0.03 * noise(3) + 0.012 * ripples + 0.12 * stones
        self.reflectivity = np.exp(0.22 * noise(2) + 0.15 * noise(0.5)) * (1 + 3 * np.minimum(stones, 0.5))
        self.objects: list[tuple[str, float, float]] = []
        offsets = np.arange(-30, 31) * _CELL_M
        for x_m, y_m in (np.indices((11, 11)).reshape(2, -1).T - 5) * 4.0 + rng.uniform(-0.9, 0.9, (121, 2)):
            name = str(rng.choice(list(SHAPES)))
            local = (offsets + 1j * offsets[:, None]) * np.exp(1j * rng.uniform(0, 2 * np.pi))
            height = cv2.GaussianBlur(SHAPES[name](local.real, local.imag).astype(np.float32), (0, 0), 0.8)
            column, row = (round((value + _WORLD_M / 2) / _CELL_M) - 30 for value in (x_m, y_m))
            self.height[row : row + 61, column : column + 61] += height
            self.reflectivity[row : row + 61, column : column + 61] += 3 * (height > 0.05)
            self.objects.append((name, x_m, y_m))

    def ping(self, pose: SonarPose, rng: np.random.Generator) -> Array:
        """A ranges x beams image: each beam's echoes from the bed that it reaches, binned by slant range."""
        assert GEOMETRY.fov_deg and GEOMETRY.far_m and GEOMETRY.altitude_m
        bearings = np.radians(GEOMETRY.fov_deg) * ((np.arange(_BEAMS) + 0.5) / _BEAMS - 0.5)
        ground = np.linspace(1.0, GEOMETRY.far_m, 3 * _BINS, dtype=np.float32)[:, None]
        x, y = (
            ((start + _WORLD_M / 2 + ground * direction(pose.heading_rad + bearings)) / _CELL_M).astype(np.float32)
            for start, direction in ((pose.x_m, np.sin), (pose.y_m, np.cos))
        )
        height, reflectivity = (
            cv2.remap(g, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
            for g in (self.height, self.reflectivity)
        )
        drop = GEOMETRY.altitude_m - height
        # A piece of bed returns the share of the vertical beam that it is the first to stop.
        lit = np.diff(
            np.maximum.accumulate(-np.arctan2(drop, ground)), axis=0, prepend=-np.arctan2(drop[:1], ground[:1])
        )
        echo = lit / np.gradient(-np.arctan2(GEOMETRY.altitude_m, ground), axis=0) * reflectivity
        place = (np.hypot(ground, drop) - GEOMETRY.near_m) / (GEOMETRY.far_m - GEOMETRY.near_m) * _BINS
        cells = np.clip(np.floor(place) + 1, 0, _BINS + 1).astype(int) * _BEAMS + np.arange(_BEAMS)
        power = np.bincount(cells.ravel(), echo.ravel(), (_BINS + 2) * _BEAMS).reshape(-1, _BEAMS)[1:-1] / 3
        power = (cv2.GaussianBlur(power, (0, 0), 0.8) + 0.08) * rng.gamma(2, 0.5, power.shape)
        return np.clip(80 * power**0.4, 1, 255).astype(np.uint8)

    def fan(self, pose: SonarPose, rng: np.random.Generator) -> Fan:
        """A ping, projected onto the bed."""
        return ping_fan(image_ping(self.ping(pose, rng), GEOMETRY), GEOMETRY)

    def boxes(self, pose: SonarPose, fan: Fan) -> list[dict[str, object]]:
        """The objects whose centres the fan shows, as Marine Debris's JSON has them."""
        found: list[dict[str, object]] = []
        for name, x_m, y_m in self.objects:
            local = complex(x_m - pose.x_m, y_m - pose.y_m) * np.exp(1j * pose.heading_rad) / fan.unit_per_px
            x, y = round(fan.apex_px[0] + local.real), round(fan.apex_px[1] - local.imag)
            if 0 <= x < fan.image.shape[1] and 0 <= y < fan.image.shape[0] and fan.image[y, x]:
                found.append({"class": name, "top-left-x": x - 25, "top-left-y": y - 25, "width": 50, "height": 50})
        return found


def loop_poses(frames: int, radius_m: float = 8.0) -> list[SonarPose]:
    """A closed loop, with the sonar looking along the track and swaying a little."""
    angles = np.linspace(0, 2 * np.pi, frames).tolist()
    return [
        SonarPose(radius_m * np.sin(a), -radius_m * np.cos(a), np.pi / 2 - a + 0.06 * np.sin(7 * a)) for a in angles
    ]


def simulate_survey(out: PathLike, frames: int = 80, seed: int = 0, share_of_loop: float = 1.0) -> Path:
    """Write a simulated recording: polar frames, their geometry in sonar.json, and the true poses.csv."""
    out, seabed = output_folder(out), Seabed(seed)
    poses = loop_poses(round(frames / share_of_loop))[:frames]
    for number, image in enumerate(
        threaded_map(lambda n: seabed.ping(poses[n], np.random.default_rng([seed, n])), range(frames))
    ):
        write_image(out / f"{number:05d}.png", image)
    write_json(out / "sonar.json", GEOMETRY.model_dump(exclude_defaults=True))
    rows = ((n, pose.x_m, pose.y_m, np.degrees(pose.heading_rad)) for n, pose in enumerate(poses))
    write_table(out / "poses.csv", ("frame", "east_m", "north_m", "heading_deg"), rows)
    return out


def simulate_labelled(out: PathLike, frames: int = 120, seed: int = 0) -> Path:
    """Write simulated fans from random poses, with each object's box in annotations.json."""
    out, seabed = output_folder(out), Seabed(seed)

    def film(number: int) -> tuple[str, dict[str, object]]:
        rng = np.random.default_rng([seed, 1, number])
        pose = SonarPose(rng.uniform(-9, 9), rng.uniform(-9, 9), rng.uniform(0, 2 * np.pi))
        fan, name = seabed.fan(pose, rng), f"{number:05d}.png"
        write_image(out / name, fan.image)
        return name, {"bounding-boxes": seabed.boxes(pose, fan)}

    write_json(out / "annotations.json", dict(threaded_map(film, range(frames))))
    return out
