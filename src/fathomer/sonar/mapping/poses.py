"""Poses on a map, as arrays whose last axis is x, y, heading and log scale.

x is east or right, y is north or ahead, and the heading is in radians, clockwise from +y. The scale turns a frame's
own lengths into the map's; it is one unless the frame's range is unknown. A motion is the pose of one frame in the
axes of another, so its x is starboard and its y is forward. A point is the complex number x + iy.
"""

import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.recordings.fan import FanShape

X, Y, HEADING, LOG_SCALE = range(4)
POSITION = slice(X, Y + 1)


def make_poses(position: Array | complex, heading_rad: Array | float, log_scale: Array | float = 0.0) -> Array:
    """Poses from complex positions and headings."""
    position = np.asarray(position)
    return np.stack(np.broadcast_arrays(position.real, position.imag, heading_rad, log_scale), axis=-1)


def position_of(poses: Array) -> Array:
    """Where each sonar is."""
    return poses[..., X] + 1j * poses[..., Y]


def axes_of(poses: Array) -> Array:
    """The factor that turns and scales an offset from the sonar into an offset on the map."""
    return np.exp(poses[..., LOG_SCALE] - 1j * poses[..., HEADING])


def wrapped(angle_rad: Array) -> Array:
    """Angles brought between -pi and pi."""
    return (angle_rad + np.pi) % (2 * np.pi) - np.pi


def on_map(poses: Array, offsets: Array | complex) -> Array:
    """Where points lie that are given as starboard + i forward of the sonar."""
    return position_of(poses) + axes_of(poses) * offsets


def compose(poses: Array, motions: Array) -> Array:
    """Where the sonar is after a motion.

    >>> facing_east = make_poses(10 + 0j, np.pi / 2)
    >>> compose(facing_east, make_poses(2j, 0.0))[POSITION].round(6).tolist()  # two metres forward
    [12.0, 0.0]
    """
    return make_poses(
        on_map(poses, position_of(motions)),
        poses[..., HEADING] + motions[..., HEADING],
        poses[..., LOG_SCALE] + motions[..., LOG_SCALE],
    )


def between(starts: Array, ends: Array) -> Array:
    """The motions that lead from some poses to others."""
    return make_poses(
        (position_of(ends) - position_of(starts)) * axes_of(-starts),  # a product, since dividing by NaN warns
        wrapped(ends[..., HEADING] - starts[..., HEADING]),
        ends[..., LOG_SCALE] - starts[..., LOG_SCALE],
    )


def inverse(motions: Array) -> Array:
    """The motions that undo these."""
    return between(motions, np.zeros(4))


def map_from_pixels(pose: Array, shape: FanShape) -> Array:
    """The 3 x 3 matrix that takes a fan's pixels to the map."""
    right = axes_of(pose) * shape.unit_per_px
    down = -1j * right
    origin = position_of(pose) - right * shape.apex_px[0] - down * shape.apex_px[1]
    return np.array([[right.real, down.real, origin.real], [right.imag, down.imag, origin.imag], [0, 0, 1]])


def displacement(poses: Array, others: Array, reach: Array | float) -> Array:
    """How far apart two poses put a frame: the larger gap, at the sonar and half way along its middle beam."""
    at_sonar = np.abs(position_of(poses) - position_of(others))
    ahead = np.abs(on_map(poses, 0.5j * reach) - on_map(others, 0.5j * reach))
    return np.maximum(at_sonar, ahead)


def path_lengths(poses: Array, reach: Array) -> Array:
    """How far the view has moved by each pose of a track. A turn on the spot moves it too."""
    steps = displacement(poses[:-1], poses[1:], reach[1:])
    return np.cumsum(np.r_[0, steps])[: len(poses)]
