"""The two-eye methods that a user could write with OpenCV, each from a rectified RGB pair to a whole disparity map."""

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from fathomer.core.arrays import size_of
from fathomer.depth.matching import sgbm

TUNED_WIDTH = 360


def opencv_sgbm(**settings):
    """With the usual checks on its matches, in the fastest mode, which is the only one that uses several cores."""
    checks = {"disp12MaxDiff": 1, "uniquenessRatio": 10, "speckleWindowSize": 100, "speckleRange": 2}
    return cv2.StereoSGBM_create(blockSize=5, mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY, **checks, **settings)


def filled_from_nearest(disparity):
    nearest = distance_transform_edt(np.isnan(disparity), return_distances=False, return_indices=True)
    return disparity[tuple(nearest)]


def plain_sgbm(left, right, lowest_px, highest_px):
    """On the colour pair at full size, with holes filled from the nearest pixel."""
    return filled_from_nearest(sgbm(left, right, lowest_px, highest_px))


def local_contrast(image, size):
    grey = cv2.resize(image.mean(axis=2, dtype=np.float32), size, interpolation=cv2.INTER_AREA)
    detail = grey - cv2.GaussianBlur(grey, (0, 0), 3)
    contrast = detail / np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 3) + 1)
    return np.clip(128 + 40 * contrast, 0, 255).astype(np.uint8)


def tuned_sgbm(left, right, lowest_px, highest_px):
    """On local contrast at 360 pixels wide, with the left strip filled from its right, then a median and a blur."""
    width, height = size_of(left)
    scale = width / TUNED_WIDTH
    size = TUNED_WIDTH, round(height / scale)
    lowest, count = int(lowest_px / scale), 16 * int(np.ceil((highest_px - lowest_px) / scale / 16))
    # These penalties, and the blur below, were the best of four settings on opencas.
    matcher = opencv_sgbm(minDisparity=lowest, numDisparities=count, P1=1600, P2=6400, preFilterCap=63)
    margin = lowest + count  # OpenCV leaves this many columns unmatched
    padded = [np.pad(local_contrast(eye, size), ((0, 0), (margin, 0))) for eye in (left, right)]
    disparity = matcher.compute(*padded)[:, margin:].astype(np.float32) / 16
    disparity[disparity <= lowest] = np.nan
    disparity[:, : round(float(np.nanmedian(disparity))) + 4] = np.nan
    smooth = cv2.GaussianBlur(cv2.medianBlur(filled_from_nearest(disparity), 5), (0, 0), 3)
    return cv2.resize(smooth, (width, height)) * scale


PEERS = {"tuned SGBM": tuned_sgbm, "plain SGBM": plain_sgbm}
