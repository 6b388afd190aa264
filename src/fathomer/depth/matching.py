"""Classical stereo matching: sparse features to judge footage, and dense SGBM as a hint and a baseline."""

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.io.images import resize

BLACK_LEVEL = 10  # pixels with no channel this bright are border, not picture
Features = tuple[Array, Array | None]


def is_dark(image: Array) -> Array:
    """255 where an RGB image is black, and 0 elsewhere."""
    return cv2.inRange(image, (0, 0, 0), (BLACK_LEVEL - 1,) * 3)


def outside_picture(image: Array) -> Array | None:
    """A mask of the black pixels that are connected to the frame's edge; None if there are none."""
    if all(rim.max(axis=-1).min() >= BLACK_LEVEL for rim in (image[[0, -1], ::4], image[::4, [0, -1]])):
        return None
    padded = cv2.copyMakeBorder(is_dark(image), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=255)
    cv2.floodFill(padded, None, (0, 0), 1)
    return padded[1:-1, 1:-1] == 1


def find_features(image: Array, most_pixels: int = 200_000) -> Features:
    """SIFT positions, in the image's pixels, and descriptors, away from black borders."""
    scale = min(1.0, (most_pixels / (image.shape[0] * image.shape[1])) ** 0.5)
    small = resize(image, (max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1)))
    grey = cv2.createCLAHE(3.0, (4, 4)).apply(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY))
    lit = cv2.erode(255 - is_dark(small), np.ones((7, 7), np.uint8))
    points, descriptors = cv2.SIFT_create(1000, contrastThreshold=0.015).detectAndCompute(grey, lit)
    positions = np.reshape([point.pt for point in points], (-1, 2))
    return (positions + 0.5) * np.divide(size_of(image), size_of(small)) - 0.5, descriptors


def match_features(a: Features, b: Features) -> Array:
    """N x 4 distinctive matches: x and y in the first image, and how far left and up they are in the second."""
    if min(len(a[0]), len(b[0])) < 2:
        return np.zeros((0, 4))
    nearest = cv2.BFMatcher().knnMatch(a[1], b[1], k=2)
    kept = [(best.queryIdx, best.trainIdx) for best, second in nearest if best.distance < 0.7 * second.distance]
    first, second = np.reshape(kept, (-1, 2)).astype(int).T
    return np.hstack([a[0][first], a[0][first] - b[0][second]])


def refine_matches(a: Array, b: Array, matches: Array) -> Array:
    """The same matches, placed more exactly by aligning the full-size images around each."""
    if not len(matches):
        return matches
    starts, ends = matches[:, :2].astype(np.float32), (matches[:, :2] - matches[:, 2:]).astype(np.float32)
    grey = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (a, b))
    details = [cv2.addWeighted(image, 3, cv2.blur(image, (15, 15)), -3, 128) for image in grey]
    flags = cv2.OPTFLOW_USE_INITIAL_FLOW
    found = cv2.calcOpticalFlowPyrLK(*details, starts, ends.copy(), winSize=(15, 15), maxLevel=0, flags=flags)[
        0
    ].reshape(-1, 2)
    return np.hstack([starts, starts - np.where(np.abs(found - ends).max(1, keepdims=True) < 3, found, ends)])


def sgbm(left: Array, right: Array, low_px: float = 0, high_px: float = 128) -> Array:
    """Semi-global disparity of a rectified colour pair, searched over a range; NaN where there is none."""
    low = int(np.floor(low_px))
    count = max(16, -(-(int(np.ceil(high_px)) - low) // 16) * 16)
    before, after = max(low + count, 0), max(-low, 0)  # OpenCV leaves this many columns unmatched
    padded = [cv2.copyMakeBorder(eye, 0, 0, before, after, cv2.BORDER_CONSTANT) for eye in (left, right)]
    matcher = cv2.StereoSGBM_create(low, count, 5, 600, 2400, 1, 0, 10, 100, 2, mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY)
    disparity = matcher.compute(*padded)[:, before : before + left.shape[1]].astype(np.float32) / 16
    disparity[(disparity <= low) | (is_dark(left) > 0)] = np.nan
    return disparity


def sample_rows(image: Array, disparity_px: Array, border: int = cv2.BORDER_CONSTANT, fill: float = 0) -> Array:
    """The right eye's `image` as the left eye sees it."""
    y, x = np.indices(disparity_px.shape, np.float32)
    seen_x = x - np.nan_to_num(disparity_px, nan=1e4).astype(np.float32)
    return cv2.remap(image, seen_x, y, cv2.INTER_LINEAR, borderMode=border, borderValue=fill)


def checked_sgbm(left: Array, right: Array, low_px: float, high_px: float) -> tuple[Array, Array]:
    """Both eyes' disparity, without the pixels on which the two disagree, which only one eye sees."""
    of_left = sgbm(left, right, low_px, high_px)
    of_right = cv2.flip(sgbm(cv2.flip(right, 1), cv2.flip(left, 1), low_px, high_px), 1)

    def confirmed(own: Array, other: Array, sign: int) -> Array:
        seen = sample_rows(other, sign * own, fill=np.nan)
        return np.where(np.abs(own - seen) <= 1 + 0.02 * np.abs(own), (own + seen) / 2, np.nan)

    return confirmed(of_left, of_right, 1), confirmed(of_right, of_left, -1)
