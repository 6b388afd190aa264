"""Two classical ways to register sonar frames. Each gives the 3 x 3 matrix from one fan's pixels to another's."""

import cv2
import numpy as np

from fathomer.sonar.mapping.rigid import fit_points, ransac, rigid, turn_about
from fathomer.sonar.patches import band_pass

SIFT_RATIO, SIFT_TOLERANCE_PX, SIFT_FEWEST_INLIERS = 0.85, 2.5, 4
FOURIER_TURN_STEP_DEG, FOURIER_HALVINGS = 1.5, 4


def sift_features(image):
    smooth = cv2.convertScaleAbs(band_pass(image, 1.2, 20), alpha=3, beta=128) * np.sign(image)
    return cv2.SIFT_create(1500).detectAndCompute(smooth, cv2.erode(np.sign(image), np.ones((15, 15), np.uint8)))


def sift(a, b):
    """SIFT with RANSAC. None if too few matches agree."""
    (points_a, descriptors_a), (points_b, descriptors_b) = sift_features(a.image), sift_features(b.image)
    if min(len(points_a), len(points_b)) < 2:
        return None
    nearest = cv2.BFMatcher().knnMatch(descriptors_a, descriptors_b, k=2)
    matches = [best for best, second in nearest if best.distance < SIFT_RATIO * second.distance]
    start = np.reshape([points_a[match.queryIdx].pt for match in matches], (-1, 2))
    end = np.reshape([points_b[match.trainIdx].pt for match in matches], (-1, 2))
    inliers = ransac(start, end, SIFT_TOLERANCE_PX)
    return fit_points(start[inliers], end[inliers]) if inliers.sum() >= SIFT_FEWEST_INLIERS else None


def tapered(image):
    taper = cv2.blur(cv2.erode(np.sign(image), np.ones((21, 21), np.uint8)).astype(np.float32), (21, 21))
    return band_pass(image, 1, 12) * taper


def peak(surface):
    """The highest value of a correlation surface, and its shift in x and y to a fraction of a pixel."""
    y, x = np.unravel_index(surface.argmax(), surface.shape)
    shift = []
    for line, place in ((surface[y], x), (surface[:, x], y)):
        before, top, after = line.take([place - 1, place, place + 1], mode="wrap")
        signed_place = place - len(line) if place > len(line) / 2 else place
        shift.append(signed_place + (before - after) / (2 * (before - 2 * top + after)))
    return surface[y, x], shift


def fourier(a, b, most_turn_deg=12):
    """Phase correlation, with the turn searched for the highest peak. It has no way to refuse."""
    first, second = tapered(a.image), tapered(b.image)
    shape = [cv2.getOptimalDFTSize(int(side)) for side in np.maximum(first.shape, second.shape)]
    target = np.fft.rfft2(second, shape)
    frequencies = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]))
    low_pass = np.exp(-(frequencies**2) / 0.02).astype(np.float32)

    def attempt(turn_deg):
        turn = turn_about(np.radians(turn_deg), np.array(first.shape[::-1]) / 2)
        cross = target * np.fft.rfft2(cv2.warpAffine(first, turn[:2], first.shape[::-1]), shape).conj()
        height, shift = peak(np.fft.irfft2(cross / (np.abs(cross) + 1e-6) * low_pass, shape))
        return height, turn_deg, rigid(0, *shift) @ turn

    def best_of(turns_deg):
        return max(map(attempt, turns_deg), key=lambda result: result[0])

    step = FOURIER_TURN_STEP_DEG
    _, turn_deg, matrix = best_of(np.arange(-most_turn_deg, most_turn_deg + step / 2, step))
    for _ in range(FOURIER_HALVINGS):
        step /= 2
        _, turn_deg, matrix = best_of([turn_deg - step, turn_deg, turn_deg + step])
    return matrix
