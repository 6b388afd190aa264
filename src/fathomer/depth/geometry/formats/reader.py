"""Reading a rig's calibration files, and the table of formats."""

import itertools
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from fathomer.core.errors import InputError
from fathomer.core.names import plain
from fathomer.depth.geometry.formats import bare_rows, kitti, matlab, zed
from fathomer.depth.geometry.formats.assembly import Reading, assemble
from fathomer.depth.geometry.formats.entries import Entries
from fathomer.depth.geometry.formats.facts import LEFT, RIGHT, Facts
from fathomer.depth.geometry.formats.roles import find_roles, side_in

CalibrationFiles = dict[Path, Entries]
"""What each of one rig's files holds."""


@dataclass(frozen=True)
class Format:
    """What a tool's files mean without saying it. A file of any other tool is read by its keys alone."""

    name: str
    markers: tuple[str, ...]  # patterns that each match one of the file's keys, in lower case without punctuation
    units: tuple[str, ...] = ()  # of its lengths. Of several, the one that makes a plausible rig is taken
    rigs: Callable[[Entries, Path], list[Entries]] | None = None  # puts a special layout into ordinary keys


FORMATS = [
    Format("ROS camera_info", markers=(".*rectification(matrix)?", ".*projection(matrix)?"), units=("m",)),
    Format("ROS CameraInfo message", markers=(".*binningx", ".*distortionmodel"), units=("m",)),
    Format("Kalibr", markers=("cam1t(cncnm1|camimu|imucam)",), units=("m",)),
    Format("EuRoC sensor.yaml", markers=("tbs",), units=("m",)),
    Format("ORB-SLAM", markers=("camera1?fx", "camerabf|stereob|stereotc1c2|tlr"), units=("m", "mm")),
    Format("KITTI", markers=("prect0[02]", "prect0[13]"), units=("m",), rigs=kitti.camera_pairs),
    Format("KITTI odometry", markers=("p0", "p1", "p2", "p3"), units=("m",), rigs=kitti.camera_pairs),
    Format("ZED", markers=("leftcam.+fx", "stereobaseline"), units=("mm",), rigs=zed.video_modes),
    Format("MATLAB", markers=(".*rotationofcamera2",), rigs=matlab.in_opencv_terms),
]
_BARE_ROWS = Format("bare rows", markers=(), rigs=bare_rows.name_rows)
_ANY_OTHER = Format("any other", markers=())

_UNIT_NAMES = {"mm": "mm|millimet(er|re)s?", "cm": "cm|centimet(er|re)s?", "m": "m|met(er|re)s?"}
_BETWEEN_CAMERAS = (
    "translation",
    "pose",
    "inverse pose",
    "baseline",
    "baseline times focal",
    "disparity offset",
    "unit",
)
_OF_A_CAMERA = ("matrix", "fx fy cx cy", "fx", "centre", "projection")
_ROTATIONS = ("rotation", "rotation vector")
_OF_A_RIG = (*_OF_A_CAMERA, *_ROTATIONS, "distortion", "translation", "pose")


def read_rig(files: CalibrationFiles, origin: object, baseline_mm: float | None = None) -> list[Reading]:
    """Every way to read the files that describe one rig together. `baseline_mm` overrides their baseline."""
    rigs_by_file = [_rigs_in(entries, path) for path, entries in files.items()]
    readings = []
    for parts in itertools.product(*rigs_by_file):
        facts = Facts()
        for part in parts:
            facts.others |= part.others
            for (role, eye), fact in part.known.items():
                facts.add(role, eye, fact)
        readings += assemble(facts, origin, baseline_mm)
    return readings


def describes_camera(entries: Entries, path: Path) -> bool:
    """Whether a file states a camera's intrinsics."""
    return any(_has_any(facts, _OF_A_CAMERA) for facts in _rigs_in(entries, path))


def describes_part_of_rig(entries: Entries, path: Path) -> bool:
    """Whether a file states any geometry, as opposed to notes or settings."""
    return any(_has_any(facts, _OF_A_RIG) for facts in _rigs_in(entries, path))


def _has_any(facts: Facts, roles: Collection[str]) -> bool:
    return any(role in roles and fact.fits for (role, _), fact in facts.known.items())


def _rigs_in(entries: Entries, path: Path) -> list[Facts]:
    """What one file states: once, or once for each of the rigs in it."""
    file_format = _format_of(entries, path)
    rigs = file_format.rigs(entries, path) if file_format.rigs else []
    return [_with_units(_with_eye(find_roles(rig, path), path), file_format, path) for rig in rigs or [entries]]


def _format_of(entries: Entries, path: Path) -> Format:
    keys = [plain(key) for key in entries]
    for file_format in FORMATS:
        if all(any(re.fullmatch(marker, key) for key in keys) for marker in file_format.markers):
            return file_format
    is_text = path.suffix.lower() in (".txt", ".4x4")
    has_few_keys = len(entries) <= 2  # at most a title over each block of rows
    if is_text and has_few_keys and not _has_any(find_roles(entries, path), _OF_A_RIG):
        return _BARE_ROWS
    return _ANY_OTHER


def _with_eye(facts: Facts, path: Path) -> Facts:
    """A file whose keys name no camera may be about one, as its projection matrix or its name says."""
    if any(eye is not None and fact.fits for (_, eye), fact in facts.known.items()):
        return facts
    eye = _eye_in_file_name(path)
    projection = facts.numbers("projection")
    if projection is not None and projection[3] != 0:  # only the second camera's holds a baseline
        eye = RIGHT
    elif projection is not None and eye is None:
        eye = LEFT
    if eye is None:
        return facts
    of_the_rig = {*_BETWEEN_CAMERAS, *_ROTATIONS} if facts.get("translation") else set(_BETWEEN_CAMERAS)
    assigned = Facts(others=facts.others)
    for (role, named_eye), fact in facts.known.items():
        if named_eye is None:
            assigned.add(role, None if role in of_the_rig else eye, fact)
    return assigned


def _eye_in_file_name(path: Path) -> int | None:
    """As in `left.yaml`, `calib_R.json` or `cam0/sensor.yaml`. A file called `R.npy` holds the rotation."""
    words = re.split(r"[\W_]+", path.stem.lower())
    marks = {side_in(path.stem), path.parent.name.lower(), *words}
    if len(words) == 1:
        marks -= {"l", "r"}
    is_left, is_right = bool(marks & {"left", "l", "cam0"}), bool(marks & {"right", "r", "cam1"})
    if is_left == is_right:
        return None
    return LEFT if is_left else RIGHT


def _with_units(facts: Facts, file_format: Format, path: Path) -> Facts:
    """A length is in the unit that its key names, or else its file, or else its format."""
    units = _stated_units(facts, path) or file_format.units
    return Facts({place: replace(fact, units=fact.units or units) for place, fact in facts.known.items()}, facts.others)


def _stated_units(facts: Facts, path: Path) -> tuple[str, ...]:
    stated = facts.text("unit")
    units = tuple(unit for unit, names in _UNIT_NAMES.items() if re.fullmatch(names, stated))
    if not units and stated not in ("", "px", "pixels"):
        raise InputError(path, f"its unit, {stated}, is not known", "State its lengths in mm, cm or m")
    return units
