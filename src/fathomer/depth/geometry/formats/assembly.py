"""Stereo cameras from what a rig's files state."""

import re
from dataclasses import dataclass, replace

import numpy as np

from fathomer.core.arrays import Array, Size
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.depth.geometry.cameras import StereoCameras, camera_matrix, rotation_matrix
from fathomer.depth.geometry.formats.distortion import is_undistorted, read_distortion, read_lenses
from fathomer.depth.geometry.formats.facts import LEFT, MILLIMETRES, RIGHT, Fact, Facts
from fathomer.depth.geometry.lenses import LensModel
from fathomer.depth.geometry.plausibility import is_plausible_baseline, require_plausible_baseline

_SMALLEST_SIDE_PX = 8
_MOST_KEYS_NAMED = 30
_NOMINAL_TOLERANCE = 0.25  # a maker's figure for the baseline is within this share of the calibrated one
_GIVE_BASELINE = "Give the true baseline with --baseline-mm"


@dataclass(frozen=True)
class Reading:
    """One way to read a rig's files. Where they leave something open there are several, the likeliest first."""

    cameras: StereoCameras
    size: Size | None = None  # of the frames that were calibrated
    lens_is_open: bool = False  # its lens model is a guess, which only the footage or the user can confirm
    scaled_from: Size | None = None  # their size before the reading was fitted to resized frames
    left_folder: str = ""  # in a data set with more than two cameras, the folder of this pair's left one

    @property
    def is_raw(self) -> bool:
        """Whether it is of frames that need rectifying."""
        return self.cameras.raw is not None

    @property
    def lens_model(self) -> LensModel | None:
        """None for rectified frames."""
        return None if self.cameras.raw is None else self.cameras.raw[0].lens_model


@dataclass(frozen=True)
class _Pose:
    """Takes points from the first camera's axes to the second's."""

    rotation: Array
    translation: Array
    source: Fact  # of the translation, whose unit it knows

    @classmethod
    def of_matrix(cls, fact: Fact) -> "_Pose":
        matrix = fact.numbers.reshape(-1, 4)
        return cls(matrix[:3, :3], matrix[:3, 3], fact)

    @classmethod
    def sideways(cls, baseline: float, source: Fact) -> "_Pose":
        return cls(np.eye(3), np.array([-baseline, 0.0, 0.0]), source)

    def inverse(self) -> "_Pose":
        return _Pose(self.rotation.T, -self.rotation.T @ self.translation, self.source)

    def after(self, first: "_Pose") -> "_Pose":
        return _Pose(self.rotation @ first.rotation, self.rotation @ first.translation + self.translation, self.source)


def assemble(facts: Facts, origin: object, baseline_mm: float | None) -> list[Reading]:
    """Every reading of the facts: of raw frames first, then of rectified ones. `baseline_mm` overrides theirs."""
    readings = _raw_readings(facts, origin, baseline_mm) + _rectified_readings(facts, origin, baseline_mm)
    if not readings:
        raise _incomplete(facts, origin)
    return [replace(reading, left_folder=facts.text("left folder")) for reading in readings]


def _raw_readings(facts: Facts, origin: object, baseline_mm: float | None) -> list[Reading]:
    left_eye = LEFT if _matrix(facts, LEFT) is not None else None
    left, right = _matrix(facts, left_eye), _matrix(facts, RIGHT)
    if left is None or right is None:
        return []
    pose = _pose(facts)
    if pose is None:
        return []
    poses = [pose]
    if _is_transposed(left):  # MATLAB multiplies row vectors, so its R is transposed like its K, unless it was fixed
        poses.insert(0, replace(pose, rotation=pose.rotation.T))
    elif pose.translation[0] > 0:  # the first camera is on the right, or this is the second one's place in its axes
        poses.append(pose.inverse())

    distortions, lens_models, lens_is_open = read_lenses(facts, origin)
    matrices = _upright(left), _upright(right)
    size = _size(facts, matrices[0], origin)
    readings = []
    for lens_model in lens_models:
        for way in poses:
            translation_mm = _in_millimetres(way, facts, origin, baseline_mm)
            cameras = StereoCameras.from_matrices(
                matrices, distortions, way.rotation, translation_mm, lens_model, origin
            )
            readings.append(Reading(cameras, size, lens_is_open))
    if readings[0].cameras.raw and read_distortion(facts, LEFT) is None:
        log.warning("%s states no lens distortion, so none is corrected.", origin)
    return readings


def _rectified_readings(facts: Facts, origin: object, baseline_mm: float | None) -> list[Reading]:
    found = _from_projections(facts) or _from_baseline(facts, origin, baseline_mm)
    if found is None:
        return []
    matrices, pose = found
    translation_mm = _in_millimetres(pose, facts, origin, baseline_mm)
    no_distortion = np.zeros(5), np.zeros(5)
    cameras = StereoCameras.from_matrices(matrices, no_distortion, np.eye(3), translation_mm, "standard", origin)
    if cameras.raw:  # they do not share their rows, so a pose is missing
        return []
    return [Reading(cameras, _size(facts, matrices[0], origin, "rectified size"))]


def _from_projections(facts: Facts) -> tuple[tuple[Array, Array], _Pose] | None:
    """The rectified cameras in P1 and P2."""
    left, right = facts.get("projection", LEFT), facts.get("projection", RIGHT)
    if left is None or right is None:
        return None
    first, second = left.numbers.reshape(3, 4), right.numbers.reshape(3, 4)
    if min(first[0, 0], first[1, 1], second[0, 0], second[1, 1]) <= 0:  # as OpenCV leaves them when it fails
        return None
    baseline = first[0, 3] / first[0, 0] - second[0, 3] / second[0, 0]
    if baseline == 0:  # each camera was calibrated alone
        return None
    return (first[:, :3], second[:, :3]), _Pose.sideways(baseline, right)


def _from_baseline(facts: Facts, origin: object, baseline_mm: float | None) -> tuple[tuple[Array, Array], _Pose] | None:
    """One undistorted camera or two, and only the distance between the eyes."""
    shared = _matrix(facts, None)
    left = shared if shared is not None else _matrix(facts, LEFT)
    if left is None:
        return None
    left = _upright(left)
    right = _matrix(facts, RIGHT)
    has_two = right is not None
    if has_two and _pose(facts) is not None:
        return None
    if not is_undistorted(facts, origin):
        return None
    right = left.copy() if right is None else _upright(right)
    offset = facts.numbers("disparity offset")
    if offset is not None:
        right[0, 2] = left[0, 2] + offset[0]

    if stated := facts.get("baseline"):
        pose = _Pose.sideways(abs(stated.numbers[0]), stated)
    elif (stated := facts.get("baseline times focal")) and left[0, 0] > 0:
        pose = _Pose.sideways(abs(stated.numbers[0]) / left[0, 0], stated)
    elif shared is not None and (raw_pose := _pose(facts)):
        pose = _Pose.sideways(float(np.linalg.norm(raw_pose.translation)), raw_pose.source)
    elif baseline_mm is not None and shared is not None:
        pose = _Pose.sideways(baseline_mm, Fact("--baseline-mm", np.array([baseline_mm]), (1,), origin))
    else:
        return None
    return (left, right), pose


def _matrix(facts: Facts, eye: int | None) -> Array | None:
    """A camera's matrix, as it is stated or from its parts."""
    numbers = facts.numbers("matrix", eye)
    if numbers is not None:
        return numbers.reshape(3, -1)[:, :3].copy()
    intrinsics = facts.numbers("fx fy cx cy", eye)
    if intrinsics is not None:
        return camera_matrix(*intrinsics)
    centre = _two_values(facts, eye, "centre", "cx", "cy")
    if centre is None:
        return None
    focal = _two_values(facts, eye, "focal", "fx", "fy")
    return None if focal is None else camera_matrix(*focal, *centre)


def _two_values(facts: Facts, eye: int | None, both: str, x_role: str, y_role: str) -> tuple[float, float] | None:
    x, y = facts.numbers(x_role, eye), facts.numbers(y_role, eye)
    if x is not None and y is not None:
        return x[0], y[0]
    values = facts.numbers(both, eye)
    return None if values is None else (values[0], values[-1])


def _is_transposed(matrix: Array) -> bool:
    return bool(matrix[2, :2].all() and not matrix[:2, 2].any())


def _upright(matrix: Array) -> Array:
    return matrix.T if _is_transposed(matrix) else matrix


def _pose(facts: Facts) -> _Pose | None:
    """The second camera's pose from the first, in whichever way it is stated."""
    if pose := _rotation_and_translation(facts, None):
        return pose
    if fact := facts.get("pose", None):
        return _Pose.of_matrix(fact)
    if fact := facts.get("inverse pose", None):
        return _Pose.of_matrix(fact).inverse()
    left, right = _own_pose(facts, LEFT), _own_pose(facts, RIGHT)
    if right is not None:
        return right if left is None else right.after(left.inverse())
    return _pose_from_rectification(facts)


def _rotation_and_translation(facts: Facts, eye: int | None) -> _Pose | None:
    rotation = facts.get("rotation", eye) or facts.get("rotation vector", eye)
    translation = facts.get("translation", eye)
    if rotation is None or translation is None:
        return None
    return _Pose(rotation_matrix(rotation.numbers), translation.numbers, translation)


def _own_pose(facts: Facts, eye: int) -> _Pose | None:
    """Takes points to one camera's axes from some common ones, which may be the left camera's."""
    if facts.get("pose from body", LEFT) and (from_body := facts.get("pose from body", eye)):
        return _Pose.of_matrix(from_body)
    if in_body := facts.get("pose in body", eye):
        return _Pose.of_matrix(in_body).inverse()
    if from_left := facts.get("pose", eye):
        return _Pose.of_matrix(from_left)
    return _rotation_and_translation(facts, eye)


def _pose_from_rectification(facts: Facts) -> _Pose | None:
    """ROS and ORB-SLAM2 state only each camera's rectifying rotation, and the baseline in P2."""
    left, right = (facts.get("rectification", eye) or facts.get("rotation", eye) for eye in (LEFT, RIGHT))
    rectified = _from_projections(facts)
    if left is None or right is None or rectified is None:
        return None
    _, between = rectified
    left_turn, right_turn = rotation_matrix(left.numbers), rotation_matrix(right.numbers)
    return _Pose(right_turn.T @ left_turn, right_turn.T @ between.translation, between.source)


def _in_millimetres(pose: _Pose, facts: Facts, origin: object, baseline_mm: float | None) -> Array:
    """The translation, with the length that the user gave or else the one that the files mean."""
    length = float(np.linalg.norm(pose.translation))
    key, units = pose.source.key, pose.source.units
    if length == 0:
        raise InputError(origin, f"{key} puts both cameras in one place", "Calibrate them together")
    if baseline_mm is None:
        baseline_mm = _length_mm(length, pose.source, origin) if units else _unstated_length_mm(length, facts)
    remark = f"{key} is in {units[0]}" if len(units) == 1 else f"{key} states no unit"
    require_plausible_baseline(baseline_mm, f"{origin} ({remark})", _GIVE_BASELINE)
    return pose.translation / length * baseline_mm


def _length_mm(length: float, source: Fact, origin: object) -> float:
    """Of the units that a format allows, in the one that makes a plausible rig."""
    lengths_mm = [length * MILLIMETRES[unit] for unit in source.units]
    plausible = [length_mm for length_mm in lengths_mm if is_plausible_baseline(length_mm)]
    if len(plausible) > 1:
        cause = f"{source.key} states no unit, and gives a baseline of {length:.4g} in {' or '.join(source.units)}"
        raise InputError(origin, cause, _GIVE_BASELINE)
    return plausible[0] if plausible else lengths_mm[0]


def _unstated_length_mm(length: float, facts: Facts) -> float:
    """A length without a unit is in millimetres, unless a baseline that has a unit shows otherwise."""
    stated = facts.get("baseline")
    if stated is None or len(stated.units) != 1:
        return length
    stated_mm = abs(float(stated.numbers[0])) * MILLIMETRES[stated.units[0]]
    return length if abs(length - stated_mm) < _NOMINAL_TOLERANCE * stated_mm else stated_mm


def _size(facts: Facts, matrix: Array, origin: object, first_choice: str = "size") -> Size | None:
    """The calibrated frames' width and height, if they are stated."""
    width, height = facts.numbers("width", LEFT, None), facts.numbers("height", LEFT, None)
    both = _size_numbers(facts.get(first_choice, LEFT, None) or facts.get("size", LEFT, None))
    if width is not None and height is not None:
        size = np.array([width[0], height[0]])
    elif both is not None:
        size = _width_first(both, matrix[:2, 2])
    else:
        return None
    if size.min() < _SMALLEST_SIDE_PX:
        raise InputError(origin, "the image size is too small", "Correct it")
    return round(size[0]), round(size[1])


def _size_numbers(fact: Fact | None) -> Array | None:
    """A key such as `size` or `resolution` may also be a square's length or a video mode's name."""
    if fact is None:
        return None
    as_text = re.fullmatch(r"(\d{1,6}) ?[x\N{MULTIPLICATION SIGN}] ?(\d{1,6})", str(fact.value).lower())
    if as_text:
        return np.array(as_text.groups(), float)
    is_of_the_image = re.search("image|img|frame", fact.key.lower())
    return fact.numbers[:2] if fact.fits or is_of_the_image else None


def _width_first(size: Array, principal_point: Array) -> Array:
    """OpenCV writes width and height, NumPy and MATLAB the reverse. The principal point is near the middle."""
    as_given, reversed_ = (np.abs(2 * principal_point - order).sum() for order in (size, size[::-1]))
    return size[::-1] if reversed_ < as_given / 2 else size


def _incomplete(facts: Facts, origin: object) -> InputError:
    keys = list(dict.fromkeys([*(fact.key for fact in facts.known.values()), *facts.others]))
    found = ", ".join(key for key in keys[:_MOST_KEYS_NAMED] if key) or "none"
    if len(keys) > _MOST_KEYS_NAMED:
        found += f" and {len(keys) - _MOST_KEYS_NAMED} more"
    missing = []
    if _matrix(facts, LEFT) is None and _matrix(facts, None) is None:
        missing.append("the left camera's matrix (K1)")
    if _matrix(facts, RIGHT) is None:
        missing.append("the right camera's matrix (K2)")
    if _pose(facts) is None:
        missing.append("the pose between the cameras (R and T)")
    cause = f"no whole stereo calibration was found. Missing: {', '.join(missing)}. Keys found: {found}"
    remedy = "Repeat --calibration for each of the rig's files, or rename the keys to K1, D1, K2, D2, R and T"
    return InputError(origin, cause, remedy)
