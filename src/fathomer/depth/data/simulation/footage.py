"""Simulated stereo endoscopy with exact depth, for training, tests and benchmarks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fathomer.core.arrays import Array, PathLike, Size
from fathomer.core.concurrency import threaded_map
from fathomer.core.errors import InputError
from fathomer.depth.data.simulation.scene import Scene
from fathomer.depth.data.simulation.scope import Eye, Scope
from fathomer.depth.geometry.cameras import Pinhole, camera_matrix, ray_image
from fathomer.io.files import write_json
from fathomer.io.images import write_image
from fathomer.io.results import Results

_SWAY_PERIOD = 6  # a scene's frames are spread over about one sway of the camera
_LONGEST_STEP = 1.5  # between frames, so that a few frames still overlap
_FOCAL_TO_WIDTH = 0.9  # a field of view of 58 degrees
_CALIBRATION = "calibration.json"


def simulate_pairs(
    eyes: tuple[Eye, Eye], scenes: int, frames_each: int, seed: int, hard: bool = False
) -> Iterator[tuple[Array, Array, Array]]:
    """Left image, right image and left depth, for a camera that drifts over each scene in turn."""
    time_step = min(_LONGEST_STEP, _SWAY_PERIOD / frames_each)

    def film(number: int) -> list[tuple[Array, Array, Array]]:
        scene, scope = Scene([seed, number]), Scope()
        rng = np.random.default_rng([seed, number, 1])
        if hard:
            scene.make_harder(rng)
            scope = Scope.random(rng)
        return [scope.film(scene, eyes, frame * time_step, rng) for frame in range(frames_each)]

    for pairs in threaded_map(film, range(scenes)):
        yield from pairs


def simulate_stereo(
    out: PathLike,
    scenes: int = 20,
    frames_each: int = 4,
    size: Size = (320, 256),
    focal_px: float | None = None,
    baseline_mm: float = 5.0,
    seed: int = 0,
    hard: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write simulated rectified footage: left/, right/, depth/ (true, in mm) and calibration.json.

    `hard` scenes have what makes real ones difficult: dim light, faint texture, noise, broad highlights, thin
    instruments, unequal gains, a calibration that has drifted, and often a round picture in a noisy border.

    >>> folder = simulate_stereo("footage", scenes=1, frames_each=2, size=(80, 64))
    >>> np.load(folder / "depth" / "00001.npy").shape
    (64, 80)
    """
    if min(scenes, frames_each, *size) < 1:
        raise InputError("the simulation", "scenes, frames_each and size must be at least 1", "Correct them")
    width, height = size
    focal_px = focal_px or _FOCAL_TO_WIDTH * width
    matrix = camera_matrix(focal_px, focal_px, (width - 1) / 2, (height - 1) / 2)
    rays = ray_image(Pinhole(**Pinhole.fields_of(matrix)), size)
    eyes = Eye(rays), Eye(rays, origin_mm=(baseline_mm, 0, 0))
    calibration = {
        "P1": (matrix @ np.eye(3, 4)).tolist(),
        "P2": (matrix @ np.column_stack([np.eye(3), [-baseline_mm, 0, 0]])).tolist(),
    }

    names = [f"{number:05d}" for number in range(scenes * frames_each)]
    with Results(
        out,
        "simulated stereo",
        inputs=[],
        files=[_CALIBRATION],
        frames={name: _files_of(name) for name in names},
        series=repr((scenes, frames_each, size, focal_px, baseline_mm, seed, hard)),
        is_data=True,
        overwrite=overwrite,
    ) as results:
        with results.file(_CALIBRATION) as path:
            write_json(path, calibration | {"image_size": size, "note": "simulated"})
        pairs = results.until_stopped(simulate_pairs(eyes, scenes, frames_each, seed, hard))
        for name, pair in zip(names, pairs, strict=False):
            _write_frame(results, name, *pair)
    return results.folder


def _files_of(frame: str) -> tuple[str, str, str]:
    return f"left/{frame}.png", f"right/{frame}.png", f"depth/{frame}.npy"


def _write_frame(results: Results, frame: str, left: Array, right: Array, depth_mm: Array) -> None:
    left_file, right_file, depth_file = _files_of(frame)
    with results.file(left_file, frame) as path:
        write_image(path, left)
    with results.file(right_file, frame) as path:
        write_image(path, right)
    with results.file(depth_file, frame) as path:
        np.save(path, depth_mm)
