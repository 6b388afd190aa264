"""From a navigation file, or the recording's own navigation, to a fix for each frame of a mosaic."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.sonar.mapping.links import Link
from fathomer.sonar.mapping.navigation.comparison import (
    Stretches,
    favoured,
    length_ratio,
    looks_mirrored,
    missing_turn_deg,
)
from fathomer.sonar.mapping.navigation.earth import Projection
from fathomer.sonar.mapping.navigation.fixes import Fixes
from fathomer.sonar.mapping.navigation.log import NavigationLog, recorded_log
from fathomer.sonar.mapping.navigation.tables import read_navigation
from fathomer.sonar.mapping.navigation.timing import at_frames
from fathomer.sonar.mapping.options import NavigationOptions
from fathomer.sonar.mapping.poses import HEADING, compose, make_poses, position_of
from fathomer.sonar.mapping.sequence import FrameRecord, FrameSequence

_SAME_POSE = 0.01  # in metres and radians; readings that differ by less are one


@dataclass(frozen=True)
class Navigation:
    """What the navigation says of a mosaic's frames."""

    times_s: Array  # the frames' own, or those of their rows; NaN without either
    fixes: Fixes | None = None
    projection: Projection | None = None
    warnings: list[str] = field(default_factory=list)


class Navigator:
    """Reads and checks a navigation file before the work, and applies it afterwards."""

    def __init__(self, options: NavigationOptions) -> None:
        self.options = options
        self.file = None if options.navigation is None else read_navigation(options.navigation, options.crs)
        if self.file is not None:
            options.refuse(["ignore_navigation"], "a navigation file replaces the recording's own")

    def check(self, first: FrameRecord, sequence: FrameSequence) -> None:
        """Refuse what the first frame already shows to be unusable."""
        if self.file is None:
            return
        if first.unit != "m":
            remedy = "Give the sonar's range with --far, or --metres-per-px for fans"
            raise InputError(self.file.source, "navigation needs a recording in metres", remedy)
        if sequence.is_known_ahead:
            self._require_positions(self.file, at_frames(self.file, *sequence.names_and_times(), self.options)[0])

    def navigate(self, sequence: FrameSequence, records: Sequence[FrameRecord], links: Sequence[Link]) -> Navigation:
        """The fixes of these frames. Their links settle what the file's columns leave open."""
        times_s = np.array([record.time_s for record in records], float)
        if self.file is not None:
            source, indices = self.file, [record.index for record in records]
            readings, all_times_s = at_frames(source, *sequence.names_and_times(), self.options)
            self._require_positions(source, readings)
            readings, times_s = [poses[indices] for poses in readings], all_times_s[indices]
        elif recorded := self._recorded(sequence, records, times_s):
            source, readings = recorded, [recorded.readings[0].poses]
        else:
            self.options.refuse(set(NavigationOptions.model_fields) - {"ignore_navigation"}, "there is no navigation")
            return Navigation(times_s)

        candidates = [self._at_sonar(poses) for poses in readings]
        stretches = Stretches.of(links, np.array([record.reach for record in records]), candidates[0].complete)
        fixes = _settled(source, candidates, stretches)
        return Navigation(times_s, fixes, source.projection, self._likely_mistakes(fixes, stretches))

    def _likely_mistakes(self, fixes: Fixes, stretches: Stretches) -> list[str]:
        """The option that would reconcile the images with the navigation, if there is one."""
        if looks_mirrored(fixes, stretches):
            return [
                "The images move as the mirror image of the navigation does. The navigation is kept. "
                "If the beams are in the other order, add or remove --mirror."
            ]
        if (turn_deg := missing_turn_deg(fixes, stretches)) is not None:
            return [
                f"The images and the navigation agree if every heading is turned by {turn_deg:+.0f} degrees. If the "
                f"sonar or the compass is askew, give --mount-turn {turn_deg + self.options.mount_turn_deg:.0f}."
            ]
        if (ratio := length_ratio(fixes, stretches)) is not None:
            return [f"The navigation moves {ratio:.3g} times as far as the images do. Check its unit, and --far."]
        return []

    def _recorded(
        self, sequence: FrameSequence, records: Sequence[FrameRecord], times_s: Array
    ) -> NavigationLog | None:
        if self.options.ignore_navigation or records[0].unit != "m":
            return None
        recorded = recorded_log(sequence.label, [record.fix for record in records], times_s, self.options.crs)
        if recorded is not None:
            self.options.refuse(["navigation_offset_s", "navigation_gap_s"], "each frame came with its own fix")
            log.info("Using the navigation that the recording holds. --ignore-navigation leaves it out.")
        return recorded

    def _at_sonar(self, poses: Array) -> Fixes:
        """From the poses of the vehicle to those of the sonar."""
        options = self.options
        lever_arm = complex(options.mount_starboard_m, options.mount_forward_m)
        # Without a heading, a lever arm leaves the position unknown too.
        poses = compose(poses, make_poses(lever_arm, 0.0)) if lever_arm else poses.copy()
        poses[:, HEADING] += np.radians(options.mount_turn_deg)
        return Fixes(poses, options.navigation_sigma_m, np.radians(options.heading_sigma_deg))

    @staticmethod
    def _require_positions(source: NavigationLog, readings: list[Array]) -> None:
        if not np.isfinite(position_of(readings[0])).any():
            remedy = "Check its frames or times, or let --navigation-gap bridge longer gaps"
            raise InputError(source.source, "it gives no frame a position", remedy)


def _settled(source: NavigationLog, candidates: list[Fixes], stretches: Stretches) -> Fixes:
    """The reading that the images favour by a wide margin. Failing that, the documented one or a refusal."""
    distinct: list[int] = []
    for number, fixes in enumerate(candidates):
        alike = [_is_same(fixes, candidates[other]) for other in distinct]
        if not any(alike):
            distinct.append(number)
    if len(distinct) == 1:
        return candidates[0]
    best = favoured([candidates[number] for number in distinct], stretches)
    if best is None:
        if source.doubt is not None:
            raise source.doubt
        return candidates[0]
    log.info(
        "The images agree with the navigation if %s, so it is read so.", source.readings[distinct[best]].assumption
    )
    return candidates[distinct[best]]


def _is_same(one: Fixes, other: Fixes) -> bool:
    return np.allclose(one.poses, other.poses, rtol=0, atol=_SAME_POSE, equal_nan=True)
