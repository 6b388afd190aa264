"""A simulated forward-looking sonar over a seabed with shadows and speckle, with exact poses."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from fathomer.core.arrays import Array, PathLike
from fathomer.core.concurrency import threaded_map
from fathomer.core.errors import InputError
from fathomer.io.csv_files import write_table
from fathomer.io.files import write_json
from fathomer.io.images import write_image
from fathomer.io.results import Results
from fathomer.sonar.data.simulation.scenes import CELL_M, SCENES, WORLD_M, SceneName
from fathomer.sonar.data.simulation.sensor import ALTITUDE_M, BEAMS, BINS, FAR_M, FOV_DEG, NEAR_M, SimulatedSonar
from fathomer.sonar.recordings.fan import Fan
from fathomer.sonar.recordings.frame_table import TABLE_NAME, table_row, write_rows

_FLAWLESS = SimulatedSonar()
_STEPS_PER_BIN = 3  # along the bed
_NOISE_FLOOR = 0.08  # of plain bed's echo
_LOOKS = 2  # independent speckle patterns in each sample
_PLAIN_LEVEL, _GAMMA = 80, 0.4  # the grey level of plain bed, and how power is compressed for display
_BOX_PX = 50
_LABELLED_REACH_M = 9  # from the world's middle
_GEOMETRY_NAME, _POSES_NAME, _ANNOTATIONS_NAME = "sonar.json", "poses.csv", "annotations.json"


@dataclass(frozen=True)
class SonarPose:
    """Metres east and north of the world's middle, and the heading clockwise from north."""

    x_m: float
    y_m: float
    heading_rad: float


class Seabed:
    """A scene, and what a sonar sees of it.

    >>> Seabed(0).ping(SonarPose(0, 0, 0), np.random.default_rng(0)).shape
    (400, 160)
    """

    def __init__(self, seed: int, scene: SceneName = "objects") -> None:
        if scene not in SCENES:
            raise InputError(f"scene={scene!r}", "there is no such scene", f"Choose from {', '.join(SCENES)}")
        built = SCENES[scene](np.random.default_rng(seed))
        self.height, self.reflectivity, self.objects = built.height, built.reflectivity, built.objects

    def ping(self, pose: SonarPose, rng: np.random.Generator, sonar: SimulatedSonar = _FLAWLESS) -> Array:
        """A ranges x beams image, with new speckle."""
        power = sonar.received(cv2.GaussianBlur(self._echoes(pose, sonar.far_m), (0, 0), 0.8) + _NOISE_FLOOR)
        speckled = power * rng.gamma(_LOOKS, 1 / _LOOKS, power.shape)
        return np.clip(_PLAIN_LEVEL * speckled**_GAMMA, 1, 255).astype(np.uint8)

    def fan(self, pose: SonarPose, rng: np.random.Generator, sonar: SimulatedSonar = _FLAWLESS) -> Fan:
        """A ping, projected onto the bed."""
        return sonar.fan(self.ping(pose, rng, sonar))

    def _echoes(self, pose: SonarPose, far_m: float) -> Array:
        """Each beam's echoes from the bed that it reaches, binned by slant range."""
        headings = pose.heading_rad + np.radians(FOV_DEG) * ((np.arange(BEAMS) + 0.5) / BEAMS - 0.5)
        ground_m = np.linspace(1.0, far_m, _STEPS_PER_BIN * BINS, dtype=np.float32)[:, None]
        columns = ((pose.x_m + WORLD_M / 2 + ground_m * np.sin(headings)) / CELL_M).astype(np.float32)
        rows = ((pose.y_m + WORLD_M / 2 + ground_m * np.cos(headings)) / CELL_M).astype(np.float32)
        height = cv2.remap(self.height, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        reflectivity = cv2.remap(self.reflectivity, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

        # A piece of bed returns the share of the vertical beam that it is the first to stop. Flat bed returns 1.
        drop_m = ALTITUDE_M - height
        elevation = -np.arctan2(drop_m, ground_m)
        stopped = np.diff(np.maximum.accumulate(elevation), axis=0, prepend=elevation[:1])
        stopped_if_flat = np.gradient(-np.arctan2(ALTITUDE_M, ground_m), axis=0)
        echo = stopped / stopped_if_flat * reflectivity

        # One more bin at each end takes what is too near or too far.
        place = (np.hypot(ground_m, drop_m) - NEAR_M) / (far_m - NEAR_M) * BINS
        bins = np.clip(np.floor(place) + 1, 0, BINS + 1).astype(int)
        sums = np.bincount((bins * BEAMS + np.arange(BEAMS)).ravel(), echo.ravel(), minlength=(BINS + 2) * BEAMS)
        return sums.reshape(-1, BEAMS)[1:-1] / _STEPS_PER_BIN

    def boxes(self, pose: SonarPose, fan: Fan) -> list[dict[str, object]]:
        """The objects whose centres the fan shows, as Marine Debris's JSON has them."""
        found: list[dict[str, object]] = []
        for name, x_m, y_m in self.objects:
            local = complex(x_m - pose.x_m, y_m - pose.y_m) * np.exp(1j * pose.heading_rad) / fan.unit_per_px
            x, y = round(fan.apex_px[0] + local.real), round(fan.apex_px[1] - local.imag)
            if 0 <= x < fan.image.shape[1] and 0 <= y < fan.image.shape[0] and fan.image[y, x]:
                left, top = x - _BOX_PX // 2, y - _BOX_PX // 2
                found.append(
                    {"class": name, "top-left-x": left, "top-left-y": top, "width": _BOX_PX, "height": _BOX_PX}
                )
        return found


def loop_poses(frames: int, radius_m: float = 8.0) -> list[SonarPose]:
    """A closed loop, with the sonar looking along the track and swaying a little."""
    poses = []
    for angle in np.linspace(0, 2 * np.pi, frames).tolist():
        sway_rad = 0.06 * np.sin(7 * angle)
        poses.append(SonarPose(radius_m * np.sin(angle), -radius_m * np.cos(angle), np.pi / 2 - angle + sway_rad))
    return poses


def simulate_survey(
    out: PathLike,
    frames: int = 80,
    seed: int = 0,
    share_of_loop: float = 1.0,
    *,
    scene: SceneName = "objects",
    artefacts: bool = False,
    grid: bool = False,
    ranges_m: Sequence[float] = (FAR_M,),
    overwrite: bool = False,
) -> Path:
    """Write a simulated recording: polar frames, their geometry, and the true poses.csv.

    scene: "objects" on rippled sand, or a sparse "harbour" of piers and walls.
    artefacts: whether the sonar has beam stripes, range rings and near-field ringing.
    grid: whether the frames are fans under a viewer's grid and text, in place of polar images.
    ranges_m: the far range for each of so many equal parts of the run.

    >>> dive = simulate_survey("dive", frames=2, share_of_loop=0.025)
    >>> sorted(file.name for file in dive.glob("[!.]*"))
    ['00000.png', '00001.png', 'poses.csv', 'sonar.json']
    """
    if not ranges_m or min(ranges_m) <= NEAR_M:
        raise InputError(f"ranges_m={ranges_m}", f"the sonar's nearest range is {NEAR_M} m", "Give longer ranges")
    seabed, poses = Seabed(seed, scene), loop_poses(round(frames / share_of_loop))[:frames]
    settings = [SimulatedSonar(far_m, artefacts, grid) for far_m in ranges_m]
    sonars = [settings[number * len(settings) // frames] for number in range(frames)]

    def frame(number: int) -> Array | Fan:
        ping = seabed.ping(poses[number], np.random.default_rng([seed, number]), sonars[number])
        return sonars[number].fan(ping) if grid else ping

    series = f"{frames} {seed} {share_of_loop} {scene} {settings}"
    with _results(out, frames, [_GEOMETRY_NAME, TABLE_NAME, _POSES_NAME], series, overwrite) as results:
        fan_rows = []
        for number, made in enumerate(threaded_map(frame, range(frames))):
            _write_frame(results, number, made.image if isinstance(made, Fan) else made)
            if isinstance(made, Fan):
                fan_rows.append(table_row(number, _frame_name(number), made))
        if grid:
            with results.file(TABLE_NAME) as path:
                write_rows(path, fan_rows)
        else:
            _write_polar_geometry(results, sonars)
        with results.file(_POSES_NAME) as path:
            rows = ((number, pose.x_m, pose.y_m, np.degrees(pose.heading_rad)) for number, pose in enumerate(poses))
            write_table(path, ("frame", "east_m", "north_m", "heading_deg"), rows)
    return results.folder


def simulate_labelled(out: PathLike, frames: int = 120, seed: int = 0, *, overwrite: bool = False) -> Path:
    """Write simulated fans from random poses, with each object's box in annotations.json.

    >>> (simulate_labelled("labelled", frames=1) / "annotations.json").exists()
    True
    """
    seabed = Seabed(seed)

    def labelled_frame(number: int) -> tuple[Array, list[dict[str, object]]]:
        rng = np.random.default_rng([seed, 1, number])
        x_m, y_m = rng.uniform(-_LABELLED_REACH_M, _LABELLED_REACH_M, 2).tolist()
        pose = SonarPose(x_m, y_m, rng.uniform(0, 2 * np.pi))
        fan = seabed.fan(pose, rng)
        return fan.image, seabed.boxes(pose, fan)

    with _results(out, frames, [_ANNOTATIONS_NAME], f"labelled {frames} {seed}", overwrite) as results:
        annotations = {}
        for number, (image, boxes) in enumerate(threaded_map(labelled_frame, range(frames))):
            _write_frame(results, number, image)
            annotations[f"{_frame_name(number)}.png"] = {"bounding-boxes": boxes}
        with results.file(_ANNOTATIONS_NAME) as path:
            write_json(path, annotations)
    return results.folder


def _frame_name(number: int) -> str:
    return f"{number:05d}"


def _results(out: PathLike, frames: int, files: list[str], series: str, overwrite: bool) -> Results:
    planned = {name: [f"{name}.png"] for name in map(_frame_name, range(frames))}
    return Results(
        out,
        "sonar simulation",
        inputs=[],
        files=files,
        frames=planned,
        series=series,
        is_data=True,
        overwrite=overwrite,
    )


def _write_frame(results: Results, number: int, image: Array) -> None:
    name = _frame_name(number)
    with results.file(f"{name}.png", frame=name) as path:
        write_image(path, image)


def _write_polar_geometry(results: Results, sonars: list[SimulatedSonar]) -> None:
    """What all frames share goes to sonar.json, and a range that changes to the frames' table."""
    shared = sonars[0].geometry
    if len({sonar.far_m for sonar in sonars}) > 1:
        shared = shared.updated(far_m=None)
        with results.file(TABLE_NAME) as path:
            write_table(path, ("frame", "far_m"), enumerate(sonar.far_m for sonar in sonars))
    with results.file(_GEOMETRY_NAME) as path:
        write_json(path, shared.given())
