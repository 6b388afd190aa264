"""Real matches without labels: bright spots that the odometry follows from frame to frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations, permutations

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.core.progress import tracked
from fathomer.io.frames import spread
from fathomer.sonar.data.pairs import MATCH, NO_CLASS, OTHER_CLASS, PairSet
from fathomer.sonar.mapping.poses import axes_of, on_map
from fathomer.sonar.mapping.sequence import FrameRecord
from fathomer.sonar.patches import PATCH, band_pass, cut, resize_fan
from fathomer.sonar.recordings.fan import Fan
from fathomer.sonar.recordings.recording import Recording
from fathomer.sonar.search.following import Course, Follower
from fathomer.sonar.search.query import rescaled

_HELD_OUT_SHARE = 0.35  # of the frames, at the end
_STRETCH_FRAMES, _MOST_STRETCHES = 400, 3  # of each part, which are followed
_LOOKS_A_STRETCH = 60  # frames in which spots are sought

_SPOTS_A_FRAME, _SEABED_A_FRAME = 24, 6
_SPOT_SIZES_PX = 4, 16  # coarser than speckle, and finer than the sonar's lighting
_SPOTS_APART_PX = 20
_RIM_PX = 16  # nearer to it, a spot is cut off and its centre moves
_SAME_SPOT_PX = 10  # from where the odometry expects it
_LONGEST_GAP = 3  # looks; after that the odometry's drift could join two different spots
_FEWEST_VIEWS = 4
_FEWEST_LANDMARKS = 12  # in each part
_MATCHES, _MISMATCHES = 1300, 2700  # pairs of a part, at most


@dataclass(frozen=True)
class _Look:
    """The spots of one frame."""

    frame: int  # in its stretch
    offsets: Array  # as starboard + i forward, in the frame's units
    patches: list[Array]
    seabed: list[Array]


Landmark = dict[int, Array]  # a patch for each look that shows it


def landmark_pairs(recordings: Sequence[Recording]) -> tuple[PairSet, PairSet] | None:
    """A training part, and a validation part from each recording's last frames. Each landmark is a class.

    None if there are too few, as in frames that are no sequence.
    """
    rng = np.random.default_rng(0)
    earlier, later = [], []
    for recording in recordings:
        indices = recording.indices
        boundary = len(indices) - round(_HELD_OUT_SHARE * len(indices))
        unit_per_px = recording.frame(indices[0]).unit_per_px
        earlier.append(_part(recording, indices[:boundary], unit_per_px, rng))
        later.append(_part(recording, indices[boundary:], unit_per_px, rng))
    parts = PairSet.joined(earlier), PairSet.joined(later)
    is_enough = all(len(part.class_names) >= _FEWEST_LANDMARKS and not part.labels.all() for part in parts)
    return parts if is_enough else None


def _part(recording: Recording, indices: Sequence[int], unit_per_px: float, rng: np.random.Generator) -> PairSet:
    landmarks: list[Landmark] = []
    seabed: list[Array] = []
    for start in spread(range(0, len(indices), _STRETCH_FRAMES), _MOST_STRETCHES):
        stretch, follower = indices[start : start + _STRETCH_FRAMES], Follower()
        looked_at = set(spread(range(len(stretch)), _LOOKS_A_STRETCH))
        frames = ((FrameRecord.of(index, recording.name(index), fan), fan) for index, fan in recording.read(stretch))
        looks = [
            _look(frame, fan, unit_per_px, rng)
            for frame, (_, fan) in enumerate(tracked(follower.passing(frames), "Following landmarks", len(stretch)))
            if frame in looked_at
        ]
        landmarks += _followed(looks, follower.course, unit_per_px, first_number=start)
        seabed += [patch for look in looks for patch in look.seabed]
    return _pair_set(landmarks, seabed, rng)


def _look(frame: int, fan: Fan, unit_per_px: float, rng: np.random.Generator) -> _Look:
    width, height = np.maximum(np.rint(np.multiply(size_of(fan.image), fan.unit_per_px / unit_per_px)), 1).astype(int)
    image = resize_fan(fan.image, (int(width), int(height)))
    brightness = band_pass(image, *_SPOT_SIZES_PX)
    is_peak = brightness >= cv2.dilate(brightness, np.ones((2 * _SPOTS_APART_PX + 1,) * 2, np.uint8))
    well_inside = cv2.erode(image, np.ones((2 * _RIM_PX + 1,) * 2, np.uint8), borderValue=0) > 0
    rows, columns = np.nonzero(is_peak & well_inside & (brightness > 0))
    brightest = np.argsort(-brightness[rows, columns])[:_SPOTS_A_FRAME]
    spots = np.column_stack([columns, rows])[brightest].tolist()
    inside = np.argwhere(image)
    return _Look(
        frame,
        offsets=np.array([complex(*fan.position(*rescaled(spot, source=image, target=fan.image))) for spot in spots]),
        patches=[cut(image, x, y) for x, y in spots],
        seabed=[cut(image, x, y) for y, x in rng.choice(inside, min(_SEABED_A_FRAME, len(inside)))],
    )


def _followed(looks: Sequence[_Look], course: Course, unit_per_px: float, first_number: int) -> list[Landmark]:
    """Join each spot to the recent one that the odometry puts at its place."""
    landmarks: list[Landmark] = []
    latest: list[tuple[int, int, complex]] = []  # each one's last look, with its segment and its place there
    for number, look in enumerate(looks, start=first_number):
        pose, segment = course.poses[look.frame], course.segments[look.frame]
        reach = _SAME_SPOT_PX * unit_per_px * abs(axes_of(pose))
        recent = [
            row for row, (seen, where, _) in enumerate(latest) if where == segment and number - seen <= _LONGEST_GAP
        ]
        for place, patch in zip(on_map(pose, look.offsets), look.patches, strict=True):
            row = next((row for row in recent if abs(latest[row][2] - place) < reach), len(landmarks))
            if row == len(landmarks):
                landmarks.append({})
                latest.append((number, segment, place))
            landmarks[row][number], latest[row] = patch, (number, segment, place)
    return [landmark for landmark in landmarks if len(landmark) >= _FEWEST_VIEWS]


def _pair_set(landmarks: Sequence[Landmark], seabed: Sequence[Array], rng: np.random.Generator) -> PairSet:
    """A match is two views at least half a track apart. Only landmarks that share a frame are sure to differ."""
    views = [len(landmark) for landmark in landmarks]
    rows = [range(end - count, end) for count, end in zip(views, accumulate(views), strict=True)]
    matches = [(a, b) for own in rows for a, b in combinations(own, 2) if b - a >= len(own) // 2]
    matches = [matches[position] for position in spread(range(len(matches)), _MATCHES)]
    rivals = [(a, b) for a, b in permutations(range(len(rows)), 2) if not landmarks[a].keys().isdisjoint(landmarks[b])]
    drawn = rng.choice(rivals, _MISMATCHES).tolist() if rivals else []
    mismatches = [(rng.choice(rows[a]), rng.choice(rows[b])) for a, b in drawn]
    patches = [*(patch for landmark in landmarks for patch in landmark.values()), *seabed]
    return PairSet(
        patches=np.array(patches, np.uint8).reshape(-1, PATCH, PATCH),
        classes=np.repeat([*range(len(landmarks)), NO_CLASS], [*views, len(seabed)]),
        class_names=[str(number) for number in range(len(landmarks))],
        pairs=np.array([*matches, *mismatches], int).reshape(-1, 2),
        kinds=np.repeat([MATCH, OTHER_CLASS], [len(matches), len(mismatches)]),
    )
