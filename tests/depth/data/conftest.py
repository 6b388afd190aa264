import pytest

from tests.support import eyes_of, raw_frames


@pytest.fixture(scope="session")
def pairs(footage):
    return eyes_of(footage)


@pytest.fixture(scope="session")
def raw_pair():
    """OpenCV's matrices of a raw rig for 320x256 frames, and a simulated left image, right image and depth."""
    parts, frames = raw_frames(1)
    return parts, frames[0]
