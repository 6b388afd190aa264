"""From placed frames to a `Mosaic`: its segments and their pictures, its trajectory, and what to warn of."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.mapping.blending.rendering import PlacedFrame, render
from fathomer.sonar.mapping.links import members_of
from fathomer.sonar.mapping.mosaics.maps import Mosaic, Pose, Segment
from fathomer.sonar.mapping.navigation.navigator import Navigation
from fathomer.sonar.mapping.placement.adjustment import Placement
from fathomer.sonar.mapping.placement.tracking import Track
from fathomer.sonar.mapping.poses import HEADING, LOG_SCALE, compose, make_poses, position_of, wrapped
from fathomer.sonar.mapping.sequence import FrameRecord, FrameSequence

_DECIMALS, _SCALE_DECIMALS = 5, 3  # below these is only the solver's noise
_NOTABLE_DROPPED_SHARE = 0.1  # a few dropped links are routine; more point to a mistake in the inputs


def assemble(
    sequence: FrameSequence,
    track: Track,
    navigation: Navigation,
    placement: Placement,
) -> tuple[Mosaic, list[list[PlacedFrame]]]:
    """The mosaic, and the frames of each of its segments."""
    records, groups = track.records, members_of(placement.segments)
    groups.sort(key=lambda frames: (not placement.navigated[frames[0]], -len(frames)))
    poses, units = _poses_and_units(records, placement, groups)
    placed = [[PlacedFrame(records[frame], poses[frame]) for frame in frames] for frames in groups]
    segments = []
    for frames, unit, (image, grid) in zip(groups, units, render(sequence, placed), strict=True):
        number, navigated = int(placement.segments[frames[0]]), bool(placement.navigated[frames[0]])
        segments.append(Segment(number, len(frames), image, grid.unit_per_px, grid.corner, unit, navigated))

    fixes, projection = navigation.fixes, navigation.projection
    result = Mosaic(
        segments,
        _trajectory(records, poses, placement, navigation),
        records[0].unit,
        records[0].plane,
        revisits=sum(link.is_loop_closure for link in placement.links),
        links=len(placement.links),
        dropped_links=len(track.links) - len(placement.links),
        fixes=0 if fixes is None else int(np.isfinite(position_of(fixes.poses)).sum()),
        crs=projection.name if projection is not None and segments[0].navigated else None,
    )
    warnings = navigation.warnings + _warnings(result, has_navigation=fixes is not None)
    if placement.misstated.any():
        first = records[int(placement.misstated.argmax())]
        warnings.append(
            f"{placement.misstated.sum()} frames, from {first.name} on, show another range than the one stated, and "
            "are drawn at the scale that registration found. Give each frame's far_m in a frames.csv beside them."
        )
    return replace(result, warnings=warnings), placed


def _poses_and_units(
    records: Sequence[FrameRecord],
    placement: Placement,
    groups: list[Array],
) -> tuple[Array, list[str]]:
    """The poses, and each segment's unit. Where no frame has a known range, metres would be a guess, so it is px."""
    poses, units = placement.poses.copy(), []
    for frames in groups:
        first = records[frames[0]]
        if first.unit == "m" and not placement.scale_known[frames[0]]:
            into_pixels = make_poses(0j, 0.0, log_scale=-np.log(first.shape.unit_per_px))
            poses[frames] = compose(into_pixels, poses[frames])
            units.append("px")
        else:
            units.append(first.unit)
    return poses, units


def _trajectory(
    records: Sequence[FrameRecord], poses: Array, placement: Placement, navigation: Navigation
) -> list[Pose]:
    positions, headings, navigated = position_of(poses), poses[:, HEADING].copy(), placement.navigated
    latitudes, longitudes = np.full((2, len(poses)), np.nan)
    if navigation.projection is not None and navigated.any():
        latitudes[navigated], longitudes[navigated] = navigation.projection.to_degrees(positions[navigated])
        headings[navigated] += navigation.projection.convergence_rad(positions[navigated])
    headings_deg = np.degrees(wrapped(headings)).round(_DECIMALS)
    headings_deg[navigated] %= 360
    return [
        Pose(
            record.index,
            record.name,
            int(placement.segments[frame]),
            _rounded(positions[frame].real),
            _rounded(positions[frame].imag),
            _rounded(headings_deg[frame]),
            time_s=_known(navigation.times_s[frame]),
            scale=round(float(np.exp(poses[frame, LOG_SCALE])), _SCALE_DECIMALS),
            latitude_deg=_known(latitudes[frame]),
            longitude_deg=_known(longitudes[frame]),
        )
        for frame, record in enumerate(records)
    ]


def _rounded(value: float) -> float:
    return round(float(value), _DECIMALS) + 0.0  # adding zero takes the sign off -0.0


def _known(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _warnings(mosaic: Mosaic, has_navigation: bool) -> list[str]:
    warnings, main = [], mosaic.segments[0]
    if has_navigation and not main.navigated:
        warnings.append(
            "The navigation was not used. A segment needs a frame of known range, a position, and either a heading "
            "or positions far enough apart to give one."
        )
    if len(mosaic.segments) > 1:
        apart = len(mosaic.trajectory) - main.frames
        cause = (
            "have no fix, and do not register with a frame that has" if main.navigated else "do not register with it"
        )
        warnings.append(
            f"mosaic.png leaves out {apart} of the {len(mosaic.trajectory)} frames, which {cause}. "
            "Each other segment has its own picture and its own origin."
        )
    if any(segment.unit != mosaic.unit for segment in mosaic.segments):
        warnings.append("Segments in which no frame has a known range are in pixels, and have no metres in the track.")
    measured = mosaic.links + mosaic.dropped_links
    if main.navigated and mosaic.dropped_links > _NOTABLE_DROPPED_SHARE * measured:
        warnings.append(
            f"{mosaic.dropped_links} of {measured} links contradict the navigation and were dropped. If the navigation "
            "is rough, raise --navigation-sigma and --heading-sigma. Otherwise check the sonar's geometry."
        )
    return warnings
