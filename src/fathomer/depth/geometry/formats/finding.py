"""Finding a rig's files: those that the user names, or those that lie with some footage."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from fathomer.core.arrays import PathLike, as_paths
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.depth.geometry.formats.entries import SUFFIXES, read_entries
from fathomer.depth.geometry.formats.reader import CalibrationFiles, describes_camera, describes_part_of_rig
from fathomer.io.files import child_named, children, existing

_SAYS_CALIBRATION = re.compile("calib|intrinsic|extrinsic", re.IGNORECASE)
_SUGGESTS_CALIBRATION = re.compile(r"camera|camchain|^ost\.|\.(ini|conf)$", re.IGNORECASE)
_OTHER_SENSORS = re.compile("imu_to|velo|lidar|hand.?eye", re.IGNORECASE)  # their R and T are not between the eyes
_MOST_FILES_TRIED = 20  # a folder with more has one for each frame


def named_files(paths: PathLike | Sequence[PathLike]) -> CalibrationFiles:
    """One file, several that describe one rig, or a folder of them."""
    files: CalibrationFiles = {}
    for path in map(existing, as_paths(paths)):
        if not path.is_dir():
            files[path] = read_entries(path)
        elif found := _parts_of_rig(children(path, SUFFIXES)):
            files |= found
        else:
            raise InputError(path, "the folder holds no calibration", "Name the rig's files")
    return files


def files_beside(data: Path) -> CalibrationFiles:
    """The calibration that lies with a folder of footage or a video; empty if there is none."""
    folder = data if data.is_dir() else data.parent
    candidates = children(folder, SUFFIXES)
    by_name = [file for file in candidates if _SAYS_CALIBRATION.search(file.name)]
    by_content = _with_cameras([file for file in candidates if file not in by_name and _may_belong_to(data, file)])
    found = _parts_of_rig(by_name, has_others=bool(by_content)) | by_content
    subfolder = child_named(folder, "calibration", "calib")
    if not found and subfolder is not None and subfolder.is_dir():
        return _parts_of_rig(children(subfolder, SUFFIXES))
    return found


def _may_belong_to(data: Path, file: Path) -> bool:
    """Beside a video, any YAML file could be another video's."""
    if _SUGGESTS_CALIBRATION.search(file.name):
        return True
    return file.suffix.lower() in (".yaml", ".yml") if data.is_dir() else file.stem == data.stem


def _with_cameras(paths: Sequence[Path]) -> CalibrationFiles:
    files = {}
    for path in paths[:_MOST_FILES_TRIED]:
        with suppress(InputError):
            entries = read_entries(path)
            if describes_camera(entries, path):
                files[path] = entries
    return files


def _parts_of_rig(paths: Iterable[Path], has_others: bool = False) -> CalibrationFiles:
    """Of files that are meant to be calibrations, those that are. The rest are an error only if none is."""
    parts: CalibrationFiles = {}
    not_understood: CalibrationFiles = {}
    errors = []
    for path in paths:
        if _OTHER_SENSORS.search(path.name):
            continue
        try:
            entries = read_entries(path)
            if describes_part_of_rig(entries, path):
                parts[path] = entries
            else:
                not_understood[path] = entries
        except InputError as error:
            if "dist" in path.name.lower():  # the rest would read without it, as lenses with no distortion
                raise
            errors.append(error)
    if parts or has_others:
        for unreadable in errors:
            log.warning("Skipped %s", unreadable)
        return parts | {path: entries for path, entries in not_understood.items() if "dist" in path.name.lower()}
    if errors:
        raise errors[0]
    return not_understood
