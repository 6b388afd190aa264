"""Blending posed frames into one picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from fathomer.core.arrays import Array, Size, size_of
from fathomer.reports.pictures import BACKGROUND, WHITE, draw_text
from fathomer.sonar.mapping.rigid import moved, rigid

_MOST_PIXELS = 25_000_000
_LONGEST_SIDE = 30_000  # OpenCV warps images of up to 32,767 pixels a side
_FEATHER_PX = 25


def _corners(size: Size) -> Array:
    return np.array([(0, 0), (size[0], 0), size, (0, size[1])], float)


class Canvas:
    """The weighted mean of frames, with weights that fade towards each fan's rim."""

    def __init__(self, footprints: Sequence[tuple[Array, Size]], zoom: float) -> None:
        """`footprints` are each frame's motion into the world, and its size; `zoom` is the finest wanted scale."""
        corners = np.concatenate([moved(motion, _corners(size)) for motion, size in footprints])
        extent = np.ptp(corners, axis=0)
        self.zoom = float(min(zoom, (_MOST_PIXELS / extent.prod()) ** 0.5, _LONGEST_SIDE / extent.max()))
        self.from_world = np.diag([self.zoom, self.zoom, 1]) @ rigid(0, *-corners.min(0))
        self.sums = np.zeros((*(np.ceil(extent[::-1] * self.zoom).astype(int) + 2), 2), np.float32)

    def add(self, image: Array, world_from_image: Array) -> None:
        """Blend one frame in."""
        motion = self.from_world @ world_from_image
        corners = moved(motion, _corners(size_of(image)))
        left, top = np.maximum(np.floor(corners.min(0)), 0).astype(int)
        right, bottom = np.ceil(corners.max(0)).astype(int)
        region = self.sums[top:bottom, left:right]
        weights = np.minimum(cv2.distanceTransform(np.pad(np.sign(image), 1), cv2.DIST_L1, 3)[1:-1, 1:-1], _FEATHER_PX)
        if region.size:
            region += cv2.warpAffine(
                cv2.merge([image * weights, weights]), (rigid(0, -left, -top) @ motion)[:2], size_of(region)
            )

    def image(self) -> Array:
        """The picture so far; zero where no frame reaches."""
        total, weight = self.sums[..., 0], self.sums[..., 1]
        return np.where(weight > 0.5, np.rint(total / np.maximum(weight, 0.5)).clip(1, 255), 0).astype(np.uint8)


def with_scale_bar(image: Array, unit_per_px: float, label: str) -> Array:
    """An RGB copy, brightened to fill the grey range, above a bar of a round length."""
    peak = np.percentile(image[image > 0], 99.9) if image.any() else 255
    scale = max(0.5, image.shape[1] / 1400)
    picture = np.pad(
        cv2.cvtColor(cv2.convertScaleAbs(image, alpha=255 / peak), cv2.COLOR_GRAY2RGB),
        ((0, round(60 * scale)), (0, 0), (0, 0)),
        constant_values=BACKGROUND,
    )
    wanted = image.shape[1] * unit_per_px / 4
    power = 10 ** np.floor(np.log10(wanted))
    length = power * max(step for step in (1, 2, 5) if step * power <= wanted * 1.0001)
    left, y, end = round(20 * scale), len(image) + round(30 * scale), round(20 * scale + length / unit_per_px)
    cv2.rectangle(picture, (left, y - round(3 * scale)), (end, y + round(3 * scale)), WHITE, -1)
    draw_text(picture, f"{length:g} {label}", end + left // 2, y + round(10 * scale), scale)
    return picture
