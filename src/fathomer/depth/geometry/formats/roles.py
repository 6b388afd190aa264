"""What a calibration's keys stand for, under the names that tools and people give them."""

import re
from functools import cache
from typing import NamedTuple

from fathomer.core.arrays import Array
from fathomer.core.names import plain
from fathomer.depth.geometry.formats.entries import Entries
from fathomer.depth.geometry.formats.facts import LEFT, MILLIMETRES, RIGHT, TEXT, Fact, Facts
from fathomer.depth.geometry.lenses import COEFFICIENT_COUNTS


class Role(NamedTuple):
    """One thing that a calibration can state.

    One key can suit several roles: K1 is a matrix if it has nine numbers, and a coefficient if it has one.
    """

    name: str
    keys: str  # a pattern, in lower case without punctuation, and without the word or number that names a camera
    counts: tuple[int, ...]  # how many numbers it can hold


_MATRIX = "(matrix|mats?|mtx)"
_COEFFICIENTS = "(c|co?ef+(ici?ent)?s?|param(eter)?s|matrix|mtx)"
_OF_RIG = "(stereo|extrinsic)"
_LEFT_TO_RIGHT = "(lr|l2r|lefttoright|12|21|stereo)"

ROLES = [
    # A camera's intrinsics, whole or in parts
    Role("matrix", f"k|kk|m|cm|cam|camera|intrinsics?|(c|k|cam|camera|intrinsics?)?{_MATRIX}", (9, 12)),
    Role("fx fy cx cy", "intrinsics?", (4,)),
    Role("focal", "f|fc|focal(length)?", (1, 2)),
    Role("centre", "c|cc|principalpoint", (2,)),
    Role("fx", "fx|fcx|focal(length)?x", (1,)),
    Role("fy", "fy|fcy|focal(length)?y", (1,)),
    Role("cx", "cx|ccx|ppx", (1,)),
    Role("cy", "cy|ccy|ppy", (1,)),
    # Its lens
    Role(
        "distortion",
        f"d|k|kc|dc|coeffs|(lens|cam|camera)?dist(ortion)?s?{_COEFFICIENTS}?",
        COEFFICIENT_COUNTS["standard"],
    ),
    Role("radial", "radial(distortion)?", (2, 3)),
    Role("tangential", "tangential(distortion)?", (2,)),
    *(Role(name, name, (1,)) for name in ("k1", "k2", "k3", "k4", "k5", "k6", "p1", "p2")),
    Role("mirror parameter", "xi", (1,)),  # of cv2.omnidir and other unified models
    Role("lens model", "lens|(distortion|lens)(model|type)", TEXT),
    Role("camera model", "camera(model|type)|model(type)?", TEXT),
    # Where the second camera is
    Role("rotation", f"{_OF_RIG}?(r|rot|rotation)({_MATRIX}|{_LEFT_TO_RIGHT})?", (9,)),
    Role("rotation vector", f"om|{_OF_RIG}?(r|rot|rotation|omega)(vec|vector|{_LEFT_TO_RIGHT})?", (3,)),
    Role("translation", f"{_OF_RIG}?(t|trns|trans|translation)(vec|vector|{_MATRIX}|{_LEFT_TO_RIGHT})?", (3,)),
    Role("pose", "rt|pose|extrinsics?(matrix)?|l2r|tc2c1|tcncnm1", (12, 16)),  # the last is Kalibr's T_cn_cnm1
    Role("inverse pose", "tc1c2|tlr", (12, 16)),  # ORB-SLAM3's T_c1_c2 and Tlr
    Role("pose from body", "tcamimu", (16,)),  # Kalibr's T_cam_imu
    Role("pose in body", "tbs|timucam", (16,)),  # EuRoC's T_BS, and OpenVINS's T_imu_cam
    Role("unit", "(world|length|distance|baseline|t|translation|extrinsics?)?units?", TEXT),
    # The rectified rig
    Role("rectification", "rrect|rect(ification)?(matrix)?", (9,)),
    Role("projection", f"p|prect|proj(ection)?{_MATRIX}?", (12,)),
    Role("baseline", "baseline|stereob", (1,)),  # ORB-SLAM3's Stereo.b
    Role("baseline times focal", "bf", (1,)),
    Role("disparity offset", "doffs", (1,)),
    # The frames
    Role("size", "s|dim|size|resolution|(image|img|frame)(size|shape)", (2, 3)),
    Role("width", "nx|resx|(image|img|frame)?width", (1,)),
    Role("height", "ny|resy|(image|img|frame)?height", (1,)),
    Role("rectified size", "srect", (2,)),  # KITTI's S_rect
    Role("left folder", "leftfolder", TEXT),
]

_CAMERA = r"(?:cam|camera)?(?P<camera>left|right|l|r|\d\d?)(?:cam|camera)?"
_UNIT = "(?P<unit>mm|cm|m|px)"
_OTHER_SUBJECTS = re.compile("board|pattern|target|viewer|roi|error")  # sections whose sizes are not the camera's
_EYES_BY_WORD = {"left": LEFT, "l": LEFT, "right": RIGHT, "r": RIGHT}


class _Finding(NamedTuple):
    role: str
    camera: str | None  # the word or number in the key
    fact: Fact


def side_in(name: str) -> str | None:
    """Which of the words "left" and "right" a name holds, if it holds just one."""
    sides = set(re.findall("left|right", name.lower()))
    return sides.pop() if len(sides) == 1 else None


def find_roles(entries: Entries, origin: object) -> Facts:
    """The entries of one file by their roles.

    >>> import numpy as np
    >>> list(find_roles({"mtxL": np.eye(3), "right.dist": np.zeros(5), "T": np.ones(3)}, "a file").known)
    [('matrix', 0), ('distortion', 1), ('translation', None)]
    """
    facts = Facts()
    findings: list[_Finding] = []
    for key, value in entries.items():
        of_key = _roles_of(key, value, origin)
        findings += of_key
        if not any(finding.fact.fits for finding in of_key):
            facts.others[key] = value
    counts_from_zero = any(finding.camera in ("0", "00") and finding.fact.fits for finding in findings)
    for role, camera, fact in findings:
        eye = None if camera is None else _eye_of(camera, counts_from_zero)
        if eye in (LEFT, RIGHT, None):  # further cameras of a larger rig are left out
            facts.add(role, eye, fact)
    return facts


def _eye_of(camera: str, counts_from_zero: bool) -> int:
    if camera in _EYES_BY_WORD:
        return _EYES_BY_WORD[camera]
    return int(camera) if counts_from_zero else int(camera) - 1


def _roles_of(key: str, value: Array | str, origin: object) -> list[_Finding]:
    """The first role that a key and its value fit.

    If only the key fits, all its roles are returned, so that the value is refused wherever it would have counted.
    """
    *sections, name = [plain(part) for part in key.split(".")]
    if any(_OTHER_SUBJECTS.search(section) for section in sections):
        return []
    section_cameras = [camera for camera in map(_camera_of_section, sections) if camera]
    section_camera = section_cameras[-1] if section_cameras else None
    spellings = [name, sections[-1] + name] if sections else [name]  # as in "Stereo.b" and "distortion.left"
    misfits = []
    for spelling in spellings:
        for role, pattern in _patterns():
            match = pattern.fullmatch(spelling)
            if match is None:
                continue
            named = match.groupdict()
            units = (named["unit"],) if named.get("unit") in MILLIMETRES else ()
            fact = Fact(key, value, role.counts, origin, units)
            finding = _Finding(role.name, named.get("camera", section_camera), fact)
            if fact.fits:
                return [finding]
            misfits.append(finding)
    return misfits


def _camera_of_section(section: str) -> str | None:
    """As in `cam0`, `CameraParameters1`, `L`, `StereoLeft`, or a place in a list."""
    short = re.fullmatch(r"(?:cam[a-z]*)?(?P<number>\d\d?)|(?P<letter>[lr])", section)
    if short is None:
        return side_in(section)
    return short["number"] or short["letter"]


@cache
def _patterns() -> list[tuple[Role, re.Pattern[str]]]:
    """Every role's bare keys come before any with a camera, so that RT is a pose and not the right camera's T."""
    affixes = [("", ""), (_CAMERA, ""), ("", _CAMERA), ("", _UNIT)]
    return [(role, re.compile(f"{before}(?:{role.keys}){after}")) for before, after in affixes for role in ROLES]
