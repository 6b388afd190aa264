"""Matching without learning. To add a method, write its class and give it a line in `BASELINES`."""

import json
from abc import abstractmethod
from typing import Any

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.concurrency import threaded_map
from fathomer.sonar.bundle import BASELINE_CALIBRATIONS
from fathomer.sonar.details import Logistic, SonarDetails
from fathomer.sonar.matching.members import Member
from fathomer.sonar.matching.scores import Sampling, Scores
from fathomer.sonar.patches import PATCH

_KEYPOINTS = 100  # at most, in a patch
_RATIO_TEST = 0.8  # Lowe's: a keypoint's best match must be this much nearer than its second best


class Baseline(Member):
    """A method whose raw value rises with likeness. It has no uncertainty."""

    def __init__(self, name: str) -> None:
        calibrations = json.loads(BASELINE_CALIBRATIONS.read_text(encoding="utf-8"))
        super().__init__(name, SonarDetails(calibration=Logistic(**calibrations.get(name, {}))))

    def scores_of(self, raw: Array) -> Scores:
        """From raw values."""
        return Scores(self.details.calibration(raw), np.zeros_like(raw), raw)


class Correlation(Baseline):
    """The correlation coefficient of two patches' pixels."""

    def filtered(self, patches: Array) -> Array:
        """What is correlated, of some float patches."""
        return patches

    def pairs_at_once(self, sampling: Sampling) -> int:
        return 8  # these features are long, and more would not stay in the processor's cache

    def features(self, patches: Array) -> Array:
        values = self.filtered(patches.astype(np.float32)).reshape(len(patches), -1)
        values -= values.mean(axis=1, keepdims=True)
        return values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-3)

    def compare(self, first: Array, second: Array, sampling: Sampling) -> Scores:
        return self.scores_of(np.vecdot(first, second))

    def compare_all(self, first: Array, second: Array, sampling: Sampling) -> Scores:
        return self.scores_of(first @ second.T)


def _blurred(patches: Array, sigma_px: int) -> Array:
    """OpenCV's Gaussian blur of each patch, as two matrix products, which are quicker for so wide a kernel."""
    along_rows = cv2.GaussianBlur(np.eye(PATCH, dtype=np.float32), ksize=(8 * sigma_px + 1, 1), sigmaX=sigma_px)
    return along_rows.T @ patches @ along_rows


class BandPassCorrelation(Correlation):
    """Correlation without the speckle and the overall brightness."""

    def filtered(self, patches: Array) -> Array:
        return _blurred(patches, sigma_px=3) - _blurred(patches, sigma_px=12)


class Keypoints(Baseline):
    """The share of keypoints whose best match passes the ratio test, as a mean of both directions."""

    norm: int

    @abstractmethod
    def detector(self) -> Any:
        """A new OpenCV detector, since threads cannot share one."""

    def features(self, patches: Array) -> Array:
        rows = np.empty(len(patches), object)  # each an array of descriptors, or None
        found = threaded_map(lambda patch: self.detector().detectAndCompute(patch, None)[1], patches)
        for number, descriptors in enumerate(found):
            rows[number] = descriptors
        return rows

    def compare(self, first: Array, second: Array, sampling: Sampling) -> Scores:
        shares = [(self._share(a, b) + self._share(b, a)) / 2 for a, b in zip(first, second, strict=True)]
        return self.scores_of(np.array(shares, np.float32))

    def _share(self, a: Array | None, b: Array | None) -> float:
        if a is None or b is None or min(len(a), len(b)) < 2:
            return 0.0
        nearest = cv2.BFMatcher(self.norm).knnMatch(a, b, k=2)
        return sum(best.distance < _RATIO_TEST * second.distance for best, second in nearest) / len(a)


class Sift(Keypoints):
    """With SIFT's keypoints."""

    norm = cv2.NORM_L2

    def detector(self) -> Any:
        return cv2.SIFT_create(nfeatures=_KEYPOINTS)


class Orb(Keypoints):
    """With ORB's, whose usual window would leave only the middle of a patch."""

    norm = cv2.NORM_HAMMING

    def detector(self) -> Any:
        return cv2.ORB_create(nfeatures=_KEYPOINTS, edgeThreshold=15, patchSize=21)


BASELINES: dict[str, type[Baseline]] = {
    "correlation": Correlation,
    "band-pass": BandPassCorrelation,
    "sift": Sift,
    "orb": Orb,
}
