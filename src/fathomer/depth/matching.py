"""Classical stereo matching: sparse features to judge footage, and dense SGBM as a baseline."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.io.images import resize

_BLACK_LEVEL = 10  # pixels with no channel this bright are border, not picture
_MOST_FEATURES = 1000
_FEATURE_CONTRAST = 0.015  # well under SIFT's default, since tissue is smooth
_BORDER_MARGIN_PX = 3  # the edge of a border is the same in both eyes, and would match at no disparity
_RATIO_TEST = 0.7  # Lowe's: the best match's distance over the second best's
_REFINING_WINDOW = (15, 15)
_FURTHEST_REFINEMENT_PX = 3  # a longer move has slid to something else
_MOST_FOLLOWED = 150  # points; their median is sure enough
_FOLLOWING_PIXELS = 330_000
_RETURNING_PX = 0.5  # a point that is followed there and back must end this near to where it began
_SGBM_BLOCK_PX = 5
_SGBM_STEP = 16  # OpenCV counts disparities in sixteens, and stores them in sixteenths


class Features(NamedTuple):
    """SIFT keypoints of one image."""

    positions: Array  # N x 2, in the image's pixels
    descriptors: Array | None


class Matches(NamedTuple):
    """Where two images show the same N points."""

    left: Array  # N x 2 pixels (x, y)
    right: Array
    starts: tuple[int, ...] = ()  # of the matches of several pairs, where each pair's begin after the first's

    @property
    def shifts(self) -> Array:
        """How far left and up each point lies in the right image: its disparity and its row difference."""
        return self.left - self.right

    def exchanged(self) -> "Matches":
        """With the images in the other order."""
        return Matches(self.right, self.left, self.starts)

    @classmethod
    def together(cls, pairs: Sequence["Matches"]) -> "Matches":
        """The matches of several pairs of images, as one."""
        return cls(
            left=np.concatenate([one.left for one in pairs]),
            right=np.concatenate([one.right for one in pairs]),
            starts=tuple(np.cumsum([len(one.left) for one in pairs[:-1]], dtype=int).tolist()),
        )


def is_dark(image: Array) -> Array:
    """255 where an RGB image is black, and 0 elsewhere."""
    return cv2.inRange(image, (0, 0, 0), (_BLACK_LEVEL - 1,) * 3)


def find_features(image: Array, most_pixels: int = 200_000) -> Features:
    """SIFT features away from black borders, found in a copy of at most this many pixels."""
    small = _reduced(image, most_pixels)
    grey = cv2.createCLAHE(clipLimit=3.0, tileGridSize=(4, 4)).apply(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY))
    lit = cv2.erode(255 - is_dark(small), np.ones((2 * _BORDER_MARGIN_PX + 1,) * 2, np.uint8))
    sift = cv2.SIFT_create(nfeatures=_MOST_FEATURES, contrastThreshold=_FEATURE_CONTRAST)
    keypoints, descriptors = sift.detectAndCompute(grey, lit)
    positions = np.reshape([keypoint.pt for keypoint in keypoints], (-1, 2))
    enlargement = np.divide(size_of(image), size_of(small))
    return Features((positions + 0.5) * enlargement - 0.5, descriptors)


def match_features(left: Features, right: Features) -> Matches:
    """The matches that pass the ratio test."""
    kept = []
    if min(len(left.positions), len(right.positions)) >= 2:
        nearest = cv2.BFMatcher().knnMatch(left.descriptors, right.descriptors, k=2)
        kept = [best for best, second in nearest if best.distance < _RATIO_TEST * second.distance]
    return Matches(left.positions[[one.queryIdx for one in kept]], right.positions[[one.trainIdx for one in kept]])


def refine_matches(left: Array, right: Array, matches: Matches) -> Matches:
    """The same matches, placed more exactly by aligning the full-size images around each."""
    if len(matches.left) == 0:
        return matches
    aligned, _, _ = cv2.calcOpticalFlowPyrLK(
        _fine_detail(left),
        _fine_detail(right),
        matches.left.astype(np.float32),
        matches.right.astype(np.float32),
        winSize=_REFINING_WINDOW,
        maxLevel=0,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    aligned = aligned.reshape(-1, 2)
    is_near = np.abs(aligned - matches.right).max(axis=1, keepdims=True) < _FURTHEST_REFINEMENT_PX
    return Matches(matches.left, np.where(is_near, aligned, matches.right))


def follow_matches(matches: Matches, right: Array, others: Sequence[Array]) -> list[Matches]:
    """The matches with each of some frames from just before or after the right picture, without any that get lost."""
    if len(matches.left) == 0:
        return [matches] * len(others)
    kept = np.s_[:: math.ceil(len(matches.left) / _MOST_FOLLOWED)]
    left_px, right_px, grey = matches.left[kept], matches.right[kept].astype(np.float32), _small_grey(right)
    zoom = np.divide(size_of(right), size_of(grey), dtype=np.float32)
    start, followed = (right_px + 0.5) / zoom - 0.5, []
    for other in map(_small_grey, others):
        moved, _, _ = cv2.calcOpticalFlowPyrLK(grey, other, start, None, winSize=_REFINING_WINDOW, maxLevel=4)
        back, is_found, _ = cv2.calcOpticalFlowPyrLK(other, grey, moved, None, winSize=_REFINING_WINDOW, maxLevel=4)
        returns = (is_found.ravel() > 0) & (np.abs(back - start).max(axis=1) < _RETURNING_PX)
        followed.append(Matches(left_px[returns], (right_px + (moved - start) * zoom)[returns]))
    return followed


def _small_grey(image: Array) -> Array:
    return cv2.cvtColor(_reduced(image, _FOLLOWING_PIXELS), cv2.COLOR_RGB2GRAY)


def _reduced(image: Array, most_pixels: int) -> Array:
    width, height = size_of(image)
    scale = min(1.0, math.sqrt(most_pixels / (width * height)))
    return resize(image, (max(round(width * scale), 1), max(round(height * scale), 1)))


def _fine_detail(image: Array) -> Array:
    """Grey, without the local brightness, which differs between the eyes."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    gain = 3
    return cv2.addWeighted(grey, gain, cv2.blur(grey, _REFINING_WINDOW), -gain, gamma=128)


def sgbm(left: Array, right: Array, low_px: float = 0, high_px: float = 128) -> Array:
    """Semi-global disparity of a rectified colour pair, searched over a range; NaN where there is none.

    >>> left = np.random.default_rng(0).integers(20, 256, (40, 80, 3), np.uint8)
    >>> float(np.nanmedian(sgbm(left, np.roll(left, -6, axis=1), 0, 16)))
    6.0
    """
    lowest = math.floor(low_px)
    count = _SGBM_STEP * max(1, math.ceil((math.ceil(high_px) - lowest) / _SGBM_STEP))
    block_values = 3 * _SGBM_BLOCK_PX**2
    matcher = cv2.StereoSGBM_create(
        minDisparity=lowest,
        numDisparities=count,
        blockSize=_SGBM_BLOCK_PX,
        P1=8 * block_values,  # the smoothness that OpenCV's documentation suggests
        P2=32 * block_values,
        disp12MaxDiff=1,
        uniquenessRatio=10,
        speckleWindowSize=100,
        speckleRange=2,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    before, after = max(lowest + count, 0), max(-lowest, 0)  # OpenCV leaves this many columns unmatched
    padded = [cv2.copyMakeBorder(eye, 0, 0, before, after, cv2.BORDER_CONSTANT) for eye in (left, right)]
    disparity = matcher.compute(*padded)[:, before : before + left.shape[1]].astype(np.float32) / _SGBM_STEP
    disparity[(disparity <= lowest) | (is_dark(left) > 0)] = np.nan
    return disparity


def sample_rows(image: Array, disparity_px: Array, border: int = cv2.BORDER_CONSTANT, fill: float = 0) -> Array:
    """The right eye's `image` as the left eye sees it. An unknown disparity looks far outside the frame."""
    y, x = np.indices(disparity_px.shape, np.float32)
    seen_x = x - np.nan_to_num(disparity_px, nan=1e4).astype(np.float32)
    return cv2.remap(image, seen_x, y, cv2.INTER_LINEAR, borderMode=border, borderValue=fill)
