"""Reading a rig's calibration files, and the table of formats."""

import itertools
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from fathomer.core.errors import InputError
from fathomer.depth.geometry.formats import bare_rows, kitti, matlab, zed
from fathomer.depth.geometry.formats.assembly import Reading, assemble
from fathomer.depth.geometry.formats.entries import Entries
from fathomer.depth.geometry.formats.roles import LEFT, RIGHT, TEXT, Fact, Facts, find_roles, plain, side_in
from fathomer.depth.geometry.lenses import LensModel

CalibrationFiles = dict[Path, Entries]
"""What each of one rig's files holds."""


@dataclass(frozen=True)
class Format:
    """What a tool's files mean without saying it. A file of any other tool is read by its keys alone."""

    name: str
    markers: tuple[str, ...]  # patterns that each match one of the file's keys, in lower case without punctuation
    units: tuple[str, ...] = ()  # of its lengths. Of several, the one that makes a plausible rig is taken
    lens_model: LensModel | None = None  # unless the file names another
    rigs: Callable[[Entries, Path], list[Entries]] | None = None  # puts a special layout into ordinary keys


FORMATS = [
    Format("ROS camera_info", (".*rectification(matrix)?", ".*projection(matrix)?"), ("m",), "standard"),
    Format("ROS CameraInfo message", (".*binningx", ".*distortionmodel"), ("m",), "standard"),
    Format("Kalibr", ("cam1t(cncnm1|camimu)",), ("m",)),
    Format("ORB-SLAM", ("camera1?fx", "camerabf|stereob|stereotc1c2|tlr"), ("m", "mm"), "standard"),
    Format("KITTI", ("prect0[02]", "prect0[13]"), ("m",), "standard", kitti.camera_pairs),
    Format("KITTI odometry", ("p0", "p1", "p2", "p3"), ("m",), "standard", kitti.camera_pairs),
    Format("ZED", ("leftcam.+fx", "stereobaseline"), ("mm",), "standard", zed.video_modes),
    Format("MATLAB", (".*rotationofcamera2",), (), "standard", matlab.in_opencv_terms),
]
_BARE_ROWS = Format("bare rows", (), (), "standard", bare_rows.name_rows)
_ANY_OTHER = Format("any other", ())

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
    return [_with_defaults(_with_eye(find_roles(rig, path), path), file_format, path) for rig in rigs or [entries]]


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
    words = set(re.split(r"[\W_]+", path.stem.lower()))
    if side_in(path.stem) == "left" or words & {"l", "cam0"}:
        return LEFT
    if side_in(path.stem) == "right" or words & {"r", "cam1"}:
        return RIGHT
    return None


def _with_defaults(facts: Facts, file_format: Format, path: Path) -> Facts:
    """With the unit and the lens model that hold where a key says nothing else."""
    units = _stated_units(facts, path) or file_format.units
    known = {place: replace(fact, units=fact.units or units) for place, fact in facts.known.items()}
    if file_format.lens_model is not None:
        known["usual lens model", None] = Fact(file_format.name, file_format.lens_model, TEXT, path)
    return Facts(known, facts.others)


def _stated_units(facts: Facts, path: Path) -> tuple[str, ...]:
    stated = facts.text("unit")
    units = tuple(unit for unit, names in _UNIT_NAMES.items() if re.fullmatch(names, stated))
    if stated and not units:
        raise InputError(path, f"its unit, {stated}, is not known", "State its lengths in mm, cm or m")
    return units
