"""What a calibration's keys stand for, under the names that tools and people give them."""

import re
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.depth.geometry.formats.entries import Entries
from fathomer.depth.geometry.lenses import COEFFICIENT_COUNTS

LEFT, RIGHT = 0, 1
MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0}
TEXT = ()  # a role that holds no numbers
_COEFFICIENTS = COEFFICIENT_COUNTS["standard"]
_LEFT_TO_RIGHT = "lr|l2r|lefttoright|12"

# A role, a pattern of its names, and how many numbers it holds. Names are in lower case without punctuation, and
# without the word or number that says which camera is meant. One name can have several roles: K1 is a matrix if it has
# nine numbers, and a coefficient if it has one.
ROLES: list[tuple[str, str, tuple[int, ...]]] = [
    ("matrix", r"k|kk|m|(cam(era)?|intrinsics?|k)?(matrix|mats?|mtx)|intrinsics?|cm|cam(era)?", (9, 12)),
    ("fx fy cx cy", r"intrinsics?", (4,)),
    ("focal", r"f|fc|focal(length)?", (1, 2)),
    ("centre", r"c|cc|principalpoint", (2,)),
    ("fx", r"fx|fcx|focal(length)?x", (1,)),
    ("fy", r"fy|fcy|focal(length)?y", (1,)),
    ("cx", r"cx|ccx|ppx", (1,)),
    ("cy", r"cy|ccy|ppy", (1,)),
    ("distortion", r"d|k|kc|dc|coeffs", _COEFFICIENTS),
    ("distortion", r"(lens|cam(era)?)?dist(ortion)?s?(co?ef+(icient)?s?|param(eter)?s|mtx|matrix)?", _COEFFICIENTS),
    ("radial", r"radial(distortion)?", (2, 3)),
    ("tangential", r"tangential(distortion)?", (2,)),
    *((name, name, (1,)) for name in ("k1", "k2", "k3", "k4", "k5", "k6", "p1", "p2")),
    ("lens model", r"(distortion|lens)(model|type)|lens", TEXT),
    ("camera model", r"camera(model|type)|model(type)?", TEXT),
    ("rotation", rf"(stereo|extrinsic)?(r|rot|rotation)(matrix|mat|{_LEFT_TO_RIGHT})?", (9,)),
    ("rotation vector", rf"om|(stereo|extrinsic)?(r|rot|rotation|omega)(vec|vector|{_LEFT_TO_RIGHT})?", (3,)),
    ("translation", rf"(stereo|extrinsic)?(t|trans|translation)(matrix|mat|vec|vector|{_LEFT_TO_RIGHT})?", (3,)),
    ("pose", r"rt|pose|extrinsics?(matrix)?|l2r|tcncnm1|tc2c1", (12, 16)),
    ("inverse pose", r"tc1c2|tlr", (12, 16)),
    ("pose from body", r"tcamimu", (16,)),
    ("pose in body", r"tbs", (16,)),
    ("rectification", r"rrect|rect(ification)?(matrix)?", (9,)),
    ("projection", r"p|prect|proj(ection)?(matrix|mats?|mtx)?", (12,)),
    ("baseline", r"baseline|stereob", (1,)),
    ("baseline times focal", r"bf", (1,)),
    ("disparity offset", r"doffs", (1,)),
    ("unit", r"(world|length)?units?", TEXT),
    ("size", r"(image|img|frame)(size|shape)|size|resolution|dim|s", (2, 3)),
    ("width", r"(image|img|frame)?width|resx|nx", (1,)),
    ("height", r"(image|img|frame)?height|resy|ny", (1,)),
    ("rectified size", r"srect", (2,)),
    ("left folder", r"leftfolder", TEXT),
]

_CAMERA = r"(?:cam(?:era)?)?(?P<{}>left|right|l|r|\d\d?)(?:cam(?:era)?)?"
_UNIT = r"(?P<unit>mm|cm|m|px)"
_OTHER_SUBJECTS = re.compile(r"board|pattern|target|viewer|roi|error")  # sections whose sizes are not the camera's


@dataclass(frozen=True)
class Fact:
    """One entry in one role."""

    key: str
    value: Array | str
    counts: tuple[int, ...]  # how many numbers the role holds
    origin: object
    units: tuple[str, ...] = ()  # that a length in it may be in; none if nothing says

    @property
    def fits(self) -> bool:
        """Whether the value is of the kind that the role holds."""
        if isinstance(self.value, str):
            return self.counts == TEXT
        return self.value.size in self.counts

    @property
    def numbers(self) -> Array:
        """The value as a flat array. One that does not fit its role is refused here, when it is first needed."""
        if isinstance(self.value, str):
            cause = f"{self.key} is not a number or a list of numbers ({self.value[:40]!r})"
            raise InputError(self.origin, cause, "Correct it")
        if not self.fits:
            cause = f"{self.key} has {self.value.size} numbers instead of {' or '.join(map(str, self.counts))}"
            raise InputError(self.origin, cause, "Correct it, with points for decimals")
        if not (np.abs(self.value) < 1e9).all():
            raise InputError(self.origin, f"{self.key} holds a value that is not a usable number", "Calibrate again")
        return self.value.ravel()


@dataclass
class Facts:
    """What one or more files state, by role and eye. The eye is None where a key names no camera."""

    known: dict[tuple[str, int | None], Fact] = field(default_factory=dict)
    others: Entries = field(default_factory=dict)  # the entries that have no role

    def add(self, role: str, eye: int | None, fact: Fact) -> None:
        """Two keys may have one role only if they agree. One that fits the role displaces one that does not."""
        earlier = self.known.get((role, eye))
        if earlier is None or (fact.fits and not earlier.fits):
            self.known[role, eye] = fact
        elif fact.fits and not np.array_equal(np.ravel(earlier.value), np.ravel(fact.value)):
            origin = fact.origin if fact.origin == earlier.origin else f"{earlier.origin}, {fact.origin}"
            cause = f"{earlier.key} and {fact.key} disagree on the {role}"
            raise InputError(origin, cause, "Name one rig's files with --calibration, each value in them once")

    def get(self, role: str, *eyes: int | None) -> Fact | None:
        """The fact for the first of these eyes that has one; by default, the one that names no camera."""
        for eye in eyes or (None,):
            if (role, eye) in self.known:
                return self.known[role, eye]
        return None

    def numbers(self, role: str, *eyes: int | None) -> Array | None:
        """As `get`, for the fact's numbers."""
        fact = self.get(role, *eyes)
        return None if fact is None else fact.numbers

    def text(self, role: str, *eyes: int | None) -> str:
        """As `get`, for text, in lower case without punctuation. It is empty if there is none."""
        fact = self.get(role, *eyes)
        return plain(fact.value) if fact is not None and isinstance(fact.value, str) else ""


def plain(name: str) -> str:
    """In lower case, without spaces and punctuation.

    >>> plain("Camera-0.Dist_Coeffs")
    'camera0distcoeffs'
    """
    return re.sub(r"[\W_]", "", name.lower())


def side_in(name: str) -> str | None:
    """Which of the words "left" and "right" a name holds, if it holds just one."""
    sides = set(re.findall("left|right", name.lower()))
    return sides.pop() if len(sides) == 1 else None


def find_roles(entries: Entries, origin: object) -> Facts:
    """The entries of one file by their roles.

    >>> list(find_roles({"mtxL": np.eye(3), "right.dist": np.zeros(5), "T": np.ones(3)}, "a file").known)
    [('matrix', 0), ('distortion', 1), ('translation', None)]
    """
    facts = Facts()
    found: list[tuple[str, str | None, Fact]] = []
    for key, value in entries.items():
        roles = _roles_of(key, value, origin)
        found += roles
        if not any(fact.fits for _, _, fact in roles):
            facts.others[key] = value
    numbers = {int(camera) for _, camera, fact in found if camera and camera.isdecimal() and fact.fits}
    first = 0 if 0 in numbers else 1
    eyes = {None: None, "left": LEFT, "l": LEFT, "right": RIGHT, "r": RIGHT, first: LEFT, first + 1: RIGHT}
    for role, camera, fact in found:
        name = int(camera) if camera and camera.isdecimal() else camera
        if name in eyes:  # further cameras of a larger rig are left out
            facts.add(role, eyes[name], fact)
    return facts


def _roles_of(key: str, value: Array | str, origin: object) -> list[tuple[str, str | None, Fact]]:
    """The first role that a key and its value fit, and the camera that it names.

    If only the key fits, all its roles are returned, so that the value is refused wherever it would have counted.
    """
    *sections, name = [plain(part) for part in key.split(".")]
    if any(_OTHER_SUBJECTS.search(section) for section in sections):
        return []
    section_cameras = [camera for camera in map(_camera_of_section, sections) if camera]
    camera_of_section = section_cameras[-1] if section_cameras else None
    spellings = [name, sections[-1] + name] if sections else [name]  # as in "Stereo.b" and "distortion.left"
    misfits = []
    for spelling in spellings:
        for role, pattern, counts in _patterns():
            match = pattern.fullmatch(spelling)
            if match is None:
                continue
            parts = match.groupdict()
            camera = parts.get("before") or parts.get("after") or camera_of_section
            units = (parts["unit"],) if parts.get("unit") in MILLIMETRES else ()
            fact = Fact(key, value, counts, origin, units)
            if fact.fits:
                return [(role, camera, fact)]
            misfits.append((role, camera, fact))
    return misfits


def _camera_of_section(section: str) -> str | None:
    numbered = re.fullmatch(r"(?:cam[a-z]*)?(\d\d?)|([lr])", section)
    return numbered[1] or numbered[2] if numbered else side_in(section)


@cache
def _patterns() -> list[tuple[str, re.Pattern[str], tuple[int, ...]]]:
    """Every role's bare name comes before any with a camera, so that "rot" is never the right camera's "ot"."""
    forms = ["(?:{})", _CAMERA.format("before") + "(?:{})", "(?:{})" + _CAMERA.format("after"), "(?:{})" + _UNIT]
    return [(role, re.compile(form.format(names)), counts) for form in forms for role, names, counts in ROLES]
