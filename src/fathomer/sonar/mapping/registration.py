"""The rigid motion between two frames: learned correspondences, RANSAC, and then alignment of the images."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fathomer.core.arrays import Array, PathLike, size_of
from fathomer.core.errors import InputError
from fathomer.io.files import output_folder
from fathomer.io.images import as_image, write_image
from fathomer.reports.pictures import captioned, grid
from fathomer.sonar.details import PLACE_GRAPH, PLACE_STRIDE
from fathomer.sonar.mapping.alignment import Texture, align
from fathomer.sonar.mapping.rigid import angle_of, consensus, fit_points, moved, pulled_back, scaling, turn_about
from fathomer.sonar.matching.matcher import Matcher, load_matcher
from fathomer.sonar.matching.members import DescriptorMember
from fathomer.sonar.patches import blur, resize_fan
from fathomer.sonar.recordings.geometry import Fan, image_fan
from fathomer.sonar.recordings.options import Geometry
from fathomer.sonar.recordings.recording import open_recording

_WORKING_AREA_PX = 110_000  # of the fan; more costs time, and adds only speckle
_TOLERANCE_PX = 5.0
_TURNS_DEG = (0, 30, -30, 60, -60, 90, -90, 120, -120, 150, -150, 180)  # descriptors bear about 20 degrees
_FEWEST_INLIERS = 20
_LEAST_LEAD = 2.0  # over the best other motion; ripples and straight walls fit many
_LEAST_QUALITY = 0.3
_LEAST_OVERLAP = 0.15


@dataclass(frozen=True)
class Registration:
    """How one frame lies on another. Unless `ok`, there is no matrix."""

    ok: bool
    matrix: Array | None = None  # 2 x 3, from pixels of A to pixels of B
    quality: float = 0.0  # the correlation of the aligned frames, from 0 to 1
    inliers: int = 0
    overlap: float = 0.0  # the share of the smaller fan that both show

    @property
    def motion(self) -> Array:
        """The matrix as 3 x 3."""
        assert self.matrix is not None
        return np.vstack([self.matrix, (0, 0, 1)])

    def to_json(self) -> dict[str, Any]:
        """As plain values."""
        if self.matrix is None:
            return vars(self) | {"rotation_deg": None}
        return vars(self) | {"matrix": self.matrix.tolist(), "rotation_deg": np.degrees(angle_of(self.matrix)).item()}


def working_scale(fan: Fan) -> float:
    """The factor by which a fan is resized for registration."""
    return min(1.0, (_WORKING_AREA_PX / max(cv2.countNonZero(fan.image), 1)) ** 0.5)


def sonar_over_bed(fan: Fan, scale: float) -> Array | None:
    """The sonar in a fan's working image, if that is projected onto the bed."""
    return moved(scaling(scale), np.array(fan.apex_px)) if fan.plane == "ground" else None


def working_image(fan: Fan, scale: float) -> Array:
    """A fan resized by exactly `scale`, and padded to the multiple of 8 that the network needs."""
    image = fan.image
    if scale != 1:
        width, height = (max(1, round(side * scale)) for side in size_of(image))
        near = resize_fan(image, (width, height))
        # Whole pixels give a slightly different factor on each axis, which would show as drift.
        x, y = scale * image.shape[1] / width, scale * image.shape[0] / height
        exact = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2]])
        image = cv2.warpAffine(near, exact, (width, height)) * (
            cv2.warpAffine(np.sign(near) * 255, exact, (width, height)) > 250
        )
    return np.pad(image, [(0, -side % 8) for side in image.shape])


class Described:
    """A working image, and what registration computes from it once."""

    def __init__(self, image: Array, member: DescriptorMember, sonar_px: Array | None = None) -> None:
        """`sonar_px` is where the sonar is, for an image that is projected onto the bed."""
        self.image, self.member, self.sonar_px = image, member, sonar_px
        self.inside = cv2.erode(np.sign(image), np.ones((7, 7), np.uint8), borderValue=0).astype(np.float32)

    @cached_property
    def places(self) -> tuple[Array, Array, Array]:
        """The cells inside the fan: their pixels, their descriptors, and which of them are on a sparser grid."""
        descriptors = self.member.graph(PLACE_GRAPH)(self.image[None])[0][0]
        rows, columns = np.nonzero(self.inside[::PLACE_STRIDE, ::PLACE_STRIDE])
        return (
            np.c_[columns, rows] * PLACE_STRIDE + 0.5,
            descriptors.transpose(1, 2, 0)[rows, columns],
            (rows % 3 == 0) & (columns % 3 == 0),
        )

    @cached_property
    def texture(self) -> Texture:
        """For alignment."""
        return Texture.of(self.image, self.inside, self.sonar_px)

    @cached_property
    def detail(self) -> Array:
        """The coarse band, evened out so that no bright echo dominates."""
        band = self.texture.bands[0]
        power = blur(band * band, 12)
        return band / np.sqrt(power + 0.3 * power.mean() + 0.1)


def place_member(matcher: Matcher | None) -> DescriptorMember:
    """The member that can describe places."""
    members = (matcher or load_matcher()).members
    member = next((member for member in members if isinstance(member, DescriptorMember)), None)
    if member is None:
        raise InputError(
            members[0].name, "it compares whole patches, and cannot tell places", "Use a model of the preset fast"
        )
    return member


def _correspondences(a: Described, b: Described) -> tuple[Array, Array]:
    """Places in A whose best match in B has no better match in A."""
    (pixels_a, all_a, sparse), (pixels_b, all_b, _) = a.places, b.places
    if not (sparse.any() and len(pixels_b)):
        return np.zeros((0, 2)), np.zeros((0, 2))
    forth = (all_a[sparse] @ all_b.T).argmax(1)
    back = (all_b[forth] @ all_a.T).argmax(1)
    mutual = np.abs(pixels_a[back] - pixels_a[sparse]).max(1) <= PLACE_STRIDE
    return pixels_a[sparse][mutual], pixels_b[forth][mutual]


def register_described(a: Described, b: Described, turns_deg: tuple[float, ...] = _TURNS_DEG) -> Registration:
    """Between working images. A is tried at each of these turns, until one fits."""
    best = Registration(False)
    for turn_deg in turns_deg:
        turned, turn = a, np.eye(3)
        if turn_deg:
            side = 8 * int(np.hypot(*a.image.shape) / 8 + 1)
            turn = turn_about(np.radians(turn_deg), np.array(size_of(a.image)) / 2)
            turn[:2, 2] += (side - np.array(size_of(a.image))) / 2
            turned = Described(cv2.warpAffine(a.image, turn[:2], (side, side), flags=cv2.INTER_NEAREST), a.member)
        start, end = _correspondences(turned, b)
        result = _verified(a, b, moved(np.linalg.inv(turn), start), end)
        if result.ok:
            return result
        best = max(best, result, key=lambda one: one.inliers)
    return best


def _verified(a: Described, b: Described, start: Array, end: Array) -> Registration:
    inliers = consensus(start, end, _TOLERANCE_PX)
    count = int(inliers.sum())
    if count < _FEWEST_INLIERS:
        return Registration(False, inliers=count)
    rough = fit_points(start[inliers], end[inliers])
    others = np.linalg.norm(moved(rough, start) - end, axis=1) > 3 * _TOLERANCE_PX
    if count < _LEAST_LEAD * consensus(start[others], end[others], _TOLERANCE_PX, draws=100).sum():
        return Registration(False, inliers=count)
    return replace(refine(a, b, rough), inliers=count)


def refine(a: Described, b: Described, rough: Array) -> Registration:
    """From a motion that is right to a few pixels, without looking for correspondences."""
    motion, corners = align(a.texture, b.texture, rough), np.array([(0, 0), size_of(a.image)])
    if np.abs(moved(motion, corners) - moved(rough, corners)).max() > 2 * _TOLERANCE_PX:
        motion = rough
    both = (a.inside > 0) & (pulled_back(b.inside, motion, a.image) > 0.99)
    first, second = a.detail[both], pulled_back(b.detail, motion, a.image)[both]
    quality = max(
        float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 0.01 * len(first) + 1e-6)), 0.0
    )
    overlap = float(both.sum() / min(a.inside.sum(), b.inside.sum()))
    ok = quality >= _LEAST_QUALITY and overlap >= _LEAST_OVERLAP
    return Registration(ok, motion[:2] if ok else None, quality, overlap=overlap)


def _fan(frame: PathLike | Array | Fan, options: dict[str, Any]) -> Fan:
    if isinstance(frame, Fan):
        return frame
    if isinstance(frame, np.ndarray):
        return image_fan(as_image(frame, grey=True), Geometry())
    return next(iter(open_recording(frame, **options)))


def register(
    a: PathLike | Array | Fan,
    b: PathLike | Array | Fan,
    out: PathLike | None = None,
    matcher: Matcher | None = None,
    **options: Any,
) -> Registration:
    """Register two frames. Polar ones become fans first, and the matrix is between those. With `out`, draw it."""
    fans, member = (_fan(a, options), _fan(b, options)), place_member(matcher)
    per_px = max(fan.unit_per_px / working_scale(fan) for fan in fans)
    scales = [fan.unit_per_px / per_px for fan in fans]
    first, second = (
        Described(working_image(fan, scale), member, sonar_over_bed(fan, scale))
        for fan, scale in zip(fans, scales, strict=True)
    )
    result = register_described(first, second)
    if result.ok:
        matrix = np.linalg.inv(scaling(scales[1])) @ result.motion @ scaling(scales[0])
        result = replace(result, matrix=matrix[:2])
    if out is not None:
        _draw(output_folder(out) / "registration.png", fans[0].image, fans[1].image, result)
    return result


def _draw(path: Path, a: Array, b: Array, result: Registration) -> None:
    on_b = cv2.warpAffine(a, np.eye(2, 3) if result.matrix is None else result.matrix, size_of(b))
    caption = f"A (magenta) on B (green), quality {result.quality:.2f}" if result.ok else "not registered"
    write_image(path, grid([captioned(a, "A"), captioned(b, "B"), captioned(np.dstack([on_b, b, on_b]), caption)], 3))
